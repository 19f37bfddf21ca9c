"""Detects a first or last line that was cut when a capture started or stopped."""

import logging
from collections import deque
from collections.abc import Iterator
from itertools import islice
from statistics import mode

from hebbit.host.data.text.csv_syntax import trim_row
from hebbit.host.data.text.lines import LineReader
from hebbit.host.data.text.numbers import is_number, parse_number
from hebbit.host.data.text.serial_log import is_status_line
from hebbit.host.data.text.strings import normalize_name

logger = logging.getLogger(__name__)

_MISSING_CELL = "nan"  # missing in a column of any type
_MIN_REFERENCE_ROWS, _MAX_REFERENCE_ROWS = 10, 100  # the rows that a possibly truncated one is compared with


def mask_truncated_cells(source: str, rows: Iterator[list[str]], lines: LineReader) -> Iterator[list[str]]:
    """Yield `rows`, which are split from `lines`, with missing values for what is cut from the first and the last."""
    head = list(islice(rows, 2 * _MIN_REFERENCE_ROWS))
    if not head:
        return
    head[0] = _mask_first_row(source, head[0], head[1:])
    if lines.is_at_end():
        head[-1] = _mask_last_row(source, head[-1], head[1:-1], lines.is_unterminated)
    yield from head
    recent: deque[list[str]] = deque(maxlen=_MAX_REFERENCE_ROWS)
    for row in rows:
        yield _mask_last_row(source, row, [*head[1:], *recent], lines.is_unterminated) if lines.is_at_end() else row
        recent.append(row)


def _select_reference_rows(rows: list[list[str]]) -> list[list[str]]:
    """Return the rows of the most frequent width that hold a number, or [] if they are too few to compare with."""
    width = mode(map(len, rows)) if rows else 0
    selected = [row for row in rows if len(row) == width and any(map(is_number, row))]
    return selected if len(selected) >= _MIN_REFERENCE_ROWS else []


def _mask_first_row(source: str, row: list[str], following: list[list[str]]) -> list[str]:
    if not any(row) or (row[0] and not is_number(row[0])) or not (reference := _select_reference_rows(following)):
        return row
    if not row[0] and not is_number(reference[0][0]):  # a margin
        return row
    is_short = len(row) < len(reference[0]) and bool(reference[0][-1].strip() or len(row) < len(reference[0]) - 1)
    if not is_short:
        if not _is_truncated_number(row[0], [other[0] for other in reference], is_first=True):
            return row
        if is_number(row[-1]) != is_number(reference[0][-1]) or normalize_name(row[-1]) == "label":  # a header
            return row
    logger.warning(f"{source}: skipping the first line, which is truncated")
    precedes_header = not any(map(is_number, following[0]))
    return [] if precedes_header else [_MISSING_CELL] * len(reference[0])


def _mask_last_row(source: str, row: list[str], preceding: list[list[str]], is_unterminated: bool) -> list[str]:
    if not preceding or (not is_unterminated and len(row) == len(preceding[-1])):
        return row
    if not (reference := _select_reference_rows(preceding)) or not "".join(row).strip():
        return row
    width = len(reference[0])
    # Empty cells after a trailing separator are not data.
    filled_width = max(len(trim_row(other)) for other in reference)
    has_leading_text_cell = not is_number(reference[0][0]) and any(map(is_number, row))
    is_short = len(row) < filled_width and (has_leading_text_cell or not is_status_line(row))
    may_be_cut = len(row) == width and is_unterminated
    if not is_short and not (may_be_cut and _is_truncated_cell(row[-1], [other[-1] for other in reference])):
        return row
    logger.warning(f"{source}: the last line is truncated after {row[-1][:40]!r}")
    return row[:-1] + [_MISSING_CELL if cell.strip() else "" for cell in reference[0][len(row) - 1 :]]


def _is_truncated_cell(cell: str, column: list[str]) -> bool:
    cell, column = cell.strip(), [other.strip() for other in column]
    if not cell or cell in column:
        return False
    if is_number(cell):
        return _is_truncated_number(cell, column, is_first=False)
    return any(other.startswith(cell) for other in column)


def _is_truncated_number(cell: str, column: list[str], *, is_first: bool) -> bool:
    """Return whether `cell` lacks digits that all numbers in `column` have, at its start or else at its end."""
    numbers = {other: value for other in column if (value := parse_number(other)) is not None}
    if (value := parse_number(cell)) is None or not numbers:
        return False
    integer_digits, decimals = _count_digits(cell)
    digit_counts = list(map(_count_digits, numbers))
    has_fixed_decimals = len({count for _, count in digit_counts}) == 1
    may_be_complete = is_first and (decimals > 0 or value == 0)  # a clock or a sweep may start at a bare 0
    if has_fixed_decimals and decimals < digit_counts[0][1] and not may_be_complete:
        return True
    low, high = min(numbers.values()), max(numbers.values())
    is_outlier = not low - (high - low) <= value <= high + (high - low)
    is_code = not is_first and len(numbers) < _MIN_REFERENCE_ROWS // 2 and high < 100  # a class that first occurs here
    return is_outlier and not is_code and integer_digits < min(count for count, _ in digit_counts)


def _count_digits(number: str) -> tuple[int, int]:
    """Return the number of characters before and after the decimal mark, without the sign."""
    integer, _, fraction = number.strip().lstrip("+-").replace(",", ".").partition(".")
    return len(integer), len(fraction)
