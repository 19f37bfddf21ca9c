"""The ops that apply an activation function to int32 accumulators through an interpolated table."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from hebbit.codegen.arithmetic import rounding_shift_right
from hebbit.codegen.ir import Buffers, Op, require_range, require_shape
from hebbit.codegen.ops.activate import check_activation_operands
from hebbit.codegen.ops.encode import ACTIVATION_FRACTION_BITS
from hebbit.trainer.core.serialization import Array

TABLE_ONE = 256  # 1.0 in a table entry, and the number of interpolation steps between two entries
MAX_TABLE_ENTRIES = 1025
MAX_TABLE_SHIFT = 22
TABLE_BOUND = 2**30  # exclusive, on the magnitude of a table's first accumulator and on its span


@dataclass(frozen=True, kw_only=True, eq=False)
class LookupOp(Op):
    """Maps int32 accumulators to uint8. `table[k]` is the output, with 8 fraction bits, at `low + (k << shift)`.

    An accumulator outside the table saturates. Its position between two entries is rounded down to 8 fraction bits,
    and the linearly interpolated value is rounded to nearest.
    """

    kind = "op.lookup"
    output_type: ClassVar[str] = "uint8"

    low: int
    shift: int
    table: Array  # (entries,)

    @property
    def span(self) -> int:
        """The difference between the accumulators of the last and first entries."""
        return (len(self.table) - 1) << self.shift

    @property
    def padded(self) -> Array:
        """The table with its last entry repeated, so that interpolation can always read the next entry."""
        return np.append(self.table, self.table[-1]).astype(np.uint16)

    def evaluate(self, x: Array, /) -> tuple[Array, ...]:
        positions = (np.clip(x.astype(np.int64) - self.low, 0, self.span) * TABLE_ONE) >> self.shift
        index, fraction = np.divmod(positions, TABLE_ONE)
        interpolated = self.padded[index] * (TABLE_ONE - fraction) + self.padded[index + 1] * fraction
        return (rounding_shift_right(interpolated, 16 - ACTIVATION_FRACTION_BITS[self.output_type]),)

    def validate_operands(self, buffers: Buffers) -> None:
        check_activation_operands(self, buffers, self.output_type)
        require_range("shift", self.shift, 0, MAX_TABLE_SHIFT)
        require_shape("table", self.table, self.table.size)
        require_range("the number of table entries", len(self.table), 1, MAX_TABLE_ENTRIES)
        require_range("table entries", self.table, 0, 255 * TABLE_ONE)
        require_range("low and the table's span", (self.low, self.span), 1 - TABLE_BOUND, TABLE_BOUND - 1)

    def describe(self) -> str:
        return f"activate by a table of {self.table.size} entries{', in 16 bits' * (self.output_type == 'uint16')}"


@dataclass(frozen=True, kw_only=True, eq=False)
class Lookup16Op(LookupOp):
    """`op.lookup` with a uint16 output, which keeps the table's 8 fraction bits."""

    kind = "op.wide_lookup"
    output_type = "uint16"
