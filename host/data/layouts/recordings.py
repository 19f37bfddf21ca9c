"""Divides the rows of joined files into recordings, each with a label, a group and a sample rate."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hebbit.host.data.dataset import Dataset, JoinedFiles, LoadOptions, Recordings
from hebbit.host.data.layouts.rates import unify_rates
from hebbit.host.data.layouts.timing import Clock, find_clock, split_at_gaps
from hebbit.host.data.text.strings import normalize_name, normalize_text
from hebbit.trainer.core.errors import InputError, format_option
from hebbit.trainer.core.serialization import Array


def build_recordings(
    joined: JoinedFiles, names: Sequence[str], labels: Sequence[str] | None, options: LoadOptions
) -> Dataset:
    """Return the Dataset of `joined` with its recordings. `names` and `labels` have one entry per file."""
    dataset, row_counts = joined.dataset, np.array(joined.row_counts)
    file_starts = np.cumsum(row_counts) - row_counts
    is_stream = options.is_stream or joined.is_signal
    row_groups = _find_column_groups(dataset, options)
    clock = find_clock(joined) if is_stream and joined.sample_rates is None else None
    dataset = replace(dataset, unused_columns={})

    # For each skipped row, the index of the next sample.
    skip_indices = np.array(dataset.skipped_rows, np.int64) - np.arange(len(dataset.skipped_rows))
    run_starts, run_rates = _split_files(joined, file_starts, skip_indices, clock)
    breaks = [run_starts]
    if is_stream:
        breaks.append(skip_indices)
    if is_stream and row_groups is not None:
        breaks.append(np.flatnonzero(np.diff(row_groups)) + 1)
    starts = np.unique(np.concatenate(breaks))
    starts = starts[starts < len(dataset.x)]
    has_rate = clock or joined.sample_rates or options.sample_rate
    if len(names) == len(starts) == 1 and labels is None and options.group is None and not has_rate:
        return dataset
    file_indices = np.searchsorted(file_starts, starts, side="right") - 1

    if row_groups is not None:
        groups = row_groups[starts]
    elif options.group is not None:
        groups = match_groups(names, options.group)[file_indices]
    else:
        groups = np.arange(len(starts))
    recording_labels = None if labels is None else np.array(labels, object)[file_indices]
    recording_names = tuple(names[index] for index in file_indices)
    sample_rate = None
    if is_stream:
        rates = run_rates[np.searchsorted(run_starts, starts, side="right") - 1]
        dataset, starts, sample_rate = unify_rates(dataset, starts, recording_names, rates, clock, options)
    else:
        lengths = np.diff(starts, append=len(dataset.x))
        y = dataset.y if recording_labels is None else np.repeat(recording_labels, lengths)
        if row_groups is None and (options.group is not None or _has_several_per_class(y, starts)):
            row_groups = np.repeat(groups, lengths)
        dataset, recording_labels = replace(dataset, y=y, groups=row_groups), None
    recordings = Recordings(
        starts=starts,
        groups=groups,
        names=recording_names,
        labels=recording_labels,
        sample_rate=sample_rate,
        is_signal=joined.is_signal,
    )
    return replace(dataset, recordings=recordings)


def _split_files(
    joined: JoinedFiles, file_starts: Array, skip_indices: Array, clock: Clock | None
) -> tuple[Array, Array]:
    """Return each uninterrupted run's first row and its rate: in Hz, per unit of a unitless `clock`, or NaN."""
    if clock is None:
        return file_starts, np.array(joined.sample_rates or [np.nan] * len(file_starts), float)
    follows_skipped_row = np.zeros(len(clock.times) + 1, bool)
    follows_skipped_row[skip_indices] = True
    starts, periods = [], []
    for file_start, row_count in zip(file_starts.tolist(), joined.row_counts, strict=True):
        rows = slice(file_start, file_start + row_count)
        offsets, file_periods = split_at_gaps(clock.times[rows], clock.unit, follows_skipped_row[rows])
        starts += [file_start + offset for offset in offsets]
        periods += file_periods
    return np.array(starts), 1 / (np.array(periods) * (clock.unit or 1))


def _find_column_groups(dataset: Dataset, options: LoadOptions) -> Array | None:
    """Return each row's group if `options.group` names a column."""
    if options.group is None:
        return None
    for name, cells in dataset.unused_columns.items():
        if normalize_name(name) == normalize_name(options.group):
            texts = [normalize_text(str(cell)) for cell in cells.tolist()]
            if "" in texts:
                location = f"{dataset.source}, sample {texts.index('') + 1}"
                raise InputError(f"{location}: the group in column {name!r} is missing. Fill it in or remove the row")
            return np.unique(texts, return_inverse=True)[1]
    return None


def match_groups(names: Sequence[str], pattern: str) -> Array:
    """Return each file's group: the first capture of `pattern`, or else its match, in the file's name or path."""
    option = f"{format_option('group')} is {pattern!r}"
    try:
        expression = re.compile(pattern)
    except re.PatternError as error:
        raise InputError(f"{option}, which is neither a column nor a regular expression ({error})") from None
    keys = []
    for name in names:
        match = expression.search(name.rpartition("/")[2]) or expression.search(name)
        if not match or not (key := match[min(expression.groups, 1)]):
            raise InputError(f"{option}, which is not a column and does not match the file name {name!r}")
        keys.append(key)
    return np.unique(keys, return_inverse=True)[1]


def _has_several_per_class(y: Array | None, starts: Array) -> bool:
    """Return whether most classes occur in several recordings, so that whole recordings can be held out."""
    if y is None or y.ndim > 1:
        return len(starts) > 1
    counts = Counter(label for labels in np.split(y, starts[1:]) for label in set(labels.tolist()))
    return 2 * sum(count > 1 for count in counts.values()) > len(counts)
