"""Builds a Dataset from rows of text cells, which may include a title, a header, a units row and padding."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from itertools import islice, pairwise
from statistics import mode

from hebbit.host.data.columns.categories import create_coders
from hebbit.host.data.columns.cells import CellParser
from hebbit.host.data.columns.clocks import is_time_text
from hebbit.host.data.columns.names import NameKind, classify_name
from hebbit.host.data.columns.roles import prepare_training_table
from hebbit.host.data.columns.selection import select_columns
from hebbit.host.data.dataset import HEAD_ROWS, Columns, Dataset, LoadOptions
from hebbit.host.data.labels import MISSING, PLACEHOLDERS
from hebbit.host.data.readers.table_body import TableBody
from hebbit.host.data.text.csv_syntax import trim_row
from hebbit.host.data.text.numbers import NumberReader, has_fractions, is_number
from hebbit.host.data.text.serial_log import is_boot_output, is_status_line
from hebbit.host.data.text.strings import format_list, normalize_name
from hebbit.trainer.core.errors import InputError, format_option
from hebbit.trainer.core.serialization import Array

logger = logging.getLogger(__name__)

Row = list[str]
# A format's faster parser: (row count, column count, numeric columns, text columns, decimal mark so far) -> (values of
# shape (rows, columns), cells by text column). On unusual input it returns None and leaves the rows unread, so that
# only `TableBody.add_rows` reports errors.
FastPath = Callable[[int, int, Sequence[int], Sequence[int], str], tuple[Array, dict[int, list[str]]] | None]
_BATCH_CELLS = 20_000  # few enough to stay in the processor's cache


def read_table(
    source: str,
    rows: Iterator[Row],
    options: LoadOptions,
    *,
    numbers: NumberReader | None = None,
    fast_path: FastPath | None = None,
    locate_row: Callable[[int], str] | None = None,
    first_row: int = 1,
    declared_words: Mapping[int, Sequence[str]] | None = None,
) -> Dataset:
    """Find the header of `rows`, select the columns and parse the cells. `source` names the table in messages.

    `numbers` defaults to a reader of decimal points. Rows are numbered from `first_row`, and `locate_row` formats such
    a number for messages. A format that declares its columns passes their names as the first row, and the words of each
    categorical one in `declared_words`. Raises InputError with the row and column of an invalid cell.
    """
    head = list(islice(rows, HEAD_ROWS))
    names, start = find_header(source, head, options) if declared_words is None else (head[0], 1)
    "".join(names).encode()  # raises UnicodeError for an undecodable byte
    samples = [row for row in head[start:] if "".join(row).strip()]
    samples = [row for row in samples if trim_row(row) != names and (len(row) >= len(names) or not is_status_line(row))]
    cells = [[row[column] for row in samples if column < len(row)] for column in range(len(names))]
    blank = {column for column, name in enumerate(names) if not name and not "".join(cells[column]).strip()}
    columns = select_columns(source, names, options, blank=blank, cells=cells)
    if options.signature and options.signature.features and not any(names):
        feature_names = format_list(options.signature.features)
        logger.warning(f"{source} has no header: taking its features to be {feature_names}, in that order")
    coders = create_coders(columns, cells, options, declared_words or {})
    if any(names) and start < len(head) and _is_units_row(head[start], columns, coders.keys()):
        logger.warning(f"{source}: leaving out row {start + first_row}, which seems to hold units")
        start += 1
    parser = CellParser(source, names, columns, coders, options, locate_row)
    body = TableBody(parser, blank, numbers or NumberReader("."), next_row=start + first_row)
    body.add_rows(head[start:])
    count = _BATCH_CELLS // len(names) + 1
    # Without a numeric column, the fast path would take a repeated header for a sample.
    fast_path = fast_path if body.numeric_columns and not blank else None
    while True:
        mark = body.numbers.decimal_mark
        if fast_path and (parsed := fast_path(count, len(names), body.numeric_columns, body.text_columns, mark)):
            body.add_parsed_rows(*parsed)
        elif batch := list(islice(rows, count)):
            body.add_rows(batch)
        else:
            break
    dataset = body.build_dataset()
    if options.signature:
        return dataset
    if (
        columns.label is not None
        and dataset.y is not None
        and not any(names)
        and _is_first_label_a_header(dataset.y.tolist())
    ):
        raise InputError(
            f"{dataset.locate_label(0)}: {dataset.y[0]!r} occurs only here, so this row may be a header. "
            f"If it is, name that column with {format_option('label')}. If not, add a header"
        )
    return prepare_training_table(dataset, names, options)


def _is_first_label_a_header(labels: list[str]) -> bool:
    if len(labels) < 3 or labels.count(labels[0]) > 1 or is_number(labels[0]):
        return False
    return len(labels) > 4 * len(set(labels)) or all(map(is_number, set(labels[1:])))


def _is_units_row(row: Row, columns: Columns, word_columns: Set[int]) -> bool:
    """Return whether `row` holds only unit names, such as cm and kg, and no label."""
    cells = {column: cell.strip() for column, cell in enumerate(row)}
    label = "" if columns.label is None else cells.get(columns.label, "")
    words = {cells.get(column, "") for column in columns.numeric if column not in word_columns} - MISSING - PLACEHOLDERS
    unlabelled = label in ("", "-") or label.startswith(("(", "["))
    return len(columns.numeric) > 1 and bool(words) and unlabelled and not any(map(is_number, row))


def find_header(source: str, head: list[Row], options: LoadOptions) -> tuple[list[str], int]:
    """Return the column names (all empty with no header) and the index of the first row that may hold data."""
    rows = {index: trim_row(row) for index, row in enumerate(head) if "".join(row).strip()}
    rows = {index: row for index, row in rows.items() if any(map(is_number, row)) or not is_boot_output(row)}
    if not rows:
        raise InputError(f"{source} is empty")
    sample = list(rows.values())[len(rows) // 2 :][-10:]
    counts = Counter(column for row in sample for column, cell in enumerate(row) if is_number(cell))
    numeric = [column for column, count in counts.items() if 2 * count >= len(sample)]
    trained = (options.columns.label_name, *options.columns.target_names) if options.columns else ()
    expected = ("label", options.label, *(options.label or "").split(","), *trained)
    label_names = {normalize_name(name) for name in expected if name and not is_number(name)}
    features = set(options.signature.features if options.signature else ())

    # Of the rows above the first full row of numbers, the header has known names, or else the most text.
    headers = []
    width = mode(map(len, sample))
    for index, row in rows.items():
        is_numeric = [column < len(row) and is_number(row[column]) for column in numeric]
        # Columns may have numbers for names: wavelengths, say, or the 0, 1, 2... that pandas writes.
        may_be_default_header = len(row) > 3 or (len(row) > 1 and has_fractions(other[0] for other in sample))
        counts_up = may_be_default_header and [cell for cell in row if cell] == [
            str(n) for n in range(len(row) - (not row[0]))
        ]
        named = not label_names.isdisjoint(map(normalize_name, row)) or (len(features) > 1 and features.issubset(row))
        if counts_up and index == min(rows):
            logger.warning(f"{source}: taking row {index + 1}, which counts 0, 1, 2..., as the header")
            named = True
        if len(row) == width - 1 and not any(map(is_number, row)) and _has_row_names(row, sample):
            rows[index] = row = ["", *row]
            is_numeric = []
        if (named or not any(is_numeric)) and (len(row) > max(numeric, default=0) or (named and len(row) > 1)):
            headers.append((named, len(row) == width, sum(map(bool, row)), -index))
        if numeric and all(is_numeric):
            break
    if headers and (numeric or max(headers)[0] or not _has_recurring_cells(-max(headers)[-1], rows)):
        index = -max(headers)[-1]
        _check_preamble(source, {above: row for above, row in rows.items() if above < index}, rows[index])
        return rows[index], index + 1
    # With no header, only a row with a single text cell can be identified as a title.
    start = next((index for index, row in rows.items() if sum(map(bool, row)) > 1 or is_number(row[-1])), 0)
    return [""] * max(len(row) for row in sample if len(row) == width or not is_status_line(row)), start


def _has_row_names(header: Row, sample: list[Row]) -> bool:
    """Return whether the rows in `sample` start with a name that `header` has no cell for, as R writes them."""
    rows = [row for row in sample if len(row) == len(header) + 1]
    first_cells = [row[0] for row in rows]
    if len(header) < 2 or len(set(first_cells)) < max(2, len(rows)) or any(map(is_time_text, first_cells)):
        return False
    if not all(map(str.isdecimal, first_cells)):
        return not any(map(is_number, first_cells))
    # If the header starts with a counter's name, the cell that it lacks may be the last.
    is_counter = classify_name(header[0]) not in (NameKind.UNKNOWN, NameKind.QUANTITY) and is_number(rows[0][1])
    return not is_counter and all(int(after) - int(before) == 1 for before, after in pairwise(first_cells))


def _has_recurring_cells(index: int, rows: dict[int, Row]) -> bool:
    """Return whether each cell of the row at `index` recurs in its column, in rows that differ from it."""
    others = [row for row in rows.values() if row != rows[index] and len(row) == len(rows[index])]
    return all(any(row[column] == cell for row in others) for column, cell in enumerate(rows[index]))


def _check_preamble(source: str, preamble: dict[int, Row], header: Row) -> None:
    """Raise InputError if the rows above `header`, keyed by index, hold data and not only a title or metadata."""
    column_names = {"label", *map(normalize_name, header)} - {""}
    upper_header: Row = []
    data_rows, single_number_rows = [], []
    for index, row in preamble.items():
        cells = [cell for cell in row if cell]
        number_count = sum(map(is_number, cells))
        if not number_count:
            upper_header = cells if len(cells) > 1 else upper_header
            continue
        if len(cells) == 1:
            single_number_rows.append(index + 1)
            continue
        # Metadata starts with its key, and has no header of its own.
        has_key = not is_number(cells[0]) and not is_time_text(cells[0])
        has_header = len(cells) == len(upper_header)
        has_common_names = has_header and not column_names.isdisjoint(map(normalize_name, upper_header))
        is_mostly_numeric = 2 * number_count >= len(cells)
        if has_common_names or (has_header and number_count > 1) or (not has_key and (has_header or is_mostly_numeric)):
            data_rows.append(index + 1)
    if data_rows := data_rows or (single_number_rows if len(single_number_rows) > 1 else []):
        location = f"rows {data_rows[0]} to {data_rows[-1]} hold" if data_rows[1:] else f"row {data_rows[0]} holds"
        raise InputError(
            f"{source}: {location} data above the header {format_list(header, 3)}. "
            "Keep one table in each file, with one header: remove those rows, or move them below it"
        )
