"""The op that selects the predicted class."""

from dataclasses import dataclass

from hebbit.codegen.ir import Buffers, Op
from hebbit.trainer.core.serialization import Array


@dataclass(frozen=True, kw_only=True, eq=False)
class ArgMaxOp(Op):
    """Writes the index of the maximum int32 accumulator (the lowest on a tie), then a copy of them as the scores."""

    kind = "op.decide"

    def evaluate(self, x: Array, /) -> tuple[Array, ...]:
        return x.argmax(axis=1, keepdims=True), x

    def validate_operands(self, buffers: Buffers) -> None:
        source, winner, scores = self.get_operands(buffers)
        source.check_type(("int32",), scores.size)
        winner.check_type(("int32",), 1)
        scores.check_type(("int32",), source.size)

    def describe(self) -> str:
        return "decide"
