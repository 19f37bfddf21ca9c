"""Fits the piecewise-linear input encoding, for features that a linear scale would leave too few levels.

Each feature's values are split into intervals that are evenly populated. An interval gets a part of the 16-bit range
that grows with its mass, and the empty space between intervals is compressed. Nothing is clipped: glitches, sentinel
values and rare extremes stay distinct from each other and from the usual values.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hebbit.trainer.core.network import Network
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.layers.encoding import UINT16_MAX, PiecewiseLinearLayer, ThermometerLayer
from hebbit.trainer.preprocessing.encoders import compute_extremes

# The least gain in resolution that justifies the op. A signal pays its cycles for every sample.
MIN_TABLE_GAIN, MIN_SIGNAL_GAIN = 2, 16
MIN_COLUMN_GAIN = 1.15  # for the other columns, once one needs the op
MAX_INTERVALS = 11
MAX_SAMPLES, MAX_SCREENING_SAMPLES = 50_000, 512
CORE_MASS = 0.6  # the shortest interval with this fraction of the mass locates the usual values
MAX_GAP_FRACTION, MIN_MEDIAN_FRACTION = 0.8, 0.3  # of an interval's width, beyond which it is split
MAX_GAP_LENGTH = 0.2  # relative to the longest encoded interval
MAX_TOTAL_GAP_LENGTH = 0.5  # relative to all encoded intervals
MIN_RELATIVE_RESOLUTION = 2.0**-12  # a narrower range beside its magnitude loses bits in float32 training
MAX_SAFE_MAGNITUDE = 1e15  # squares of larger values, or of their reciprocals, leave float32's range
FIXED_POINT_STEPS = 2**26


class Interval(NamedTuple):
    values: Array  # distinct and increasing
    masses: Array

    @property
    def width(self) -> float:
        return float(self.values[-1] - self.values[0])


def fit_piecewise_encoding(
    x: Array, *, min_gain: float = MIN_TABLE_GAIN, headroom: float = 0, targets: Array | None = None
) -> PiecewiseLinearLayer | None:
    """Return the encoding for the columns of `x`, shape (samples, features), or None if a linear scale serves them.

    Args:
        min_gain: The factor by which some column's resolution must improve.
        headroom: The fraction of the encoded range to add at each end, for inputs beyond those in `x`.
        targets: A regressor's, shape (samples, targets). A column that explains them better as it is stays linear.
    """
    bounds = compute_extremes(x).astype(np.float64)
    indices = np.random.default_rng(0).choice(len(x), min(len(x), MAX_SAMPLES), replace=False)
    curves = [(ends, np.array([0.0, 1.0])) for ends in bounds.T]
    is_needed = _exceeds_float32(bounds, is_integer=x.dtype.kind != "f")
    for column in _screen_columns(x[indices[:MAX_SCREENING_SAMPLES]], bounds):
        values = x[indices, column].astype(np.float64)
        knots, outputs, gain = _fit_curve(np.append(values, bounds[:, column]))
        if gain < MIN_COLUMN_GAIN:
            continue
        if targets is None or not _is_better_linear(values, np.interp(values, knots, outputs), targets[indices]):
            curves[column] = knots, outputs
            is_needed |= gain >= min_gain
    if not is_needed:
        return None
    limits = np.finfo(np.float32) if x.dtype.kind == "f" else np.iinfo(np.int32)
    curves = [_add_headroom(*curve, headroom, float(limits.min), float(limits.max)) for curve in curves]
    knot_count = max(len(knots) for knots, _ in curves)
    knots, outputs = (
        np.array([np.pad(row, (0, knot_count - len(row)), mode="edge") for row in rows])
        for rows in zip(*curves, strict=True)
    )
    return PiecewiseLinearLayer(knots=knots, values=np.rint(outputs * UINT16_MAX).astype(np.int32))


def decode_piecewise(encoding: PiecewiseLinearLayer, encoded: Array) -> Array:
    """Return the raw values that `encoding` maps to `encoded`, shape (samples, features)."""
    curves = zip(encoded.T, encoding.values, encoding.knots, strict=True)
    return np.column_stack([np.interp(column, values, knots) for column, values, knots in curves])


def fold_into_thermometer(network: Network) -> Network:
    """Drop a leading encoding that a thermometer reads, by moving the levels to raw units: order is all they need."""
    encoding, thermometer, *layers = network.layers
    if not (isinstance(encoding, PiecewiseLinearLayer) and isinstance(thermometer, ThermometerLayer)):
        return network
    is_used = np.isfinite(thermometer.levels)
    levels = np.where(is_used, decode_piecewise(encoding, thermometer.levels.T).T, np.inf)
    if network.signature.input_type == "float32":  # a board compares floats in one fixed-point format a feature
        for row in (np.sort(row[mask]) for row, mask in zip(levels, is_used, strict=True) if mask.sum() > 1):
            if np.abs(row).max() > FIXED_POINT_STEPS * np.diff(row).min():
                return network
    return replace(network, layers=(replace(thermometer, inputs=encoding.inputs, levels=levels), *layers))


def _exceeds_float32(bounds: Array, *, is_integer: bool) -> bool:
    magnitudes, widths = np.abs(bounds).max(axis=0), bounds[1] - bounds[0]
    if is_integer:
        return bool(((magnitudes > 2**20) & (widths < MIN_RELATIVE_RESOLUTION * magnitudes)).any())
    return bool(((magnitudes > MAX_SAFE_MAGNITUDE) | ((widths > 0) & (widths < 1 / MAX_SAFE_MAGNITUDE))).any())


def _screen_columns(sample: Array, bounds: Array) -> Array:
    """Return the indices of the columns that may be unevenly populated, which spares the others a full sort."""
    ordered, widths = np.sort(np.vstack([sample, bounds]), axis=0), bounds[1] - bounds[0]
    is_concentrated = ordered[3 * len(ordered) // 4] - ordered[len(ordered) // 4] < widths / 8
    return np.flatnonzero(is_concentrated | (np.diff(ordered, axis=0).max(axis=0) > widths / 3))


def _fit_curve(column: Array) -> tuple[Array, Array, float]:
    """Return knots, their outputs in [0, 1], and the typical gain in resolution over a linear scale."""
    values, counts = np.unique(column, return_counts=True)
    # The root keeps one frequent value, such as zero or a sentinel, from passing for the usual range.
    intervals = _split_range(Interval(values, np.sqrt(counts)))
    widths = np.array([interval.width for interval in intervals])
    masses = np.array([interval.masses.sum() for interval in intervals]) * (widths > 0)
    if len(intervals) == 1 or not masses.any():
        return values[[0, -1]], np.array([0.0, 1.0]), 1.0
    lengths = np.sqrt(masses)
    slopes = np.divide(lengths, widths, out=np.zeros_like(widths), where=widths > 0)
    knots = np.array([interval.values[[0, -1]] for interval in intervals]).ravel()
    steepest = np.maximum(slopes[:-1], slopes[1:])
    gaps = np.minimum(np.diff(knots)[1::2] * np.where(steepest, steepest, slopes.max()), MAX_GAP_LENGTH * lengths.max())
    gaps *= min(1, MAX_TOTAL_GAP_LENGTH * lengths.sum() / gaps.sum())
    outputs = np.cumsum(np.column_stack([np.append(0, gaps), lengths]).ravel())
    relative_slopes = slopes[widths > 0] * (knots[-1] - knots[0]) / outputs[-1]
    gain = np.exp(np.average(np.log(relative_slopes), weights=masses[widths > 0]))
    outputs /= outputs[-1]
    is_distinct = np.append(np.diff(outputs) > 1 / 1024, True)
    is_distinct[0] = outputs[1] > 0
    return knots[is_distinct], outputs[is_distinct], float(gain)


def _split_range(complete: Interval) -> list[Interval]:
    """Split the interval with the most mass, until all are evenly populated or there are too many."""
    pending = [complete]
    finished: list[Interval] = []
    while pending and len(pending) + len(finished) + 2 <= MAX_INTERVALS:
        pending.sort(key=lambda interval: interval.masses.sum())
        interval = pending.pop()
        if cuts := [cut for cut in _find_cuts(interval) if 0 < cut < len(interval.values)]:
            pending += map(Interval, np.split(interval.values, cuts), np.split(interval.masses, cuts), strict=True)
        else:
            finished.append(interval)
    return sorted(pending + finished, key=lambda interval: interval.values[0])


def _find_cuts(interval: Interval) -> list[int]:
    """Return the indices at which to split: at a wide gap, around a narrow core, or at the median of a skewed one."""
    (values, masses), width = interval, interval.width
    if len(values) < 3:
        return []
    gaps = np.diff(values)
    if gaps.max() > MAX_GAP_FRACTION * width:
        return [int(gaps.argmax()) + 1]
    if masses.sum() < 8:
        return []
    cumulative = np.cumsum(masses)
    ends = np.maximum(np.searchsorted(cumulative, cumulative - masses + CORE_MASS * cumulative[-1]), 1)
    ends = np.maximum(ends, np.arange(len(values)) + 1)
    ends = ends[ends < len(values)]
    start = int((values[ends] - values[: len(ends)]).argmin())
    margin = 2 * (values[ends[start]] - values[start])
    first = int(np.searchsorted(values, values[start] - margin))
    last = int(np.searchsorted(values, values[ends[start]] + margin, side="right"))
    if 2 * (values[last - 1] - values[first]) < width:
        return [first, last]
    median = int(np.searchsorted(cumulative, cumulative[-1] / 2))
    is_skewed = min(values[median] - values[0], values[-1] - values[median]) < MIN_MEDIAN_FRACTION * width
    return [median] if is_skewed and 1 < median < len(values) - 1 else []


def _is_better_linear(raw: Array, encoded: Array, targets: Array) -> bool:
    """Return whether the targets follow the raw column's extremes, which are then readings and not glitches."""

    def compute_r_squared(column: Array) -> float:
        covariances = (column - column.mean()) @ (targets - targets.mean(axis=0)) / len(column)
        variances = column.var() * targets.var(axis=0)
        return float((covariances**2 / np.where(variances > 0, variances, np.inf)).max())

    return compute_r_squared(raw) > compute_r_squared(encoded) + 0.01


def _add_headroom(knots: Array, outputs: Array, headroom: float, low: float, high: float) -> tuple[Array, Array]:
    """Extend the outer segments, within the input type's range from `low` to `high`."""
    if knots[0] == knots[-1]:
        return knots[:1], np.zeros(1)
    knots, outputs = knots.copy(), outputs.copy()
    for end, neighbor, direction in ((0, 1, -1), (-1, -2, 1)):
        slope = (outputs[end] - outputs[neighbor]) / (knots[end] - knots[neighbor])
        extension = np.clip(direction * headroom / slope, low - knots[end], high - knots[end])
        knots[end] += extension
        outputs[end] += extension * slope
    return knots, (outputs + headroom) / (1 + 2 * headroom)
