"""Appends samples to a CSV file, one complete row at a time, in the file's existing dialect."""

import csv
import os
import re
import time
from collections.abc import Sequence
from io import FileIO
from itertools import islice
from pathlib import Path
from typing import TextIO

from hebbit.host.data.dataset import HEAD_ROWS
from hebbit.host.data.labels import MAX_LABEL_LENGTH, MISSING
from hebbit.host.data.layouts.formats import Format, describe_unsupported_suffix, get_format
from hebbit.host.data.text.csv_syntax import detect_separator, get_default_decimal_mark, split_rows
from hebbit.host.data.text.numbers import is_number
from hebbit.host.data.text.strings import format_list, normalize_name, normalize_text
from hebbit.host.storage.output import check_writable
from hebbit.trainer.core.errors import InputError, format_option

_SYNC_SECONDS = 1.0
_ADVICE = "Correct it, or record into another file"


def validate_text(description: str, text: str) -> str:
    """Return `text` normalized for a cell. Raises InputError if it would not round-trip, or would run as a formula."""
    text = normalize_text(text)
    if text in MISSING:
        raise InputError(f"{description} is {text!r}, which would read back as missing: choose another word")
    if len(text) > MAX_LABEL_LENGTH or re.search(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", text):
        raise InputError(
            f"{description} is {text[:40]!r}: give one line of at most {MAX_LABEL_LENGTH} printable characters"
        )
    if text[0] in "=+-@" and text not in ("+", "-") and not is_number(text):
        raise InputError(f"{description} is {text!r}, which a spreadsheet runs as a formula: start it with a letter")
    return text


class SampleFile:
    """A CSV file of samples. The constructor validates it; the first `append` creates or modifies it."""

    def __init__(self, path: Path, label: str) -> None:
        if get_format(path) is not Format.TEXT or describe_unsupported_suffix(path.name) or path.suffix == ".gz":
            raise InputError(f"a recording is CSV text, so {path} could not be read back: end its name in .csv")
        check_writable(path)
        self.path, self._label = path, validate_text("the label", label)
        self._header: list[str] = []
        self._value_columns: list[int] = []  # the column for each of a sample's values
        self._separator, self._decimal_mark, self._newline = ",", ".", "\n"
        self._prefix = ""  # text to write before the first row
        self._file: FileIO | None = None
        self._last_sync_time = time.monotonic()
        self._size = path.stat().st_size if path.exists() else 0
        if self._size:
            try:
                with path.open(encoding="utf-8-sig", newline="") as file:
                    self._read_dialect(file)
            except (UnicodeError, csv.Error) as error:
                raise InputError(f"{path} is not CSV in UTF-8 ({error}). {_ADVICE}") from None

    @property
    def features(self) -> list[str]:
        """The names of the feature columns."""
        return [name for name in self._header if normalize_name(name) not in ("", "label")]

    def set_columns(self, count: int, names: Sequence[str]) -> None:
        """Map a sample's `count` values to columns: by `names`, or in order if that is empty."""
        if not self._header:
            self._header = [*(names or [f"x{index + 1}" for index in range(count)]), "label"]
            self._prefix += self._format_row(self._header)
        features = self.features
        names_match = not names or sorted(map(normalize_name, names)) == sorted(map(normalize_name, features))
        if count != len(features) or not names_match:
            actual = format_list(names) if names else f"{count} values"
            advice = f"Name them with {format_option('columns')}, or record" if count == len(features) else "Record"
            raise InputError(
                f"{self.path} has the columns {format_list(features)}, but a sample has {actual}. {advice} into "
                "another file"
            )
        columns = {normalize_name(name): column for column, name in enumerate(self._header)}
        self._value_columns = [columns[normalize_name(name)] for name in names or features]

    def append(self, values: Sequence[str]) -> None:
        """Append one row in a single unbuffered write, so that it survives a crash and is never partial."""
        cells = [self._label if normalize_name(name) == "label" else "" for name in self._header]
        for column, value in zip(self._value_columns, values, strict=True):
            cells[column] = value.replace(".", self._decimal_mark)
        data = (self._prefix + self._format_row(cells)).encode()
        file = self._file = self._file or FileIO(self.path, "a")
        status = os.fstat(file.fileno())
        if status.st_size != self._size or not os.path.samestat(status, self.path.stat()):
            raise InputError(f"another program has changed {self.path}, so the recording has stopped")
        try:
            if file.write(data) != len(data):
                raise OSError(None, "no space left on the device")
        except OSError as error:
            file.truncate(self._size)
            raise InputError(f"cannot add to {self.path}: {error.strerror}. The rows so far are kept") from None
        self._size, self._prefix = self._size + len(data), ""
        if time.monotonic() > self._last_sync_time + _SYNC_SECONDS:
            os.fsync(file.fileno())
            self._last_sync_time = time.monotonic()

    def close(self) -> None:
        if self._file:
            with self._file:
                os.fsync(self._file.fileno())

    def _format_row(self, cells: Sequence[str]) -> str:
        """Quote cells that contain a candidate separator, which would mislead dialect detection."""
        special = set('";|' + self._separator)
        quoted = (cell if special.isdisjoint(cell) else '"' + cell.replace('"', '""') + '"' for cell in cells)
        return self._separator.join(quoted) + self._newline

    def _read_dialect(self, file: TextIO) -> None:
        """Validate the file, and adopt its header, separator, line ending and decimal mark."""
        head = list(islice(filter(str.strip, file), HEAD_ROWS))
        file.seek(0)
        first = next(filter(str.strip, file), "")
        with self.path.open("rb") as raw:
            raw.seek(-1, os.SEEK_END)
            ends_with_newline = raw.read() in b"\r\n"
        self._newline = first[len(first.rstrip("\r\n")) :] or "\n"
        self._prefix = "" if ends_with_newline else self._newline
        if not first:
            return
        self._separator = detect_separator(head)
        self._header = list(map(normalize_text, next(split_rows([first], self._separator))))
        names = [name for name in map(normalize_name, self._header) if name]
        if self._separator == " " or "label" not in names or not len(set(names)) == len(names) > 1:
            raise InputError(
                f"{self.path} starts with {first.strip()[:60]!r}, and not with a header that names each column once, "
                f"one of them `label`. {_ADVICE}"
            )
        numeric = [column for column, name in enumerate(self._header) if normalize_name(name) not in ("", "label")]
        width = max(column for column, name in enumerate(self._header) if name) + 1
        marks: set[str] = set()
        for index, row in enumerate(split_rows(file, self._separator, strict=True), 2):
            if "".join(row).strip():
                if len(row) < width or "".join(row[width:]).strip():
                    raise InputError(f"{self.path}, row {index} has {len(row)} cells for {width} columns. {_ADVICE}")
                numbers = "".join([row[column] for column in numeric])
                marks.update(mark for mark in ".," if mark in numbers)
        if len(marks) > 1:
            raise InputError(f"{self.path} has both points and commas in its numbers. {_ADVICE}")
        self._decimal_mark = marks.pop() if marks else get_default_decimal_mark(self._separator)
