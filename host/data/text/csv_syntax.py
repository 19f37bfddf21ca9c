"""CSV dialect detection, row splitting, and output that is safe to open in a spreadsheet."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

from hebbit.host.data.text.numbers import is_number
from hebbit.host.data.text.strings import normalize_text
from hebbit.trainer.core.network import split_batches
from hebbit.trainer.core.serialization import Array

SEPARATORS = ";\t|, "  # ties go to the first
_SAMPLED_ROWS, _SAMPLED_COLUMNS = 10, 100


def detect_separator(lines: Sequence[str], *, mostly_numeric: bool = False) -> str:
    """Return the one of SEPARATORS that best splits the last rows of `lines`.

    The best one splits most rows and leaves the largest fraction of numeric cells. A space is the last resort, since
    labels contain spaces. If the table is `mostly_numeric`, the number of numeric cells alone decides.
    """

    def rank_separator(separator: str) -> tuple[float, ...]:
        try:
            rows = [row for row in split_rows(lines, separator) if any(row)][-_SAMPLED_ROWS:]
        except csv.Error:
            return ()
        cells = [cell for row in rows for cell in row[: None if mostly_numeric else _SAMPLED_COLUMNS] if cell]
        number_count = sum(map(is_number, cells))
        if mostly_numeric:
            return (number_count,)
        splits = 2 * sum(len(row) > 1 for row in rows) > len(rows) or (bool(rows) and len(rows[-1]) > 1)
        return splits, separator != " " if splits else separator == ",", number_count / max(len(cells), 1)

    return max(SEPARATORS, key=rank_separator)


def get_default_decimal_mark(separator: str) -> str:
    """Return the decimal mark that spreadsheets write with `separator`."""
    return "," if separator == ";" else "."


def split_rows(lines: Iterable[str], separator: str, *, strict: bool = False) -> Iterator[list[str]]:
    """Split `lines` into cells. A space as `separator` stands for any run of spaces and tabs. Raises csv.Error."""
    lines = map(str.expandtabs, lines) if separator == " " else lines
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def trim_row(row: Iterable[str]) -> list[str]:
    """Normalize each cell's text and remove the trailing empty cells."""
    cells = list(map(normalize_text, row))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def write_csv(stream: TextIO, columns: Sequence[tuple[str, Array]]) -> None:
    """Write a header and rows to `stream`. `columns` holds (name, values) pairs of equal length."""
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(_escape_formula(name) for name, _ in columns)
    for batch in zip(*(split_batches(values) for _, values in columns), strict=True):
        cells = (map(_escape_formula, part.tolist()) if part.dtype.kind == "U" else part.tolist() for part in batch)
        writer.writerows(zip(*cells, strict=True))


def _escape_formula(cell: str) -> str:
    """Prefix an apostrophe to a cell that a spreadsheet would evaluate as a formula."""
    is_formula = cell.startswith(("=", "+", "-", "@", "\t", "\r")) and cell not in ("+", "-") and not is_number(cell)
    return f"'{cell}" if is_formula else cell
