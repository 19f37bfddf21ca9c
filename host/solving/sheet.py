"""Parses a small text table of numbers, with optional column and row names."""

import csv
import re
from dataclasses import dataclass

import numpy as np

from hebbit.host.data.text.csv_syntax import detect_separator, get_default_decimal_mark, split_rows, trim_row
from hebbit.host.data.text.numbers import NumberReader, is_number
from hebbit.host.data.text.strings import normalize_name
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.serialization import Array


@dataclass(frozen=True, eq=False)
class Sheet:
    header: list[str]  # all empty if there is none
    rows: dict[int, list[str]]  # by line number
    decimal_mark: str = "."

    def find_column(self, *names: str) -> int | None:
        """Return the index of the column with the first of `names` that occurs, ignoring a unit in brackets."""
        headings = [re.sub(r"\s*[(\[].*", "", normalize_name(heading)) for heading in self.header]
        return next((headings.index(name) for name in names if name in headings), None)

    def get_cells(self, column: int) -> list[str]:
        return [row[column] for row in self.rows.values()]

    def is_numeric(self, column: int) -> bool:
        """Return whether at least half of the cells are numbers, so that a typo is reported as an invalid cell."""
        return 2 * sum(map(is_number, self.get_cells(column))) >= len(self.rows)

    def parse_numbers(self, columns: list[int]) -> Array:
        """Return the values of `columns`, shape (rows, columns). Raises InputError for an invalid cell."""

        def locate_cell(index: int) -> str:
            row, column = divmod(index, len(columns))
            return f"row {list(self.rows)[row]}, column {self.header[columns[column]] or columns[column] + 1!r}"

        cells = [row[column] for row in self.rows.values() for column in columns]
        for index in np.flatnonzero([not is_number(cell) for cell in cells])[:1].tolist():
            raise InputError(f"{locate_cell(index)} is {cells[index][:40]!r}, not a number: correct it")
        reader = NumberReader(self.decimal_mark)
        values = reader.read(cells, locate_cell)
        reader.finish()
        return values.reshape(len(self.rows), len(columns))


def read_sheet(text: str) -> Sheet:
    """Parse `text`, skipping comments and titles. Raises InputError if it has no numbers or uneven rows."""
    if text.startswith("%%MatrixMarket"):  # its line of sizes would pass for a term
        raise InputError("it is a Matrix Market file: save the matrix as .npy, or as a plain `i j value` list")
    qbsolv = re.search(r"^p\s+qubo\b", text, re.M)
    comment = re.compile(r"[cp](\s|$)" if qbsolv else r"\s*[#%]")
    lines = {n: line for n, line in enumerate(text.splitlines(), 1) if line.strip() and not comment.match(line)}
    separator = detect_separator(list(lines.values()), mostly_numeric=True)
    rows = {line_number: row for line_number, line in lines.items() if (row := _split_line(line, separator))}
    if not any(is_number(cell) for row in rows.values() for cell in row):
        raise InputError("it holds no numbers: give TSPLIB, coordinates, a square matrix or an `i j value` list")
    for line_number, row in list(rows.items()):  # skip a title, or a count of the following rows
        if len(row) > 2 or len(rows) == 1:
            break
        remaining_count = len(rows) - 1
        if not (row[-1] == str(remaining_count) and len(row) < len(_get_last_row(rows))) and (
            len(row) > 1 or is_number(row[0])
        ):
            break
        del rows[line_number]
    header = rows.pop(min(rows)) if _has_header(list(rows.values())) else []
    width = len(header or _get_last_row(rows))
    for line_number, row in rows.items():
        if len(row) > width or (len(row) < width and not header):
            raise InputError(f"row {line_number} has {len(row)} cells, but the table has {width} columns: correct it")
        row += [""] * (width - len(row))
    return Sheet(header or [""] * width, rows, get_default_decimal_mark(separator))


def _get_last_row(rows: dict[int, list[str]]) -> list[str]:
    return next(reversed(rows.values()))


def _split_line(line: str, separator: str) -> list[str]:
    try:
        return trim_row(next(split_rows([line], separator)))
    except csv.Error:
        return [line]


def _has_header(rows: list[list[str]]) -> bool:
    first, *body = rows
    if not body:
        return False
    if not first[0] or not any(map(is_number, first)):
        return True
    # pandas numbers the columns 0, 1, 2... That cannot be a row of a square matrix or of a table of decimals.
    counts_up = first == [str(column) for column in range(len(first))]
    return counts_up and (len(body) == len(first) > 3 or all("." in cell for row in body for cell in row))
