"""The ops that measure squared distances."""

from dataclasses import dataclass

import numpy as np

from hebbit.codegen.ir import Buffers, Op, require, require_range
from hebbit.trainer.core.serialization import Array

PROTOTYPE_OFFSET = 127  # a uint8 prototype is this plus a dense op's weights
MAX_ACCUMULATOR = 2**29  # no prototype's accumulator reaches it


@dataclass(frozen=True, kw_only=True, eq=False)
class DistanceOp(Op):
    """Reads uint8 x, and either uint8 y (`group` is 0) or int32 accumulators s. Writes int32.

    With y it writes `|x - y|²`. With s, which saturates at ±2**29, it writes the maximum of `2 s - |x - 127|²` over
    each `group` consecutive accumulators. If a dense op computed `s = x·w - |w|²/2 - 127 Σw`, that is the negated
    squared distance to the group's nearest prototype `127 + w`, so the products run on the dense kernel.
    """

    kind = "op.distance"

    group: int = 0  # 0 if the second input is uint8

    def evaluate(self, x: Array, /, *others: Array) -> tuple[Array, ...]:
        x, other = x.astype(np.int64), others[0].astype(np.int64)
        if not self.group:
            return (np.square(x - other).sum(axis=1, keepdims=True),)
        best = other.reshape(len(x), other.shape[1] // self.group, self.group).max(axis=2)
        return (
            2 * best.clip(-MAX_ACCUMULATOR, MAX_ACCUMULATOR)
            - np.square(x - PROTOTYPE_OFFSET).sum(axis=1, keepdims=True),
        )

    def validate_operands(self, buffers: Buffers) -> None:
        source, other, target = self.get_operands(buffers)
        require(self.group >= 0, f"group must be >= 0, got {self.group}")
        source.check_type(("uint8",), source.size)
        if self.group:
            other.check_type(("int32",), target.size * self.group)
        else:
            other.check_type(("uint8",), source.size)
        target.check_type(("int32",), target.size if self.group else 1)

    def describe(self) -> str:
        if self.group > 1:
            return f"distance to the nearest of each {self.group} prototypes"
        return "distance to each prototype" if self.group else "distance between two patterns"


@dataclass(frozen=True, kw_only=True, eq=False)
class Distance16Op(Op):
    """Computes `-Σ ((x - p)² >> (2 + shift))` over the features, from uint16 x to each uint16 prototype p.

    It writes, as int32, the maximum of each `group` consecutive prototypes, which belongs to the nearest.
    """

    kind = "op.wide_distance"

    prototypes: Array  # (prototypes, features), of uint16
    shift: int
    group: int = 1

    def evaluate(self, x: Array, /) -> tuple[Array, ...]:
        total = np.zeros((len(x), len(self.prototypes)), np.int64)
        for values, column in zip(x.T.astype(np.int64), self.prototypes.T, strict=True):
            total -= np.square(values[:, None] - column) >> (2 + self.shift)
        return (total.reshape(len(x), len(self.prototypes) // self.group, self.group).max(axis=2),)

    def validate_operands(self, buffers: Buffers) -> None:
        source, target = self.get_operands(buffers)
        require(self.prototypes.dtype == np.uint16, f"prototypes must be uint16, got {self.prototypes.dtype}")
        units, features = self.prototypes.shape
        require_range("shift", self.shift, 0, 29)
        # A squared difference, shifted right by 2, is under 2**30.
        require(features <= 2 << self.shift, f"{features} features at shift {self.shift} could overflow 32 bits")
        source.check_type(("uint16",), features)
        require(self.group >= 1 and units % self.group == 0, f"group must divide {units} prototypes, got {self.group}")
        target.check_type(("int32",), units // self.group)

    def describe(self) -> str:
        if self.group > 1:
            return f"distance to the nearest of each {self.group} prototypes, in 16 bits"
        return f"distance to each of {len(self.prototypes)} prototypes, in 16 bits"
