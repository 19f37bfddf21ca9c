"""Tests for values that a clock or a counter produces."""

import re
from collections.abc import Sequence

import numpy as np

from hebbit.trainer.core.serialization import Array

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}"
    rf"|{_MONTH} +\d\d?(?:,? \d{{4}})?)"
)
_TIME_OF_DAY = r"\d+:\d\d(?::\d\d)?(?:[.,:]\d+)?(?:\s?[ap]m)?(?: ?(?:z|utc|gmt|[a-z]{1,2}[sd]?t))?(?: ?[-+]\d\d:?\d*)?"
_TIME_TEXT = re.compile(
    rf"\[?(?:{_DATE}|(?:{_DATE}(?:[t_]|,? +)|\d+ days?,? )?{_TIME_OF_DAY}(?: \d{{4}})?|\d{{8}}t\d{{6}}(?:\.\d+)?z?)\]?"
    r"|.* \(a date or time\)",  # the suffix of a workbook's date cells
    re.IGNORECASE,
)
_UNIX_SECONDS_RANGE = (9e8, 2.2e9)  # 1998 to 2039


def is_time_text(cell: str) -> bool:
    return bool(_TIME_TEXT.fullmatch(cell.strip()))


def has_time_text(cells: Sequence[str]) -> bool:
    """Return whether most non-empty cells are dates or times. A units row or a missing value may be among them."""
    nonblank = [cell for cell in cells if cell.strip()]
    return any(map(is_time_text, nonblank[:5])) and 2 * sum(map(is_time_text, nonblank)) > len(nonblank)


def is_ordered(values: Array) -> bool:
    """Return whether `values` run in one direction, apart from repeats, restarts, wraps and jitter."""
    # Jitter can reorder neighbouring rows, but not rows that are several samples apart.
    for lag, min_fraction in ((1, 0.75), (5, 0.95)):
        steps = values[lag:] - values[:-lag]
        step_count, rising_count = int(np.count_nonzero(steps)), int(np.count_nonzero(steps > 0))
        fraction = max(rising_count, step_count - rising_count) / max(step_count, 1)
        if (fraction == 1 and step_count >= 2 * lag) or (fraction >= min_fraction and step_count >= 12 * lag):
            return True
    return False


def has_regular_steps(values: Array, tolerance: float = 0.5) -> bool:
    """Return whether 75% of the non-zero steps are within the relative `tolerance` of their median."""
    steps = np.diff(values)
    steps = steps[steps != 0]
    if len(steps) < 2:
        return False
    median = np.quantile(steps, 0.5, method="lower")
    return bool(np.mean(np.abs(steps - median) <= tolerance * abs(median)) >= 0.75)


def has_repeats(values: Array) -> bool:
    """Return whether more than a quarter of the values equal their predecessor."""
    return bool(np.mean(values[1:] == values[:-1]) > 0.25)


def has_uniform_ticks(values: Array) -> bool:
    """Return whether the distinct values are evenly spaced and equally frequent, in any row order."""
    ticks, counts = np.unique(values, return_counts=True)
    return len(ticks) >= 20 and has_regular_steps(ticks) and bool(np.mean(np.diff(counts) == 0) >= 0.85)


def is_row_numbering(values: Array) -> bool:
    """Return whether `values` are a permutation of the integers from 0 or from 1."""
    start = values.min()
    if start not in (0, 1) or values.max() - start != len(values) - 1:
        return False
    return np.array_equal(np.sort(values), np.arange(len(values)) + start)


def is_unix_time(values: Array) -> bool:
    return get_unix_time_unit(values) is not None


def get_unix_time_unit(values: Array) -> float | None:
    """Return the unit in seconds (s, ms, us or ns) in which all values are plausible Unix times, if there is one."""
    (low, high), minimum, maximum = _UNIX_SECONDS_RANGE, values.min(), values.max()
    return next((unit for unit in (1, 1e-3, 1e-6, 1e-9) if low <= minimum * unit and maximum * unit <= high), None)


def is_uniform(values: Array) -> bool:
    """Return whether the deciles of `values` are near those of a uniform distribution."""
    deciles = np.quantile(values, np.linspace(0, 1, 11))
    return bool(np.abs(deciles - np.linspace(deciles[0], deciles[-1], 11)).max() < 0.1 * np.ptp(deciles))
