"""Fits the first layer, which maps raw units to bits or to [0, 1].

Kernels skip inputs that are zero, so both encodings map a feature's typical value to zero where they can.
"""

import numpy as np

from hebbit.trainer.core.labels import compute_sample_weights
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.layers.encoding import MinMaxScaleLayer, ThermometerLayer
from hebbit.trainer.preprocessing.split_levels import select_split_levels

MIN_INVERSION_GAIN = 0.1  # the fraction of values that inverting a range must make zero, to repay its cost
MIN_GAP_FRACTION = 0.08  # of a feature's range
SPLIT_CANDIDATES = 48


def compute_extremes(x: Array) -> Array:
    """Return each column's minimum and maximum, shape (2, columns)."""
    # NumPy reduces narrow columns slowly, so several rows are joined first.
    group_size = min(len(x), 1024 // x.shape[1] + 1)
    end = len(x) - len(x) % group_size
    grouped, rest = x[:end].reshape(-1, group_size * x.shape[1]), x[end:]
    ends = np.vstack([grouped.min(axis=0).reshape(group_size, -1), grouped.max(axis=0).reshape(group_size, -1), rest])
    return np.stack([ends.min(axis=0), ends.max(axis=0)])


def fit_scale(x: Array, channels: int | None, *, headroom: float = 0) -> MinMaxScaleLayer:
    """Return the range of each feature, or of each channel of an image, plus `headroom` times that at each end.

    Outliers need no clipping here: `fit_piecewise_encoding` has compressed them.
    """
    columns = x.reshape(-1, channels or x.shape[1])
    low, high = compute_extremes(columns).astype(np.float64)
    margin = headroom * (high - low) if x.dtype.kind == "f" else np.ceil(headroom * (high - low))
    low, high = low - margin, high + margin
    is_inverted = np.mean(columns >= high, axis=0) - np.mean(columns <= low, axis=0) > MIN_INVERSION_GAIN
    low, high = np.where(is_inverted, [high, low], [low, high])
    # float32 holds every raw value, and keeps the arithmetic of training out of slower float64.
    low, high = (np.resize(bound, x.shape[1]).astype(np.float32) for bound in (low, high))
    return MinMaxScaleLayer(low=low, high=high)


def fit_thermometer(
    x: Array, targets: Array, channels: int | None, count: int, *, at_splits: bool = False
) -> ThermometerLayer:
    """Return a code of up to `count` levels for each feature of `x`, or for each of an image's `channels`.

    Args:
        x: Shuffled samples, shape (samples, features).
        targets: Their class indices.
        at_splits: Choose a table's levels with `select_split_levels`, instead of at quantiles.
    """
    columns = x.reshape(-1, channels or x.shape[1]).T
    if channels:
        rows = [compute_uniform_levels(channel, count) for channel in columns]
    else:
        weights = compute_sample_weights(targets, 1)  # so that a rare class at one end of a feature gets a level
        level_count = SPLIT_CANDIDATES if at_splits else count
        rows = [compute_quantile_levels(column, weights, level_count) for column in columns]
        rows = select_split_levels(x, targets, rows, count) if at_splits else rows
    levels = np.full((len(rows), max(1, *map(len, rows))), np.inf)
    medians = np.quantile(columns, 0.5, axis=1, method="lower")
    inverted_count = np.array([np.count_nonzero(row < median) for row, median in zip(rows, medians, strict=True)])
    for padded, row, below in zip(levels, rows, inverted_count, strict=True):
        padded[: len(row)] = *row[:below][::-1], *row[below:]
    repeats = x.shape[1] // len(rows)
    return ThermometerLayer(levels=np.tile(levels, (repeats, 1)), inverted_count=np.tile(inverted_count, repeats))


def compute_uniform_levels(pixels: Array, count: int) -> Array:
    """Return up to `count` levels, evenly spaced over the range of `pixels`."""
    values, repeats = np.unique(pixels, return_counts=True)
    # Leave the brightest few out of the range: one hot pixel must not lift every level above the picture.
    foreground_counts = np.cumsum(repeats) - repeats[0]
    low, high = float(values[0]), float(values[np.searchsorted(foreground_counts, 0.99 * foreground_counts[-1])])
    return compute_midpoints(values, np.searchsorted(values, low + (high - low) * (np.arange(count) + 0.5) / count))


def compute_quantile_levels(column: Array, weights: Array, count: int) -> Array:
    """Return up to `count` levels at the weighted quantiles of `column`, and in its wide gaps."""
    values, inverse, repeats = np.unique(column, return_inverse=True, return_counts=True)
    if len(values) <= count + 1:
        return compute_midpoints(values, np.arange(len(values)))
    # Clusters on either side of a wide gap must differ in several bits, or the differences within them outweigh it.
    gaps = np.diff(values.astype(np.float64))
    widest = np.argsort(-gaps, kind="stable")[: count // 8]
    widest = widest[gaps[widest] > MIN_GAP_FRACTION * gaps.sum()]
    in_gaps = (values[widest, None] + gaps[widest, None] * [0.3, 0.4, 0.6, 0.7]).ravel()
    count -= len(in_gaps)
    # The root keeps one very common value, such as zero, from taking most of the levels.
    mass = np.cumsum(np.bincount(inverse, weights) / np.sqrt(repeats))
    above = np.searchsorted(mass, mass[-1] * np.arange(1, count + 1) / (count + 1)) + 1
    return np.union1d(compute_midpoints(values, above), in_gaps)


def compute_midpoints(values: Array, above: Array) -> Array:
    """Return levels halfway below each of values[above], where no training value can tie with them."""
    above = np.unique(above.clip(1, len(values) - 1)) if len(values) > 1 else above[:0]
    middles: Array = (values[above - 1].astype(np.float64) + values[above]) / 2
    return middles if values.dtype.kind == "f" else np.floor(middles) + 0.5
