"""Separate features from timestamps, counters and ids, from which a model would learn the order of the file."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum

import numpy as np

from hebbit.host.data.columns import clocks
from hebbit.host.data.columns.implicit_label import check_implicit_label
from hebbit.host.data.columns.names import NameKind, classify_name
from hebbit.host.data.columns.selection import find_kept_columns, warn_of_dropped_column
from hebbit.host.data.dataset import Dataset, LoadOptions
from hebbit.trainer.core.errors import InputError, format_option
from hebbit.trainer.core.serialization import Array

logger = logging.getLogger(__name__)

_MIN_ROWS = 20  # in fewer rows, a feature may count up by chance
_PROBE_ROWS = 1000  # enough to rule out most columns without reading all their rows


class Role(Enum):
    FEATURE = "a feature"
    TIME = "a timestamp or a counter"
    ID = "a row number or an id"
    AMBIGUOUS = "a timestamp, a counter or a feature"


def drop_non_features(dataset: Dataset, options: LoadOptions, kept_columns: set[int]) -> Dataset:
    """Remove time and id columns from a training table, except for the column indices in `kept_columns`.

    Raises InputError if a column is ambiguous, or if no feature would remain.
    """
    columns = dataset.columns
    assert columns
    names = dataset.features or ("",) * len(columns.features)
    categories = dataset.categories or ((),) * len(names)
    kept_columns = kept_columns | {column for column, words in zip(columns.features, categories, strict=True) if words}
    roles = [
        Role.FEATURE if column in kept_columns else classify_column(name, values, options, is_first=column == 0)
        for name, column, values in zip(names, columns.features, dataset.x.T, strict=True)
    ]
    if Role.FEATURE not in roles:
        candidates = [index for index, role in enumerate(roles) if role is not Role.ID] or list(range(len(roles)))
        is_named_time = classify_name(names[candidates[0]]) in (NameKind.TIMESTAMP, NameKind.TIME)
        is_only_input = len(candidates) == 1 and (options.numeric or not is_named_time)
        roles[candidates[0]] = Role.FEATURE if is_only_input else Role.AMBIGUOUS
    references = [name or column + 1 for name, column in zip(names, columns.features, strict=True)]
    if Role.AMBIGUOUS in roles:
        reference = references[roles.index(Role.AMBIGUOUS)]
        raise InputError(
            f"{dataset.source}: column {reference!r} could be {Role.AMBIGUOUS.value}. Leave it out with "
            f"{format_option('ignore', reference)}, or train on it with {format_option('keep', reference)}"
        )
    for reference, role in zip(references, roles, strict=True):
        if role is not Role.FEATURE:
            warn_of_dropped_column(dataset.source, reference, f"is {role.value}")
    indices = [index for index, role in enumerate(roles) if role is Role.FEATURE]
    if len(indices) == len(roles):
        return dataset
    unused_columns = dict(dataset.unused_columns)
    for index in sorted(set(range(len(roles))) - set(indices)) if options.is_stream or options.group else ():
        unused_columns[names[index] or f"Unnamed: {columns.features[index]}"] = dataset.x[:, index].astype(float)
    return replace(
        dataset,
        unused_columns=unused_columns,
        categories=tuple(categories[index] for index in indices) if dataset.categories else (),
        x=dataset.x.take(indices, axis=1),
        features=tuple(names[index] for index in indices) if dataset.features else (),
        columns=replace(columns, features=tuple(columns.features[index] for index in indices)),
    )


@np.errstate(over="ignore", invalid="ignore")
def classify_column(name: str, values: Array, options: LoadOptions, *, is_first: bool) -> Role:
    """Infer a numeric column's role from its name (empty without a header) and its values in file order."""
    kind = classify_name(name)
    if kind is NameKind.TIMESTAMP:
        return Role.TIME
    if kind is NameKind.QUANTITY or len(values) < 3:
        return Role.FEATURE
    if kind in (NameKind.UNKNOWN, NameKind.ABSENT):
        return _classify_by_values(values, options, has_name=bool(name), is_first=is_first)
    values = values.astype(float)
    if np.isin(values, (0, 1)).all():  # a logic input, even if named clock
        return Role.FEATURE
    if kind in (NameKind.ID, NameKind.COUNT):
        return _classify_counter(kind, values)
    return _classify_time(kind, values, options)


def _classify_time(kind: NameKind, values: Array, options: LoadOptions) -> Role:
    if clocks.is_unix_time(values):
        return Role.TIME
    is_ordered = clocks.is_ordered(values)
    if kind is NameKind.TIME:
        return Role.TIME if is_ordered or clocks.has_uniform_ticks(values) else Role.AMBIGUOUS
    is_periodic = is_ordered and clocks.has_regular_steps(values)
    if kind is NameKind.TEMPERATURE_SYMBOL:
        if not is_periodic or clocks.has_repeats(values) or not clocks.has_regular_steps(values, tolerance=0.1):
            return Role.FEATURE
        return Role.TIME if options.is_stream and values.min() == 0 else Role.AMBIGUOUS
    if is_ordered:
        # A quantized sensor that drifts also has equal steps, with repeats between them.
        is_clock = is_periodic and (
            not clocks.has_repeats(values) or values.min() == 0 or clocks.has_uniform_ticks(values)
        )
        return Role.TIME if is_clock else Role.AMBIGUOUS
    if clocks.has_uniform_ticks(values):
        return Role.TIME if kind is NameKind.TIME_SYMBOL else Role.AMBIGUOUS
    starts_at_zero = 0 <= values.min() <= 0.02 * values.max()
    if kind is NameKind.TIME_SYMBOL and len(values) >= _MIN_ROWS and starts_at_zero and clocks.is_uniform(values):
        return Role.AMBIGUOUS
    return Role.FEATURE


def _classify_counter(kind: NameKind, values: Array) -> Role:
    is_integer = not (values % 1).any()
    if kind is NameKind.ID and is_integer and len(np.unique(values)) == len(values):
        return Role.ID
    if len(values) < _MIN_ROWS:
        return Role.FEATURE
    if clocks.is_ordered(values) and len(np.unique(values)) >= 4:
        is_counter = is_integer and clocks.has_regular_steps(values)
        is_counter = is_counter and (not clocks.has_repeats(values) or clocks.has_uniform_ticks(values))
        return Role.TIME if is_counter else Role.AMBIGUOUS
    return Role.TIME if is_integer and clocks.has_uniform_ticks(values) else Role.FEATURE


def _classify_by_values(values: Array, options: LoadOptions, *, has_name: bool, is_first: bool) -> Role:
    if len(values) < _MIN_ROWS:
        return Role.FEATURE
    probe = values[:_PROBE_ROWS].astype(float)
    is_ordered = clocks.is_ordered(probe)
    may_number_rows = not (probe % 1).any() and len(np.unique(probe)) == len(probe)
    if not (is_ordered or may_number_rows or is_first):
        return Role.FEATURE
    values = values.astype(float)
    if may_number_rows and clocks.is_row_numbering(values):
        return Role.AMBIGUOUS if has_name or options.numeric else Role.ID
    if not is_ordered:
        return Role.AMBIGUOUS if is_first and not has_name and clocks.has_uniform_ticks(values) else Role.FEATURE
    if clocks.is_unix_time(values):
        return Role.TIME
    if not clocks.has_regular_steps(values) or len(np.unique(values)) < _MIN_ROWS // 2:
        return Role.FEATURE
    if has_name or not is_first:
        is_suspect = not clocks.has_repeats(values) and (not has_name or (is_first and options.is_stream))
        return Role.AMBIGUOUS if is_suspect else Role.FEATURE
    # A sweep has exact steps, where a logger's clock jitters.
    has_jitter = not (values % 1).any() and not clocks.has_regular_steps(values, tolerance=1e-6)
    is_clock = not clocks.has_repeats(values) and (options.is_stream or (has_jitter and not options.numeric))
    return Role.TIME if is_clock else Role.AMBIGUOUS


def prepare_training_table(dataset: Dataset, names: Sequence[str], options: LoadOptions) -> Dataset:
    """Check the label column and drop the columns that are not features. `names` has one entry per file column."""
    if options.signature or not len(dataset.x):
        return dataset
    check_implicit_label(dataset, options)
    return drop_non_features(dataset, options, find_kept_columns(dataset.source, names, options))
