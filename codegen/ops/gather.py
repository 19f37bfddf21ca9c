"""The op that concatenates and selects uint16 values. On a state buffer it is a delay line."""

from dataclasses import dataclass, field

import numpy as np

from hebbit.codegen.arithmetic import UINT16_MAX
from hebbit.codegen.ir import Buffers, Op, require, require_range, require_shape
from hebbit.trainer.core.serialization import Array


@dataclass(frozen=True, kw_only=True, eq=False)
class GatherOp(Op):
    """Writes uint16 `concatenate(first, second)[indices]`.

    The output may be the second input. Its elements may then keep their index or move to a higher one.
    """

    kind = "op.gather"

    indices: Array = field(metadata={"key": "picks"})

    def evaluate(self, x: Array, /, *others: Array) -> tuple[Array, ...]:
        rows = max(len(x), len(others[0]))  # state that inference does not write has one row for all samples
        joined = np.hstack([part if len(part) == rows else part.repeat(rows, axis=0) for part in (x, *others)])
        return (joined[:, self.indices],)

    def validate_operands(self, buffers: Buffers) -> None:
        first, second, target = self.get_operands(buffers)
        for source in (first, second):
            source.check_type(("uint16",), source.size)
            require(source.area != "input", "the raw input must be encoded first")
        require_shape("indices", self.indices, self.indices.size)
        target.check_type(("uint16",), len(self.indices))
        require_range("indices", self.indices, 0, min(first.size + second.size - 1, UINT16_MAX))
        require(target is not first, f"the output {target.name!r} must not be the first input")
        is_safe = self.indices.astype(np.int64) - first.size <= np.arange(target.size)
        require(
            target is not second or is_safe.all(),
            f"in-place gather on {target.name!r} requires indices[i] - {first.size} <= i, "
            f"but indices[{is_safe.argmin()}] is {self.indices[is_safe.argmin()]}",
        )

    def describe(self) -> str:
        return f"{'delay line of' if self.outputs[0] in self.inputs else 'gather'} {len(self.indices)}"
