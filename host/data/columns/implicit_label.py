"""Reject a table whose last column, taken as the label by position, is one more sensor channel."""

import re
from collections import Counter

import numpy as np

from hebbit.host.data.columns.names import NameKind, classify_name, is_axis_sibling, is_label_name, is_numbered_sibling
from hebbit.host.data.dataset import Columns, Dataset, LoadOptions
from hebbit.host.data.text.numbers import parse_number
from hebbit.host.data.text.strings import format_list
from hebbit.trainer.core.errors import InputError, format_option
from hebbit.trainer.core.labels import MAX_UNCHECKED_CLASSES
from hebbit.trainer.core.serialization import Array

_MAX_SMALL_CODE = 30  # integers up to this are plausible class codes, even with gaps
_SAMPLE_ROWS = 2000
_NEIGHBOUR_COUNT = 8  # how many of the preceding columns the last one is compared with
_PADDED_CODE = re.compile(r"\s*0\d+\s*")


def check_implicit_label(dataset: Dataset, options: LoadOptions) -> None:
    """Raise InputError if the user named no label column and the last column holds measurements."""
    columns = dataset.columns
    if not columns or columns.label is None or dataset.y is None or options.label is not None:
        return
    if is_label_name(columns.label_name):
        return
    stride = len(dataset.y) // (50 * _SAMPLE_ROWS) + 1
    cells = list(map(str, dataset.y[::stride].tolist()))
    numbers = {cell: parse_number(cell) for cell in Counter(cells)}
    if None in numbers.values() or any(map(_PADDED_CODE.fullmatch, numbers)):
        return
    values = np.array([numbers[cell] for cell in cells], float)
    _check_word_columns(dataset, columns, len(numbers))
    head = dataset.y[:_SAMPLE_ROWS]
    changes_often = options.is_stream and len(head) > 1 and np.mean(head[1:] != head[:-1]) > 0.3
    if np.isfinite(values).all() and _has_measurements(values, dataset, columns.label_name, bool(changes_often)):
        reference = columns.label_name or columns.label + 1
        raise InputError(
            f"{dataset.source} has no label column: the last column, {reference!r}, holds measurements "
            f"({format_list(list(numbers), 3)}), not classes. Add a column named 'label' with each row's class, or "
            f"choose one with {format_option('label')}. If these values are classes, pass "
            f"{format_option('label', reference)}. To estimate them as a number, add {format_option('regress', True)}"
        )


def _check_word_columns(dataset: Dataset, columns: Columns, level_count: int) -> None:
    """Raise InputError if a column of words is as likely to be the label as the last one, of `level_count` numbers."""
    for index, words in enumerate(dataset.categories):
        name, column = dataset.features[index] if dataset.features else "", columns.features[index]
        if len(words) > 1 and level_count > 2 and (is_label_name(name) or (not name and column == 0)):
            assert columns.label is not None
            raise InputError(
                f"{dataset.source}: the label could be the column {name or column + 1!r} or the last one, "
                f"{columns.label_name or columns.label + 1!r}. Name it with {format_option('label')}"
            )


@np.errstate(over="ignore", invalid="ignore")
def _has_measurements(values: Array, dataset: Dataset, name: str, changes_often: bool) -> bool:
    """Return whether `values` are measurements. `changes_often`: a stream's values are too brief to label windows."""
    levels, counts = np.unique(values, return_counts=True)
    level_count, is_integer = len(levels), not (levels % 1).any()
    if level_count < 2 or (level_count == 2 and set(levels) <= {-1, 0, 1}):
        return False
    is_contiguous = is_integer and level_count >= 0.9 * (np.ptp(levels) + 1)
    is_code = is_integer and levels[0] >= -1 and (levels[-1] <= _MAX_SMALL_CODE or (levels[0] <= 1 and is_contiguous))
    is_balanced = counts.min() >= 3 and counts.max() <= 3 * counts.min()
    has_tails = level_count >= 8 and max(counts[0], counts[-1]) <= 0.2 * counts.max()

    stride = len(values) // _SAMPLE_ROWS + 1
    neighbours = dataset.x[:: len(dataset.x) // _SAMPLE_ROWS + 1, -_NEIGHBOUR_COUNT:].astype(float).T
    similar = [_is_similar(values[::stride], other, may_be_offset=not is_balanced) for other in neighbours]
    resembles_features = 2 * sum(similar) >= len(similar)
    if changes_often and level_count > 2:
        return True
    if is_axis_sibling(name, dataset.features):
        return any(similar) or not is_code
    if is_numbered_sibling(name, dataset.features) and (any(similar) or not is_code):
        return True
    if is_code:
        return bool(has_tails and resembles_features)
    kind = classify_name(name)
    if kind is NameKind.TIME or (kind is NameKind.QUANTITY and level_count > 5 and not is_balanced):
        return True
    run_count = np.count_nonzero(np.diff(values)) + 1
    if run_count == level_count and counts.min() >= 3:  # one block of rows for each class
        return False
    is_sparse = level_count > max(5, len(values) // 2) and not is_contiguous
    is_dense = level_count > MAX_UNCHECKED_CLASSES and not (is_balanced and is_integer)
    return bool(resembles_features or has_tails or is_sparse or is_dense)


def _is_similar(values: Array, other: Array, *, may_be_offset: bool) -> bool:
    """Return whether two columns could be channels of one sensor: alike in type, resolution and spread."""
    if (values % 1).any() != (other % 1).any():
        return False
    level_count, other_level_count = len(np.unique(values)), len(np.unique(other))
    overlaps = values.min() <= other.max() and other.min() <= values.max()
    return bool(
        (overlaps or (may_be_offset and level_count > 3))
        and max(level_count, other_level_count) <= 2 * min(level_count, other_level_count)
        and max(np.ptp(values), np.ptp(other)) <= 3 * min(np.ptp(values), np.ptp(other))
    )
