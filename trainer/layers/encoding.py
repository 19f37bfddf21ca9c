"""The input layers: piecewise-linear encoding, image pooling, min-max scaling and thermometer codes."""

from dataclasses import dataclass, field

import numpy as np

from hebbit.trainer.core.network import Layer
from hebbit.trainer.core.serialization import Array

UINT16_MAX = 2**16 - 1


@dataclass(frozen=True, kw_only=True, eq=False)
class PiecewiseLinearLayer(Layer):
    """Interpolates between knots, saturates beyond the outer ones, and rounds to uint16.

    A feature with fewer knots than the table has columns repeats its last knot and value.
    """

    kind = "layer.piecewise_linear"
    knots: Array  # (features, knots), float64 in raw units, increasing
    values: Array  # (features, knots), integers in [0, UINT16_MAX], non-decreasing

    def apply(self, x: Array, /) -> Array:
        outputs = np.empty(x.shape, np.uint16)
        for feature, (knots, values) in enumerate(zip(self.knots, self.values, strict=True)):
            outputs[:, feature] = np.floor(np.interp(x[:, feature], knots, values) + 0.5)
        return outputs


@dataclass(frozen=True, kw_only=True, eq=False)
class PoolLayer(Layer):
    """The mean of each `size` by `size` square of a uint8 image. Rows and columns left over are dropped."""

    kind = "layer.pool"

    height: int
    width: int
    size: int

    def apply(self, x: Array, /) -> Array:
        return sum_blocks(x, self.height, self.width, self.size) / np.float32(self.size**2)


def sum_blocks(x: Array, height: int, width: int, size: int) -> Array:
    """Return the sum of each `size` by `size` block of the flattened images `x`, shape (samples, blocks)."""
    rows, columns = height // size, width // size
    images = x.reshape(len(x), height, width)[:, : rows * size, : columns * size]
    sums = np.zeros((len(x), rows, columns), np.result_type(x, np.uint16))
    for row, column in np.ndindex(size, size):
        sums += images[:, row::size, column::size]
    return sums.reshape(len(x), rows * columns)


@dataclass(frozen=True, kw_only=True, eq=False)
class MinMaxScaleLayer(Layer):
    """Each feature from [low, high] in raw units to [0, 1], saturating. A feature with low == high gives 0.

    `low` may be the greater, so that a light background becomes zero, which costs the board nothing.
    """

    kind = "layer.scale"

    low: Array  # (features,)
    high: Array

    def apply(self, x: Array, /) -> Array:
        span = np.where(self.high != self.low, self.high - self.low, np.inf)
        scaled: Array = np.clip((x - self.low) / span, 0, 1).astype(np.float32)
        return scaled


@dataclass(frozen=True, kw_only=True, eq=False)
class ThermometerLayer(Layer):
    """Bit `feature * levels + k` is on when the feature is at least its k-th level.

    A feature's first `inverted_count` bits are instead on while it is below their level. With those levels under its
    median and the others over it, the code is sparse.
    """

    kind = "layer.thermometer"

    levels: Array  # (features, levels) in raw units, from the median outwards; +inf is never reached
    inverted_count: Array | None = field(default=None, metadata={"key": "falling"})  # (features,)

    def apply(self, x: Array, /) -> Array:
        return compute_thermometer_bits(x, self.levels, self.inverted_count).astype(np.float32)


def compute_thermometer_bits(x: Array, levels: Array, inverted_count: Array | None) -> Array:
    """Return the boolean code of `ThermometerLayer` for `x`, shape (samples, features * levels)."""
    bits: Array = x[:, :, None] >= levels
    if inverted_count is not None:
        bits ^= np.arange(levels.shape[1]) < inverted_count[:, None]
    return bits.reshape(len(x), levels.size)
