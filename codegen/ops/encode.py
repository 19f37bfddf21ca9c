"""Ops that encode raw inputs as the activations or bits that a dense op reads."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from hebbit.codegen.arithmetic import INT32_MAX, INT32_MIN, round_half_up, rounding_shift_right
from hebbit.codegen.ir import Buffers, Op, require, require_range
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.layers.encoding import compute_thermometer_bits

FIXED_LIMIT = 2**30 - 1
SCALE_SHIFT = 23
ACTIVATION_FRACTION_BITS = {"uint8": 0, "uint16": 8}  # the bits that each activation type has below a uint8's
INTEGER_TYPES = ("uint8", "int8", "uint16", "int16", "int32")


def convert_to_fixed(values: Array, exponents: Array) -> Array:
    """Return the integers nearest to values * 2**exponents, saturating at ±FIXED_LIMIT."""
    fixed: Array = np.clip(round_half_up(np.ldexp(values.astype(np.float64), exponents)), -FIXED_LIMIT, FIXED_LIMIT)
    return fixed


@dataclass(frozen=True, kw_only=True, eq=False)
class FloatToFixedOp(Op):
    """Writes int32 `round_half_up(x * 2**exponent)` for each float32 feature, saturating at ±(2**30 - 1)."""

    kind = "op.fix"

    exponents: Array  # (features,)

    def evaluate(self, x: Array, /) -> tuple[Array, ...]:
        return (convert_to_fixed(x, self.exponents),)

    def validate_operands(self, buffers: Buffers) -> None:
        source, target = self.get_operands(buffers)
        source.check_type(("float32",), len(self.exponents))
        target.check_type(("int32",), len(self.exponents))
        require_range("exponents", self.exponents, -255, 255)

    def describe(self) -> str:
        return f"encode {len(self.exponents)} floats in fixed point"


@dataclass(frozen=True, kw_only=True, eq=False)
class ScaleOp(Op):
    """Writes uint8 `rounding_shift_right((clip(x, low, high) - low) * multiplier, 23)` for each integer feature.

    With a negative multiplier, `high` is subtracted instead of `low`.
    """

    kind = "op.scale"
    output_type: ClassVar[str] = "uint8"

    low: Array  # (features,)
    high: Array
    multiplier: Array

    @property
    def table(self) -> Array:
        """A row (low, high, multiplier) for each feature."""
        return np.column_stack([self.low, self.high, self.multiplier]).astype(np.int64)

    def _multiply(self, x: Array) -> Array:
        clipped: Array = np.clip(x.astype(np.int64), self.low, self.high)
        products: Array = (clipped - np.where(self.multiplier < 0, self.high, self.low)) * self.multiplier
        return products

    def evaluate(self, x: Array, /) -> tuple[Array, ...]:
        return (rounding_shift_right(self._multiply(x), SCALE_SHIFT - ACTIVATION_FRACTION_BITS[self.output_type]),)

    def validate_operands(self, buffers: Buffers) -> None:
        source, target = self.get_operands(buffers)
        source.check_type(INTEGER_TYPES, len(self.low))
        target.check_type((self.output_type,), len(self.low))
        bounds = self.table.T[:2]
        require_range("low and high", bounds, -FIXED_LIMIT, FIXED_LIMIT)
        require_range("high - low", bounds[1] - bounds[0], 0, 2 * FIXED_LIMIT)
        require_range("multiplier", self.multiplier, -INT32_MAX, INT32_MAX)
        require_range("a feature scaled to uint8", rounding_shift_right(self._multiply(bounds), SCALE_SHIFT), 0, 255)

    def describe(self) -> str:
        return f"encode {len(self.low)} features {'as bytes' if self.output_type == 'uint8' else 'in 16 bits'}"


@dataclass(frozen=True, kw_only=True, eq=False)
class Scale16Op(ScaleOp):
    """`op.scale` with a final shift of 15, which writes uint16 with 8 fraction bits."""

    kind = "op.wide_scale"
    output_type = "uint16"


@dataclass(frozen=True, kw_only=True, eq=False)
class ThermometerOp(Op):
    """Writes a thermometer code: bit `feature * level_count + k` is 1 if the integer feature is >= its k-th level.

    A feature's first `inverted_count` bits are instead 1 if it is below their level. A level of INT32_MAX is never
    reached: that input is read as INT32_MAX - 1.
    """

    kind = "op.thermometer"

    levels: Array  # (features, levels): the inverted levels descending, then the others, which are no lower, ascending
    inverted_count: Array | None = field(default=None, metadata={"key": "falling"})  # (features,)

    def evaluate(self, x: Array, /) -> tuple[Array, ...]:
        if x.dtype.itemsize >= 4:
            x = np.minimum(x, INT32_MAX - 1)
        return (compute_thermometer_bits(x, self.levels, self.inverted_count).view(np.uint8),)

    @property
    def rows(self) -> list[tuple[list[int], list[int]]]:
        """Each feature's inverted levels and other levels."""
        counts = np.zeros(len(self.levels), int) if self.inverted_count is None else self.inverted_count
        return [(row[:count], row[count:]) for row, count in zip(self.levels.tolist(), counts, strict=True)]

    def validate_operands(self, buffers: Buffers) -> None:
        source, target = self.get_operands(buffers)
        source.check_type(INTEGER_TYPES, len(self.levels))
        target.check_type(("bit",), self.levels.size)
        require_range("levels", self.levels, INT32_MIN, INT32_MAX)
        if self.inverted_count is not None:
            require_range("inverted_count", self.inverted_count, 0, INT32_MAX)
        is_sorted = [down[::-1] + up == sorted(down + up) for down, up in self.rows]
        require(all(is_sorted), f"levels of feature {np.argmin(is_sorted)} are out of order")

    def describe(self) -> str:
        return f"encode {len(self.levels)} features as {self.levels.size} bits"
