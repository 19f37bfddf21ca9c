"""A dense op whose weights are in state, and the op that updates them on the device.

A weight is stored as a uint16 with zero point 32768, and saturates at that type's limits. The overflow bounds assume
those limits, so they hold for any state. The layout is [block of four units][input, then a constant input][unit].
"""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from hebbit.codegen.arithmetic import INT32_MAX
from hebbit.codegen.ir import REFUSED, Buffer, Buffers, Op, require, require_range, require_region, require_shape
from hebbit.trainer.core.serialization import Array

Rule = Literal["perceptron", "widrow-hoff"]
RULES: tuple[Rule, ...] = get_args(Rule)
WEIGHT_ZERO_POINT = 2**15
BLOCK_UNITS = 4
ERROR_SHIFT = 4  # scores are shifted right by this, so that no difference overflows
MAX_ERROR = 2**22  # times a uint8, and with rounding, it stays within 31 bits


def to_blocks(weights: Array) -> Array:
    """Flatten `weights`, of shape (inputs + 1, units), into the state's layout."""
    padded = np.pad(weights, ((0, 0), (0, -weights.shape[1] % BLOCK_UNITS)))
    return padded.reshape(len(weights), -1, BLOCK_UNITS).swapaxes(0, 1).ravel()


def from_blocks(state: Array, inputs: int, units: int) -> Array:
    """Return the signed weights in `state`, of shape (inputs + 1, units)."""
    rows = state.reshape(-1, inputs + 1, BLOCK_UNITS).swapaxes(0, 1).reshape(inputs + 1, -1)
    return np.asarray(rows[:, :units].astype(int) - WEIGHT_ZERO_POINT)


def compute_accumulator_bound(source: Buffer, bias: Array, shift: int) -> int:
    """Return the maximum accumulator magnitude of a `TrainableDenseOp`, over all inputs and states."""
    return (source.size + 1) * source.range[1] * (WEIGHT_ZERO_POINT >> shift) + int(np.abs(bias).max())


def check_layer(source: Buffer, weights: Buffer, units: int, constant: int) -> None:
    """Raise InputError unless `weights` is the state of a layer from `source` and `constant` to `units` units."""
    source.check_type(("bit", "uint8"), source.size)
    weights.check_type(("uint16",), (source.size + 1) * (units + -units % BLOCK_UNITS))
    require_region("state", weights)
    require_range("constant", constant, 1, source.range[1])


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainableDenseOp(Op):
    """Reads bits or uint8 x, and weights in state. Writes int32 `[x, constant] @ (weights >> shift) + bias`.

    A weight is stored as a uint16 with zero point 32768.
    """

    kind = "op.plastic_dense"

    bias: Array  # (units,), constant. The trainable part of a bias is the constant input's weight
    constant: int
    shift: int  # low bits of a weight that only accumulate small updates

    def evaluate(self, x: Array, state: Array, /) -> tuple[Array, ...]:  # type: ignore[override]
        weights = from_blocks(state, x.shape[1], len(self.bias)) >> self.shift
        accumulators = (x.astype(np.float64) @ weights[:-1].astype(np.float64)).astype(np.int64)
        return (accumulators + self.constant * weights[-1] + self.bias,)

    def validate_operands(self, buffers: Buffers) -> None:
        source, weights, accumulators = self.get_operands(buffers)
        check_layer(source, weights, accumulators.size, self.constant)
        accumulators.check_type(("int32",), len(self.bias))
        require_shape("bias", self.bias, accumulators.size)
        require_region("scratch", accumulators)
        require_range("shift", self.shift, 0, 0 if source.type == "bit" else 15)
        bound = compute_accumulator_bound(source, self.bias, self.shift)
        require(bound <= INT32_MAX, f"an accumulator of up to {bound:,} could overflow 32 bits")

    def describe(self) -> str:
        return f"dense to {len(self.bias)} units, 16-bit weights in state"


@dataclass(frozen=True, kw_only=True, eq=False)
class WeightUpdateOp(Op):
    """Updates trainable weights towards a target class: `Δw = error · x / 2**(bit_length(|x|²) + rate)`.

    It reads x, the weights, the predicted class, the scores and the target, and writes the weights, which saturate,
    and the status, which is REFUSED if the target is not a class index. Under the perceptron `rule` the error is
    `margin` for the target and `-margin` for the prediction, if they differ. Under Widrow-Hoff it is how far
    `score >> 4` falls short of lying `margin` beyond the midpoint of the target and the best other class.
    """

    kind = "op.teach"

    rule: Rule
    constant: int
    margin: int  # in units of 2**ERROR_SHIFT scores
    rate: int

    def compute_errors(self, winner: int, scores: Array, target: int) -> Array:
        """Return each unit's desired output minus its actual output, in units of 2**ERROR_SHIFT scores."""
        is_target = np.arange(len(scores)) == target
        if self.rule == "perceptron":
            return np.asarray(self.margin * (is_target.astype(int) - (np.arange(len(scores)) == winner)))
        # Scores have no natural zero, so desired outputs straddle the midpoint of the target and the best other class.
        actual = scores.astype(int) >> ERROR_SHIFT
        midpoint = (actual[target] + actual[~is_target].max()) >> 1
        desired = np.where(
            is_target, np.maximum(actual, midpoint + self.margin), np.minimum(actual, midpoint - self.margin)
        )
        return np.asarray(np.clip(desired - actual, -MAX_ERROR, MAX_ERROR))

    def evaluate(self, x: Array, /, *others: Array) -> tuple[Array, ...]:
        state, winner, scores, target = (values[0] for values in others)
        if not 0 <= target[0] < len(scores):
            return state[None], np.array([[REFUSED]])
        inputs = np.append(x[0].astype(int), self.constant)
        errors = self.compute_errors(int(winner[0]), scores, int(target[0]))
        shift = min(max(int(inputs @ inputs).bit_length() + self.rate, 0), 30)
        deltas = np.sign(errors) * ((np.outer(inputs, np.abs(errors)) + (1 << shift >> 1)) >> shift)
        updated = np.clip(state + to_blocks(deltas), 0, 2 * WEIGHT_ZERO_POINT - 1)
        return updated.astype(np.uint16)[None], np.array([[0]])

    def validate_operands(self, buffers: Buffers) -> None:
        source, weights, winner, scores, target, changed, status = self.get_operands(buffers)
        check_layer(source, weights, scores.size, self.constant)
        for scalar in (winner, target, status):
            scalar.check_type(("int32",), 1)
        scores.check_type(("int32",), max(scores.size, 2))
        require(changed is weights, f"the first output must be {weights.name!r}, got {changed.name!r}")
        require(self.rule in RULES, f"rule must be {' or '.join(RULES)}, got {self.rule!r}")
        require_range("margin", self.margin, 1, MAX_ERROR)
        require_range("rate", self.rate, -30, 30)

    def describe(self) -> str:
        return f"teach by the {self.rule} rule"
