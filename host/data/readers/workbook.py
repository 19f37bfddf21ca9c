"""Reads Excel workbooks, as rows of text for `read_table`."""

import logging
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date, time, timedelta
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from hebbit.host.data.dataset import HEAD_ROWS, Dataset, LoadOptions
from hebbit.host.data.readers.arrays import translate_read_errors
from hebbit.host.data.readers.table import Row, read_table
from hebbit.host.data.text.numbers import is_number
from hebbit.host.data.text.strings import format_list, normalize_name
from hebbit.host.errors import require_library
from hebbit.trainer.core.errors import InputError

logger = logging.getLogger(__name__)

MAX_UNCOMPRESSED_BYTES = 512 * 2**20
MAX_COMPRESSION_RATIO = 200  # real sheets have a ratio of 5 to 30
MAX_ROWS = 2**20  # as in Excel
MAX_CELLS = 2**25  # including the empty cells before a row's last value
_DATE_SUFFIX = " (a date or time)"


def read_workbook(path: Path, options: LoadOptions) -> Dataset:
    """Read the sheet that `open_sheet` selects."""
    with open_sheet(path, options) as (source, rows):
        dataset = read_table(source, rows, options)
    if dataset.y is not None and not options.numeric:
        for index, label in enumerate(dataset.y):
            if label.endswith(_DATE_SUFFIX):
                raise InputError(f"{dataset.locate_label(index)} is {label}: format the column as text and retype it")
    return dataset


@contextmanager
def open_sheet(path: Path, options: LoadOptions) -> Iterator[tuple[str, Iterator[Row]]]:
    """Yield the source name and the rows of the sheet named `options.split` or `data`, or else of the only table."""
    require_library("openpyxl", f"reading {path}")
    from openpyxl import load_workbook

    # openpyxl warns of styles that it drops, and raises many exception types on a malformed workbook.
    parser_errors = (LookupError, TypeError, AttributeError, OverflowError)
    with (
        path.open("rb") as file,
        translate_read_errors(path, "an .xlsx", *parser_errors),
        warnings.catch_warnings(action="ignore"),
    ):
        uncompressed_size = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
        if uncompressed_size > min(MAX_UNCOMPRESSED_BYTES, MAX_COMPRESSION_RATIO * path.stat().st_size):
            raise InputError(
                f"{path} unpacks to {uncompressed_size:,} bytes, and the limit is {MAX_UNCOMPRESSED_BYTES >> 20} MiB "
                f"or {MAX_COMPRESSION_RATIO} times its size: save the sheet as CSV"
            )
        book = load_workbook(file, read_only=True, keep_links=False)
        results = cache(lambda: load_workbook(file, read_only=True, keep_links=False, data_only=True))
        sheets = {sheet.title: sheet for sheet in book.worksheets if sheet.sheet_state == "visible"}

        def iter_rows(name: str) -> Iterator[Row]:
            return _iter_sheet_rows(f"{path}, sheet {name!r}", sheets[name], lambda: results()[name])

        name = _choose_sheet(path, list(sheets), iter_rows, options)
        yield f"{path}, sheet {name!r}" if len(sheets) > 1 else str(path), iter_rows(name)


def _choose_sheet(path: Path, names: list[str], iter_rows: Callable[[str], Iterator[Row]], options: LoadOptions) -> str:
    for preferred_name in (options.split, "data"):
        for name in names:
            if normalize_name(name) == preferred_name:
                return name
    if len(names) == 1:
        return names[0]
    # A cover or a page of notes has no row with two numbers, and no three rows with one.
    number_counts = {name: [sum(map(is_number, row)) for row in islice(iter_rows(name), HEAD_ROWS)] for name in names}
    tables = [name for name, counts in number_counts.items() if sum(counts) > 2 or 2 in counts]
    if len(tables) != 1:
        raise InputError(
            f"{path} has the sheets {format_list(tables or names)}: "
            "name the one to read 'data', or name two of them 'train' and 'test'"
        )
    logger.warning(f"{path}: reading the sheet {tables[0]!r}, since no other holds a table")
    return tables[0]


def _iter_sheet_rows(source: str, sheet: Any, load_results: Callable[[], Any]) -> Iterator[Row]:
    """Yield rows as text. openpyxl loads formulas or their saved results, so a sheet with formulas is read twice."""
    results, cells_read, width = None, 0, 0
    for row_number, cells in _iter_numbered_rows(sheet):
        cells_read += len(cells)
        if row_number > MAX_ROWS or cells_read > MAX_CELLS:
            raise InputError(f"{source} is past the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells: save it as CSV")
        if formulas := [column for column, cell in enumerate(cells) if cell.data_type == "f"]:
            results = results or _iter_numbered_rows(load_results())
            cells = next(saved for row, saved in results if row == row_number)
            for column in formulas:
                if cells[column].value is None and cells[column].data_type != "str":
                    raise InputError(
                        f"{source}, row {row_number}, column {cells[column].column_letter} is a formula with no saved "
                        "result: open the workbook in a spreadsheet and save it"
                    )
        row = [_format_cell(cell.value) for cell in cells]
        while row and not row[-1]:
            row.pop()
        width = max(width, len(row))
        cells_read += width - len(row) if row else 0
        yield row + [""] * (width - len(row)) if row else row  # empty cells at the end of a row are not stored


def _iter_numbered_rows(sheet: Any) -> Iterator[tuple[int, Any]]:
    sheet.reset_dimensions()  # some programs declare too few rows, and the rest would be lost
    return enumerate(sheet.iter_rows(), 1)


def _format_cell(value: object) -> str:
    if isinstance(value, date | time | timedelta):
        return str(value).removesuffix(" 00:00:00") + _DATE_SUFFIX
    if isinstance(value, bool):
        return str(value).upper()
    return "" if value is None else str(value)
