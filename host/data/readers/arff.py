"""Reads Weka's ARFF, as rows of text for `read_table`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from hebbit.host.data.columns.names import LABEL_NAMES
from hebbit.host.data.dataset import MAX_DATA_BYTES, Dataset, LoadOptions
from hebbit.host.data.readers.table import Row, read_table
from hebbit.host.data.text.lines import open_lines
from hebbit.host.data.text.numbers import is_number
from hebbit.host.data.text.strings import normalize_name, normalize_text
from hebbit.trainer.core.errors import InputError

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
_BEFORE_COMMENT = re.compile(rf"(?:{_QUOTED}|[^%])*+")
_TOKEN = re.compile(rf"{_QUOTED}|[^\s,]++|,")
_SCALAR_TYPES = ("numeric", "real", "integer", "string", "date")


@dataclass(frozen=True)
class _Attribute:
    name: str
    words: tuple[str, ...] = ()  # the values of a nominal attribute


def read_arff(path: Path, options: LoadOptions) -> Dataset:
    """Read a dense or sparse ARFF file. A nominal attribute is categorical, unless all its values are numbers."""
    with open_lines(path, MAX_DATA_BYTES) as reader:
        lines = enumerate(map(_strip_comment, reader), 1)
        attributes, data_line = _read_header(path, lines)
        names = [attribute.name for attribute in attributes]
        has_named_label = not {"label", *LABEL_NAMES}.isdisjoint(map(normalize_name, names))
        is_label_implicit = options.labelled and not (options.label or options.signature or has_named_label)
        if is_label_implicit and attributes[-1].words and names[-1] not in (*options.ignore, options.group):
            options = replace(options, label=names[-1])
        declared_words = {
            column: attribute.words
            for column, attribute in enumerate(attributes)
            if not all(is_number(word) and word.lower() not in ("true", "false") for word in attribute.words)
        }
        rows = (_parse_row(f"{path}, row {number}", line, attributes) for number, line in lines)
        return read_table(str(path), chain([names], rows), options, first_row=data_line, declared_words=declared_words)


def _strip_comment(line: str) -> str:
    match = _BEFORE_COMMENT.match(line) if "%" in line else None
    return (match[0] if match else line).strip()


def _read_header(path: Path, lines: Iterator[tuple[int, str]]) -> tuple[list[_Attribute], int]:
    """Consume `lines` through `@data`. Return the attributes and the number of that line."""
    attributes: list[_Attribute] = []
    for number, line in lines:
        if line.lower() == "@data" and attributes:
            return attributes, number
        if not line or line.lower().startswith("@relation"):
            continue
        if not (match := _ATTRIBUTE.fullmatch(line)):
            raise InputError(
                f"{path}, row {number} is {line[:40]!r}: expected @relation, @attribute NAME TYPE or @data"
            )
        name, kind = _unquote(match[1]), match[2]
        if kind.startswith("{") and kind.endswith("}"):
            attributes.append(_Attribute(name, tuple(dict.fromkeys(filter(None, _split_values(kind[1:-1]))))))
        elif kind.lower().startswith(_SCALAR_TYPES):
            attributes.append(_Attribute(name))
        else:
            raise InputError(
                f"{path}, row {number}: attribute {name!r} has the type {kind[:40]!r}. "
                f"Expected {', '.join(_SCALAR_TYPES)} or a list of values in braces"
            )
    raise InputError(f"{path} has no @data line, so it is truncated or not ARFF")


def _parse_row(location: str, line: str, attributes: list[_Attribute]) -> Row:
    if not line.startswith("{"):
        row = _split_values(line)
        if row and len(row) != len(attributes):
            raise InputError(f"{location} has {len(row)} values for {len(attributes)} attributes: correct or remove it")
        return row
    # A sparse row lists index and value pairs, and omits each zero and each first nominal value.
    row = [attribute.words[0] if attribute.words else "0" for attribute in attributes]
    tokens = _split_values(line[1:-1])
    indices = [int(token) for token in tokens[::2] if token.isdecimal() and len(token) < 10]
    if not line.endswith("}") or 2 * len(indices) != len(tokens) or max(indices, default=0) >= len(row):
        raise InputError(f"{location} is {line[:40]!r}: expected {{INDEX VALUE, ...}} with indices below {len(row)}")
    for index, value in zip(indices, tokens[1::2], strict=True):
        row[index] = value
    return row


def _split_values(text: str) -> list[str]:
    """Split at commas and whitespace outside quotes. An unquoted `?`, or nothing between commas, is an empty cell."""
    values, previous = [], ","
    for token in _TOKEN.findall(text):
        if token != ",":
            values.append("" if token == "?" else _unquote(token))
        elif previous == ",":
            values.append("")
        previous = token
    return values


def _unquote(token: str) -> str:
    is_quoted = len(token) > 1 and token[0] == token[-1] and token[0] in "'\""
    return normalize_text(re.sub(r"\\(.)", r"\1", token[1:-1]) if is_quoted else token)
