"""Reads delimited text: CSV, TSV and serial logs, from a file, a gzip file or a pipe."""

import csv
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from hebbit.host.data.dataset import HEAD_ROWS, MAX_DATA_BYTES, Dataset, LoadOptions
from hebbit.host.data.readers.table import FastPath, Row, read_table
from hebbit.host.data.text.csv_syntax import detect_separator, get_default_decimal_mark, split_rows
from hebbit.host.data.text.lines import LineReader, open_lines
from hebbit.host.data.text.numbers import NumberReader
from hebbit.host.data.text.serial_log import find_cell_names, split_named_rows
from hebbit.host.data.text.truncation import mask_truncated_cells
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.serialization import Array


@dataclass(frozen=True)
class TextRows:
    """An open text table, as the arguments of `read_table`."""

    rows: Iterator[Row]
    numbers: NumberReader
    separator: str
    fast_path: FastPath | None = None
    first_row: int = 1  # 0 if `rows` starts with a header that is made from `name:value` cells


def read_delimited(path: Path, options: LoadOptions) -> Dataset:
    """Read a UTF-8 table, detecting its separator and decimal mark. The path `-` is standard input."""
    with open_rows(path) as text:
        return read_table(
            str(path), text.rows, options, numbers=text.numbers, fast_path=text.fast_path, first_row=text.first_row
        )


@contextmanager
def open_rows(path: Path, separator: str | None = None) -> Iterator[TextRows]:
    """Open the table at `path`, detecting `separator` if it is None. Raises InputError if it is not CSV text."""
    source = str(path)
    with open_lines(path, MAX_DATA_BYTES) as lines:
        head = lines.peek_lines(HEAD_ROWS)
        if names := find_cell_names(source, head):
            rows = mask_truncated_cells(source, split_named_rows(source, lines, names), lines)
            yield TextRows(chain([list(names)], rows), NumberReader("."), ",", first_row=0)
            return
        separator = separator or detect_separator(head)
        try:
            yield TextRows(
                mask_truncated_cells(source, split_rows(lines, separator), lines),
                NumberReader(get_default_decimal_mark(separator), thousands=True),
                separator,
                partial(_read_unquoted_rows, lines, separator),
            )
        except csv.Error as error:
            raise InputError(f"{path} cannot be read as CSV ({error}): look for a quote that is not closed") from None


def _read_unquoted_rows(
    lines: LineReader,
    separator: str,
    count: int,
    width: int,
    numeric_columns: Sequence[int],
    text_columns: Sequence[int],
    mark: str,
) -> tuple[Array, dict[int, list[str]]] | None:
    """Parse `count` lines with NumPy's faster parser. If they need the general one, leave them and return None."""
    batch = lines.peek_lines(count + 1)
    if len(batch) <= count and lines.is_unterminated:  # the last line may be truncated
        return None
    del batch[count:]
    text = "".join(batch)
    if not text.strip() or '"' in text or (mark != "." and "." in text):
        return None
    has_decimal_comma = mark == "," != separator
    texts: dict[int, list[str]] = {column: [] for column in text_columns}

    def create_collector(cells: list[str]) -> Callable[[str], float]:
        def collect_cell(cell: str) -> float:
            cells.append(cell.replace(".", ",") if has_decimal_comma else cell)
            return 0

        return collect_cell

    converters: dict[int | str, Any] = {
        column: create_collector(texts[column]) if column in texts else len
        for column in set(range(width)) - set(numeric_columns)
    }
    normalized = [line.replace(",", ".") for line in batch] if has_decimal_comma else batch
    try:
        values = np.loadtxt(normalized, delimiter=separator, comments=None, converters=converters, ndmin=2)
    except ValueError:
        return None
    if values.shape != (len(batch), width) or not np.isfinite(values).all():
        return None
    lines.skip_lines(len(batch))
    return values, texts
