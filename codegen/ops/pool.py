"""The op that downsamples an image by average pooling."""

from dataclasses import dataclass

from hebbit.codegen.arithmetic import rounding_shift_right
from hebbit.codegen.ir import Buffers, Op, require_range
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.layers.encoding import sum_blocks

POOL_SHIFT = 22
MAX_POOL_SIZE = 8  # up to here, multiplying by the reciprocal rounds exactly as dividing would


@dataclass(frozen=True, kw_only=True, eq=False)
class PoolOp(Op):
    """Writes the rounded mean of each `size` by `size` block of a uint8 image. Partial blocks are dropped."""

    kind = "op.pool"

    height: int
    width: int
    size: int

    @property
    def reciprocal(self) -> int:
        return -(-(1 << POOL_SHIFT) // (self.size * self.size))

    @property
    def output_size(self) -> int:
        return (self.height // self.size) * (self.width // self.size)

    def evaluate(self, x: Array, /) -> tuple[Array, ...]:
        sums = sum_blocks(x, self.height, self.width, self.size).astype("int64")
        return (rounding_shift_right(sums * self.reciprocal, POOL_SHIFT),)

    def validate_operands(self, buffers: Buffers) -> None:
        require_range("size", self.size, 1, MAX_POOL_SIZE)
        source, target = self.get_operands(buffers)
        source.check_type(("uint8",), self.height * self.width)
        target.check_type(("uint8",), self.output_size)

    def describe(self) -> str:
        return f"pool {self.height}x{self.width} to {self.height // self.size}x{self.width // self.size}"
