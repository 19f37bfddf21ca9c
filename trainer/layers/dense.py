"""The float layers of feed-forward models."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from hebbit.trainer.core.network import Layer, Network
from hebbit.trainer.core.quantization import INT8_BITS, INT16_BITS
from hebbit.trainer.core.serialization import Array


@dataclass(frozen=True, kw_only=True, eq=False)
class DenseLayer(Layer):
    """x @ weights + bias.

    After quantization-aware training, weights / `weight_scale` are exactly the integers on the board. Only a layer
    followed by step units may have a scale for each unit; any other has one for the layer.
    """

    kind = "layer.dense"

    weights: Array  # (inputs, units)
    bias: Array  # (units,)
    bits: int  # the width of a weight on the board
    weight_scale: Array | None = field(default=None, metadata={"key": "step"})  # () or (units,), positive

    def apply(self, x: Array, /) -> Array:
        sums: Array = x @ self.weights + self.bias
        return sums


@dataclass(frozen=True, kw_only=True, eq=False)
class ActivationLayer(Layer):
    """`step` is 1 where its input is at least 0, and 0 elsewhere. `relu` is max(x, 0).

    The board must be able to represent each ReLU's `activation_max`.
    """

    kind = "layer.activate"

    function: Literal["step", "relu"]
    activation_max: Array | None = field(default=None, metadata={"key": "peak"})  # relu: calibrated, for each unit

    def apply(self, x: Array, /) -> Array:
        return (x >= 0).astype(np.float32) if self.function == "step" else np.maximum(x, 0)


@dataclass(frozen=True, kw_only=True, eq=False)
class ArgMaxLayer(Layer):
    """The index of the largest score, shape (samples, 1). Ties go to the lowest."""

    kind = "layer.decide"

    def apply(self, x: Array, /) -> Array:
        return x.argmax(axis=1, keepdims=True)


@dataclass(frozen=True, kw_only=True, eq=False)
class RegressionOutputLayer(Layer):
    """Converts to the user's units: x * scale + offset."""

    kind = "layer.estimate"

    offset: Array = field(metadata={"key": "centre"})  # (targets,)
    scale: Array = field(metadata={"key": "spread"})
    names: tuple[str, ...] = ()  # where the data had them

    def apply(self, x: Array, /) -> Array:
        values: Array = x.astype(np.float64) * self.scale + self.offset
        return values


def promote_to_int16(network: Network) -> Network:
    """Return `network` with 16-bit weights in each dense layer that has 8-bit weights."""
    layers = (
        replace(x, bits=INT16_BITS) if isinstance(x, DenseLayer) and x.bits == INT8_BITS else x for x in network.layers
    )
    return replace(network, layers=tuple(layers))


@dataclass(frozen=True, kw_only=True, eq=False)
class SignLayer(ActivationLayer):
    """A final step function whose outputs are the user's values `off` and `on`."""

    kind = "layer.sign"

    off: int
    on: int

    def apply(self, x: Array, /) -> Array:
        return np.where(x >= 0, self.on, self.off)


def make_integer_dense(weights: Array, bias: Array, bits: int) -> DenseLayer:
    """Return a dense layer of integer `weights` and `bias`, which quantization leaves unchanged."""
    weights, bias = weights.astype(np.float32), bias.astype(np.float32)
    return DenseLayer(weights=weights, bias=bias, bits=bits, weight_scale=np.ones((), np.float32))


def calibrate_relu(sums: Array) -> ActivationLayer:
    """Return a ReLU layer whose range covers `sums`, shape (samples, units)."""
    return ActivationLayer(function="relu", activation_max=np.maximum(sums, 0).max(axis=0))
