"""The op that replaces a predicted class with "unknown" when the input is far from every prototype."""

from dataclasses import dataclass

import numpy as np

from hebbit.codegen.arithmetic import INT16_MAX
from hebbit.codegen.ir import Buffers, Op, require, require_range
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.layers.distance import UNKNOWN, compute_nearest_distances


@dataclass(frozen=True, kw_only=True, eq=False)
class RejectionOp(Op):
    """Reads uint8 features and a class. Writes the class if a prototype is within squared distance `limit`, else -1.

    A prototype of any class counts. The board tests the predicted class's first, so it usually needs no others.
    """

    kind = "op.reject"

    prototypes: Array  # (classes, prototypes, features) of uint8
    limit: int

    def evaluate(self, x: Array, /, *guess: Array) -> tuple[Array, ...]:
        is_near = compute_nearest_distances(x, self.prototypes.reshape(-1, x.shape[1])) <= self.limit
        return (np.where(is_near[:, None], guess[0], UNKNOWN),)

    def validate_operands(self, buffers: Buffers) -> None:
        source, guess, winner = self.get_operands(buffers)
        class_count, prototypes_per_class, features = self.prototypes.shape
        source.check_type(("uint8",), features)
        guess.check_type(("int32",), 1)
        winner.check_type(("int32",), 1)
        require(self.prototypes.dtype == np.uint8, f"prototypes must be uint8, got {self.prototypes.dtype}")
        require_range("the prototype count", class_count * prototypes_per_class, 1, INT16_MAX)
        require_range("limit", self.limit, 0, 2**30 - 1)

    def describe(self) -> str:
        return f"reject if far from {self.prototypes[..., 0].size} prototypes"
