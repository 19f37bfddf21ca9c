"""Activation ops, which convert int32 accumulators to bits or to 8-bit or 16-bit activations."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from hebbit.codegen.arithmetic import rounding_shift_right
from hebbit.codegen.ir import Buffers, Op, require_range
from hebbit.trainer.core.serialization import Array


@dataclass(frozen=True, kw_only=True, eq=False)
class StepOp(Op):
    """Writes a bit for each int32 accumulator: 1 if it is 0 or more. A unit's threshold is its negated bias."""

    kind = "op.step"

    def evaluate(self, x: Array, /) -> tuple[Array, ...]:
        return ((x >= 0).view(np.uint8),)

    def validate_operands(self, buffers: Buffers) -> None:
        check_activation_operands(self, buffers, "bit")

    def describe(self) -> str:
        return "activate step"


@dataclass(frozen=True, kw_only=True, eq=False)
class ReluOp(Op):
    """Writes uint8 `clip(rounding_shift_right(x, shift), 0, 255)` for each int32 accumulator x."""

    kind = "op.relu"
    output_type: ClassVar[str] = "uint8"

    shift: int

    def evaluate(self, x: Array, /) -> tuple[Array, ...]:
        return (np.clip(rounding_shift_right(x, self.shift), 0, np.iinfo(self.output_type).max),)

    def validate_operands(self, buffers: Buffers) -> None:
        check_activation_operands(self, buffers, self.output_type)
        require_range("shift", self.shift, 0, 30)

    def describe(self) -> str:
        return f"activate ReLU, shift {self.shift}{', in 16 bits' * (self.output_type == 'uint16')}"


@dataclass(frozen=True, kw_only=True, eq=False)
class Relu16Op(ReluOp):
    """Writes uint16 `clip(rounding_shift_right(x, shift), 0, 65535)` for each int32 accumulator x."""

    kind = "op.wide_relu"
    output_type = "uint16"


@dataclass(frozen=True, kw_only=True, eq=False)
class SignOp(Op):
    """Writes `on` for each int32 accumulator that is 0 or more, and `off` for the others, as uint8 or int8."""

    kind = "op.sign"

    off: int
    on: int

    def evaluate(self, x: Array, /) -> tuple[Array, ...]:
        return (np.where(x >= 0, self.on, self.off),)

    def validate_operands(self, buffers: Buffers) -> None:
        check_activation_operands(self, buffers, "uint8", "int8")
        minimum, maximum = buffers[self.outputs[0]].range
        require_range("off", self.off, minimum, maximum - 1)
        require_range("on", self.on, self.off + 1, maximum)

    def describe(self) -> str:
        return f"activate sign, to {self.off} and {self.on}"


def check_activation_operands(op: Op, buffers: Buffers, *output_types: str) -> None:
    """Raise InputError unless `op` maps int32 accumulators to as many elements of one of `output_types`."""
    source, target = op.get_operands(buffers)
    source.check_type(("int32",), target.size)
    target.check_type(output_types, source.size)
