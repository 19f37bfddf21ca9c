"""Any smooth activation function as a lookup table, so that neither model files nor boards depend on its name."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.network import Layer
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.layers.dense import DenseLayer

ActivationFunction = Callable[[Array], Array]
MAX_SEGMENTS = 1024  # and more than half as many
MARGIN = 0.25  # the fraction of the input range that is added at each end for new data
FLAT_TOLERANCE = 1e-4  # of the output range: an end that varies less is cut off


def sigmoid(x: Array) -> Array:
    y: Array = 0.5 + 0.5 * np.tanh(x / 2)
    return y


@dataclass(frozen=True, kw_only=True, eq=False)
class LookupLayer(Layer):
    """Interpolates `values`, evenly spaced from `low` to `high` and constant beyond them, and subtracts `floor`.

    Dense layers take no negative inputs, hence the floor. See `compensate_bias`.
    """

    kind = "layer.lookup"

    low: float
    high: float
    values: Array  # (samples,)

    @classmethod
    def from_function(cls, function: ActivationFunction, sums: Array) -> Self:
        """Sample `function` where it varies within the range of `sums`, the layer's calibration inputs.

        Raises:
            InputError: If `function` is not finite over that range.
        """
        low, high = float(sums.min()), float(sums.max())
        margin = MARGIN * (high - low) or 1.0
        x = make_knots(low - margin, high + margin)
        for _ in range(2):  # the second pass finds the ends of a function that was only a few samples wide
            y = function(x)
            if not np.isfinite(y).all():
                raise InputError(f"an activation is not finite for all sums from {x[0]:g} to {x[-1]:g}")
            first, last = (int((np.abs(v - v[0]) > FLAT_TOLERANCE * np.ptp(y)).argmax()) for v in (y, y[::-1]))
            x = make_knots(x[max(first - 1, 0)], x[-max(last, 1)])
        return cls(low=float(x[0]), high=float(x[-1]), values=function(x).astype(np.float32))

    @property
    def floor(self) -> float:
        return float(self.values.min())

    def apply(self, x: Array, /) -> Array:
        y: Array = np.interp(x, np.linspace(self.low, self.high, len(self.values)), self.values - self.floor)
        return y.astype(np.float32)

    def compensate_bias(self, dense: DenseLayer) -> DenseLayer:
        """Return `dense`, trained on the function's own values, with its bias adjusted for the subtracted `floor`."""
        return replace(dense, bias=dense.bias + self.floor * dense.weights.sum(axis=0))


def make_knots(low: float, high: float) -> Array:
    """Return multiples of a power of two that cover [low, high], so that a corner at 0 or ±1 falls on a knot."""
    spacing = 2.0 ** np.ceil(np.log2((high - low) / MAX_SEGMENTS))
    x: Array = np.arange(np.floor(low / spacing), np.ceil(high / spacing) + 1) * spacing
    return x
