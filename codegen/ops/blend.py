"""The op that computes a normalized weighted average."""

from dataclasses import dataclass

import numpy as np

from hebbit.codegen.arithmetic import round_half_up, rounding_shift_right
from hebbit.codegen.ir import Buffers, Op, require, require_range
from hebbit.trainer.core.serialization import Array

BLEND_FRACTION_BITS = 15
_TOTAL_WEIGHT = 1 << BLEND_FRACTION_BITS
HALVING_DISTANCE = 256  # the distance over which a weight halves
EXP2_TABLE = round_half_up(_TOTAL_WEIGHT * np.exp2(-np.arange(HALVING_DISTANCE) / HALVING_DISTANCE))
MAX_RULES = 256


@dataclass(frozen=True, kw_only=True, eq=False)
class WeightedAverageOp(Op):
    """Reads a uint16 distance and a row of uint16 values for each rule. Writes the weighted mean of the rows.

    A rule whose distance exceeds the minimum by `gap` has the weight `EXP2_TABLE[gap % 256] >> (gap // 256)`, where
    `EXP2_TABLE[k]` is 2**(15 - k / 256), rounded. Its normalized weight is `weight * (2**30 // total) >> 15`, and
    the remainder of 2**15 goes to the nearest rule. The weighted sum is shifted right by 15 with rounding.
    """

    kind = "op.blend"

    def evaluate(self, x: Array, /, *others: Array) -> tuple[Array, ...]:
        halvings, remainder = np.divmod(x.astype(np.int64) - x.min(axis=1, keepdims=True), HALVING_DISTANCE)
        weights = EXP2_TABLE[remainder] >> np.minimum(halvings, BLEND_FRACTION_BITS + 1)
        normalized = weights * (_TOTAL_WEIGHT**2 // weights.sum(axis=1, keepdims=True)) >> BLEND_FRACTION_BITS
        normalized[np.arange(len(x)), x.argmin(axis=1)] += _TOTAL_WEIGHT - normalized.sum(axis=1)
        rows = others[0].astype(np.int64).reshape(*x.shape, others[0].shape[1] // x.shape[1])
        return (rounding_shift_right(np.einsum("pr,prv->pv", normalized, rows), BLEND_FRACTION_BITS),)

    def validate_operands(self, buffers: Buffers) -> None:
        distances, values, target = self.get_operands(buffers)
        require_range("the rule count", distances.size, 1, MAX_RULES)
        require("input" not in (distances.area, values.area), "the raw input must be encoded first")
        require(target not in (distances, values), f"the output {target.name!r} must not be one of the inputs")
        distances.check_type(("uint16",), distances.size)
        values.check_type(("uint16",), distances.size * target.size)
        target.check_type(("uint16",), target.size)

    def describe(self) -> str:
        return "blend the rules"
