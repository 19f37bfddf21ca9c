"""The ops that multiply activations by a weight matrix, into int32 accumulators."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hebbit.codegen.arithmetic import INT16_MAX, INT32_MAX, rounding_shift_right
from hebbit.codegen.ir import Buffers, Op, require, require_range, require_shape
from hebbit.trainer.core.quantization import WEIGHT_QMAX, quantize_weights
from hebbit.trainer.core.serialization import Array


@dataclass(frozen=True, kw_only=True, eq=False)
class AffineOp(Op):
    """The base class of the dense ops: x @ weights + bias."""

    weights: Array  # (inputs, units)
    bias: Array  # (units,)

    @cached_property
    def _float_weights(self) -> Array:
        return self.weights.astype(np.float64)

    def evaluate(self, x: Array, /) -> tuple[Array, ...]:
        # float64 holds these accumulators exactly, and BLAS is far faster than NumPy's integer product.
        return ((x.astype(np.float64) @ self._float_weights).astype(np.int64) + self.bias,)

    def _check_accumulators(self, buffers: Buffers, input_types: tuple[str, ...], input_shift: int = 0) -> None:
        source, target = self.get_operands(buffers)
        input_count, unit_count = self.weights.shape
        source.check_type(input_types, input_count)
        target.check_type(("int32",), unit_count)
        require_shape("bias", self.bias, unit_count)
        max_input = int(rounding_shift_right(np.array(source.range[1]), input_shift))
        bound = compute_accumulator_bounds(self._float_weights, self.bias, max_input)
        require(bound.max() <= INT32_MAX, f"unit {bound.argmax()} could reach {bound.max():,.0f} and overflow 32 bits")


@dataclass(frozen=True, kw_only=True, eq=False)
class DenseOp(AffineOp):
    """Writes int32 `x @ weights + bias` for bits or uint8 x. The weights are quantized to `bits`: 1, 2, 4 or 8."""

    kind = "op.dense"

    bits: int

    def validate_operands(self, buffers: Buffers) -> None:
        require(self.bits in WEIGHT_QMAX, f"bits must be one of {list(WEIGHT_QMAX)}, got {self.bits}")
        invalid = self.weights[quantize_weights(self._float_weights, self.bits) != self.weights]
        require(not invalid.size, f"weights must be {self.bits}-bit quantization levels, got {invalid[:1]}")
        self._check_accumulators(buffers, ("bit", "uint8"))

    def describe(self) -> str:
        return f"dense {len(self.weights)}x{len(self.bias)}, {self.bits}-bit weights"


@dataclass(frozen=True, kw_only=True, eq=False)
class Dense16Op(AffineOp):
    """Writes int32 `rounding_shift_right(x, shift) @ weights + bias` for uint8 or uint16 x.

    The weights are within ±32767. The shift trades input precision for weight precision.
    """

    kind = "op.wide_dense"

    shift: int

    def evaluate(self, x: Array, /) -> tuple[Array, ...]:
        return super().evaluate(rounding_shift_right(x, self.shift))

    def validate_operands(self, buffers: Buffers) -> None:
        require_range("shift", self.shift, 0, 15)
        require_range("weights", self.weights, -INT16_MAX, INT16_MAX)
        self._check_accumulators(buffers, ("uint8", "uint16"), self.shift)

    def describe(self) -> str:
        return f"dense {len(self.weights)}x{len(self.bias)}, 16-bit weights"


def compute_accumulator_bounds(weights: Array, bias: Array, max_input: float) -> Array:
    """Return the maximum magnitude of each unit's partial or final accumulator, for inputs in [0, max_input]."""
    highest, lowest = (clip(weights, 0).sum(axis=0) * max_input + bias for clip in (np.maximum, np.minimum))
    bounds: Array = np.maximum(highest, -lowest)
    return bounds
