"""Reads many text tables or workbooks as one, so that each decision about a column is made once for all files."""

from bisect import bisect_left
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from hebbit.host.data.columns.clocks import has_time_text
from hebbit.host.data.columns.names import LABEL_NAMES, split_words
from hebbit.host.data.dataset import HEAD_ROWS, JoinedFiles, LoadOptions
from hebbit.host.data.labels import MISSING, PLACEHOLDERS
from hebbit.host.data.layouts.formats import Format, check_format, get_format
from hebbit.host.data.readers.arrays import check_size
from hebbit.host.data.readers.delimited import TextRows, open_rows
from hebbit.host.data.readers.table import Row, find_header, read_table
from hebbit.host.data.readers.workbook import open_sheet
from hebbit.host.data.text.csv_syntax import get_default_decimal_mark
from hebbit.host.data.text.numbers import NumberReader, is_number
from hebbit.host.data.text.strings import format_list, normalize_name
from hebbit.trainer.core.errors import InputError, format_option

_PROBED_FILE_COUNT = 8  # the files whose first rows show whether there is a label column
_LABEL_WORDS = {"label", "activity", "gesture", "category", *LABEL_NAMES}  # not "state": it may be a button's
_CLASS_CODES = {str(code) for code in range(-1, 31)}


@dataclass(frozen=True)
class _Table:
    """An open file."""

    path: Path
    names: list[str]
    preamble: list[Row]  # the rows down to the header
    head: list[Row]  # the first rows below it
    text: TextRows  # the remaining rows


def read_tables(source: str, paths: Sequence[Path], options: LoadOptions) -> JoinedFiles:
    """Read tables whose columns match by name. The Dataset has no `y` unless they have a label column."""
    check_size(sum(path.stat().st_size for path in paths if path.is_file()), source)
    offsets: list[int] = []  # for each file, the number of joined rows before its own
    shifts: list[int] = []  # and a joined row's number minus its number in the file

    def join_rows() -> Generator[Row]:
        row_count = 0
        for index, path in enumerate(paths):
            with stacks.get(index) or ExitStack() as stack:
                table = probed.get(index) or stack.enter_context(_open_table(path, first, options))
                offsets.append(row_count)
                shifts.append(row_count - (len(table.preamble) if index else 0) + 1 - table.text.first_row)
                rows = _align_rows(table, chain(table.head, table.text.rows), first, options)
                for row in rows if index else chain(table.preamble, rows):
                    row_count += 1
                    yield row

    def locate_row(row_number: int) -> str:
        index = bisect_left(offsets, row_number) - 1
        return f"{paths[index]}, row {row_number - shifts[index]}"

    with ExitStack() as all_files:
        # A pipe can be read only once, so a probed file stays open until it is joined.
        stride = -(-len(paths) // _PROBED_FILE_COUNT)
        stacks = {index: all_files.enter_context(ExitStack()) for index in range(0, len(paths), stride)}
        probed = {index: stacks[index].enter_context(_open_table(paths[index], None, options)) for index in stacks}
        first = probed[0]
        head = [row for table in probed.values() for row in _align_rows(table, iter(table.head), first, options)]
        table_options = replace(options, labelled=options.labelled and _has_label_column(first, head, options))
        joined_rows = all_files.enter_context(closing(join_rows()))
        dataset = read_table(source, joined_rows, table_options, numbers=first.text.numbers, locate_row=locate_row)
    assert dataset.rows is not None
    row_counts = np.diff(np.searchsorted(dataset.rows, offsets, side="right"), append=len(dataset.rows))
    return JoinedFiles(replace(dataset, rows=dataset.rows - np.repeat(shifts, row_counts)), row_counts.tolist())


@contextmanager
def _open_table(path: Path, first: _Table | None, options: LoadOptions) -> Iterator[_Table]:
    """Open `path` and find its header. Detection is skipped if the file starts as the `first` table does."""
    is_workbook = get_format(path) is Format.WORKBOOK
    if first and not is_workbook and path.is_file():
        with open_rows(path, first.text.separator) as text:
            head, start = list(islice(text.rows, HEAD_ROWS)), len(first.preamble)
            if first.preamble:
                is_alike = head[:start] == first.preamble
            else:
                is_alike = bool(head) and len(head[0]) == len(first.names) and all(map(is_number, head[0]))
            if is_alike and any(first.names) == bool(first.preamble):
                yield _Table(path, first.names, head[:start], head[start:], text)
                return
    check_format(path)
    with _open_sheet_rows(path, options) if is_workbook else open_rows(path) as text:
        head = list(islice(text.rows, HEAD_ROWS))
        names, start = find_header(str(path), head, options)
        if any(names) and head[start + 1 :] and _is_units_row(head[start], head[start + 1]):
            start += 1
        yield _Table(path, names, head[:start], head[start:], text)


@contextmanager
def _open_sheet_rows(path: Path, options: LoadOptions) -> Iterator[TextRows]:
    with open_sheet(path, options) as (_, rows):
        yield TextRows(rows, NumberReader("."), separator=",")


def _is_units_row(row: Row, next_row: Row) -> bool:
    return len(row) > 1 and all(row) and not any(map(is_number, row)) and sum(map(is_number, next_row)) > 1


def _align_rows(table: _Table, rows: Iterator[Row], first: _Table, options: LoadOptions) -> Iterator[Row]:
    """Return `rows` of `table` with the column order of `first`, or raise InputError if their columns differ."""
    # One NumberReader parses all files, and would take another file's 1,234 for thousands.
    if get_default_decimal_mark(table.text.separator) != get_default_decimal_mark(first.text.separator):
        for cell in chain(*table.head, *first.head):
            if "," in cell and is_number(cell):
                raise InputError(
                    f"{table.path} and {first.path} differ in their separators, and one has the number {cell!r}: "
                    "save every file with the same separator and decimal mark"
                )
    if table.names == first.names:
        return rows
    if not any(table.names) or not any(first.names):
        raise _make_mismatch_error(table, first)
    own, expected = ([normalize_name(name) for name in names] for names in (table.names, first.names))
    if own == expected:
        return rows
    if len(set(own)) < len(own) or len(set(expected)) < len(expected):
        own, expected = table.names, first.names
    differing = set(own).symmetric_difference(expected) - set(map(normalize_name, options.ignore))
    if options.signature and options.signature.features:
        differing &= set(map(normalize_name, options.signature.features))
    if differing or len(set(own)) < len(own):
        raise _make_mismatch_error(table, first)
    order = [own.index(name) if name in own else None for name in expected]
    # A row of another length stays as it is, to be reported.
    return (
        row
        if len(row) < len(own) or any(row[len(own) :])
        else ["" if column is None else row[column] for column in order]
        for row in rows
    )


def _make_mismatch_error(table: _Table, first: _Table) -> InputError:
    actual, expected = (
        f"the columns {format_list(names, 12)}" if any(names) else f"{len(names)} columns and no header"
        for names in (table.names, first.names)
    )
    return InputError(f"{table.path} has {actual}, but {first.path} has {expected}: give every file the same columns")


def _has_label_column(table: _Table, head: list[Row], options: LoadOptions) -> bool:
    """Return whether the labels are in a column and not in the file names. Raise InputError if either is plausible."""
    names = list(map(normalize_name, table.names))
    if options.label is not None or options.numeric:
        return True
    if signature := options.signature:
        trained = options.columns
        if signature.features and any(names):
            label_names = {"label", normalize_name(trained.label_name if trained else "")} - {""}
            return not (label_names - set(map(normalize_name, signature.features))).isdisjoint(names)
        is_training_layout = trained and trained.count == len(names)
        return trained.label is not None if trained and is_training_layout else len(names) > signature.inputs
    excluded = set(map(normalize_name, (*options.ignore, *options.keep, *filter(None, [options.group]))))
    head = [row for row in head if len(row) >= len(names)]
    cells = {
        column: [cell for row in head if (cell := row[column].strip()) not in MISSING and cell not in PLACEHOLDERS]
        for column, name in enumerate(names)
        if excluded.isdisjoint((name, str(column + 1)))
    }
    if any(names[column] in ("label", *LABEL_NAMES) for column in cells):
        return True
    candidates = [column for column, values in cells.items() if values and not has_time_text(values)]
    if len(candidates) < 2 or not {names[-1], str(len(names))}.isdisjoint(map(normalize_name, options.keep)):
        return False
    *others, last = candidates
    values = set(cells[last])
    is_text = 2 * sum(map(is_number, cells[last])) < len(cells[last])
    is_code = len(values) > 1 and values <= _CLASS_CODES
    if (is_text or is_code) and not _LABEL_WORDS.isdisjoint(split_words(table.names[last])):
        return True
    if is_text or (is_code and not set(cells[others[-1]]) <= _CLASS_CODES):
        reference = table.names[last] or last + 1
        raise InputError(
            f"{table.path}: the classes could be in column {reference!r} ({format_list(sorted(values), 3)}) or in the "
            f"names of the files. Pass {format_option('label', reference)} for the column, or "
            f"{format_option('keep', reference)} to make it a feature"
        )
    return False
