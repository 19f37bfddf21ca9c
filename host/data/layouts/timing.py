"""Finds a table's time column, and measures its sample periods, gaps and restarts."""

import logging
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise

import numpy as np

from hebbit.host.data.columns import clocks
from hebbit.host.data.columns.names import NameKind, classify_name, split_words
from hebbit.host.data.dataset import HEAD_ROWS, JoinedFiles
from hebbit.host.data.text.numbers import parse_number
from hebbit.trainer.core.serialization import Array

logger = logging.getLogger(__name__)

GAP_STEPS = 2.5  # a longer step, in units of the usual one, is a gap
_RESTART_STEPS = 1.5  # a shorter step backwards is jitter
_MAX_BURST_SECONDS = 0.1  # between the bursts in which USB or Bluetooth delivers samples to a host
_MIN_MEASURED_ROWS = 16  # a shorter recording takes the period of its file
_RATE_CHANGE_RATIO, _RATE_CHANGE_TICKS = 1.2, 100  # the least change of rate, and the clock ticks on each side of it
_SECONDS_PER_DAY = 86_400
_UNITS = {
    1e-9: r"(time)?ns|nsecs?|nanos|nanoseconds?",
    1e-6: r"(time)?us|μs|usecs?|micros|microseconds?",
    1e-3: r"(time)?ms|msecs?|millis|milliseconds?",
    1.0: r"s|secs?|seconds?|sekunden",
    60.0: r"mins?|minutes?",
    3600.0: r"h|hours?",
}
_TIME_KINDS = (NameKind.TIMESTAMP, NameKind.TIME, NameKind.TIME_SYMBOL, NameKind.QUALIFIED_TIME)
_COUNTER_NAME = re.compile("seq|count|cnt|ctr|frame|packet|pkt|step|zähler", re.IGNORECASE)
_TIME_OF_DAY = re.compile(r"(?:(\d+):)?(\d+):(\d\d)(?:[.,:](\d+))?\s?([ap]m)?", re.IGNORECASE)


@dataclass(frozen=True)
class Clock:
    name: str
    times: Array  # (samples,)
    unit: float | None  # in seconds, or None if neither the name nor the values give it
    is_counter: bool  # it counts samples, so it shows gaps but no rate


def find_clock(joined: JoinedFiles) -> Clock | None:
    """Return the unused column that best orders the rows: a fine one before a coarse one, a time before a counter."""
    dataset, candidates = joined.dataset, []
    if not dataset.unused_columns:
        return None
    is_within_file = np.diff(np.repeat(np.arange(len(joined.row_counts)), joined.row_counts)) == 0
    for name, cells in dataset.unused_columns.items():
        is_text = cells.dtype.kind not in "iuf" and clocks.has_time_text(list(map(str, cells[:HEAD_ROWS])))
        times = _parse_time_text(cells) if is_text else _parse_numbers(cells)
        if not np.isfinite(times).any():
            continue
        # A missing time repeats the previous one.
        is_valid = np.isfinite(times)
        times = times[np.maximum.accumulate(np.where(is_valid, np.arange(len(times)), np.argmax(is_valid)))]
        is_time = is_text or classify_name(name) in _TIME_KINDS
        elapsed = np.r_[0, np.cumsum(np.diff(times)[is_within_file])]
        if not clocks.is_ordered(elapsed):
            continue
        is_fine = not clocks.has_repeats(elapsed)
        if not is_time and not (is_fine and clocks.has_regular_steps(elapsed)):
            continue
        unit = 1.0 if is_text else _get_unit(name if is_time else "", times) or joined.time_unit
        has_counter_name = not is_time or bool(_COUNTER_NAME.search(name))
        is_counter = unit is None and has_counter_name and bool(abs(np.median(np.diff(elapsed))) == 1)
        candidates.append(
            (
                (is_fine, unit is not None, not is_counter, is_time),
                Clock(name, times, unit, is_counter),
            )
        )
    if not candidates:
        return None
    clock = max(candidates, key=lambda candidate: candidate[0])[1]
    if np.sign(np.diff(clock.times)[is_within_file]).sum() < 0:
        logger.warning(f"{dataset.source}: column {clock.name!r} decreases, so the rows may be in reverse time order")
        return replace(clock, times=-clock.times)
    return clock


def split_at_gaps(times: Array, unit: float | None, follows_skipped_row: Array) -> tuple[list[int], list[float]]:
    """Return the first row of each uninterrupted run in one file's `times`, and its sample period or NaN.

    `unit` is the clock's unit in seconds, if it is known.
    """
    steps = np.diff(times)
    forward = np.sort(steps[steps > 0])
    if not len(forward):
        return [0], [np.nan]
    lower_quartile, usual_step, longest_step = (forward[(len(forward) - 1) * rank // 100] for rank in (25, 75, 99))
    # A host stamps samples as they arrive, in bursts. Long bursts resemble a board's separate captures, so they count
    # as continuous only on a host's clock, which is in seconds or is Unix time.
    has_long_bursts = (
        unit is not None
        and unit in (1, clocks.get_unix_time_unit(times))
        and longest_step * unit <= _MAX_BURST_SECONDS
        and np.minimum(forward, longest_step).mean() > 2 * usual_step
    )
    if has_long_bursts or usual_step > 2 * lower_quartile:
        usual_step = longest_step
    is_break = follows_skipped_row[1:] | (steps > GAP_STEPS * usual_step) | (steps < -_RESTART_STEPS * usual_step)
    starts = [0, *(np.flatnonzero(is_break) + 1).tolist()]
    starts = [start + row for start, stop in pairwise([*starts, len(times)]) for row in _split_rates(times[start:stop])]
    spans = [_measure_span(times[start:stop]) for start, stop in pairwise([*starts, len(times)])]
    step_count = sum(count for _, count in spans)
    file_period = sum(duration for duration, _ in spans) / step_count if step_count else np.nan
    periods = [duration / count if count >= _MIN_MEASURED_ROWS else file_period for duration, count in spans]
    return starts, [period if period > 0 else np.nan for period in periods]


def _split_rates(times: Array) -> list[int]:
    """Return the first row of each part of a run that has a constant rate."""
    starts, pending = [], [(0, len(times))]
    while pending:
        start, stop = pending.pop()
        if offset := _find_rate_change(times[start:stop]):
            pending += [(start + offset, stop), (start, start + offset)]
        else:
            starts.append(start)
    return starts


def _find_rate_change(times: Array) -> int | None:
    """Return the row at which `times` is farthest from a straight line, if the rate differs on its two sides."""
    if len(times) < 2 * _RATE_CHANGE_TICKS:
        return None
    row = int(np.abs(times - np.linspace(times[0], times[-1], len(times))).argmax())
    sides = times[:row], times[row:]
    if min(np.count_nonzero(np.diff(side)) for side in sides) < _RATE_CHANGE_TICKS:
        return None
    shorter, longer = sorted(duration / count for duration, count in map(_measure_span, sides))
    return row if longer > _RATE_CHANGE_RATIO * shorter else None


def _measure_span(times: Array) -> tuple[float, int]:
    """Return a duration and its number of steps. It runs from tick to tick, since a coarse clock repeats values."""
    ticks = np.flatnonzero(times[1:] != times[:-1]) + 1
    first = 0 if len(ticks) == len(times) - 1 else ticks[0] if len(ticks) else 0
    last = ticks[-1] if len(ticks) else 0
    return float(times[last] - times[first]), int(last - first)


def _get_unit(name: str, times: Array) -> float | None:
    words = split_words(name)
    for unit, pattern in _UNITS.items():
        if any(re.fullmatch(pattern, word) for word in words):
            return unit
    # millis() and micros() also pass through the range of Unix seconds, but in larger steps.
    unit_of_date = clocks.get_unix_time_unit(times)
    return None if unit_of_date == 1 and np.median(np.diff(times)) >= 100 else unit_of_date


def _parse_numbers(cells: Array) -> Array:
    with suppress(ValueError, TypeError):
        return cells.astype(float)
    if not any(parse_number(str(cell)) is not None for cell in cells[:HEAD_ROWS]):
        return np.full(len(cells), np.nan)
    return np.array([parse_number(str(cell)) for cell in cells], float)


def _parse_time_text(cells: Array) -> Array:
    """Return seconds from an arbitrary origin, with NaN for a cell that is no time."""
    texts = [str(cell).removesuffix(" (a date or time)").strip("[] ") for cell in cells]
    with suppress(ValueError, TypeError):
        origin = datetime.fromisoformat(texts[0])
        return np.array([(datetime.fromisoformat(text) - origin).total_seconds() for text in texts])
    # The order of day and month is unknown, so a new date counts as the next day.
    seconds, day_count, previous_date, previous_time = [], 0, None, 0.0
    for text in texts:
        if not (match := _TIME_OF_DAY.search(text)):
            seconds.append(np.nan)
            continue
        first, second, third, fraction, meridiem = match.groups()
        # 12:30 is hours and minutes, and 12:30.5 is minutes and seconds.
        hours, minutes, integer_seconds = map(
            int, (first or 0, second, third) if first or fraction else (second, third, 0)
        )
        if meridiem:
            hours = hours % 12 + 12 * (meridiem.lower() == "pm")
        time = 3600 * hours + 60 * minutes + integer_seconds + float(f"0.{fraction or 0}")
        date = text[: match.start()]
        day_count += date != previous_date or (not date and previous_time - time > _SECONDS_PER_DAY / 2)
        previous_date, previous_time = date, time
        seconds.append(day_count * _SECONDS_PER_DAY + time)
    return np.array(seconds)
