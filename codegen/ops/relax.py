"""The relax ops: asynchronous recall until the state is stable, from stored patterns or from weights."""

from dataclasses import dataclass
from functools import cached_property
from math import gcd

import numpy as np

from hebbit.codegen.arithmetic import INT16_MAX, pad_rows
from hebbit.codegen.ir import Buffers, Op, require, require_range, require_shape
from hebbit.trainer.core.quantization import WEIGHT_QMAX
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.layers.evidence import compute_evidence, correct_min_evidence
from hebbit.trainer.layers.memory import RecallConfig, RecallResult, compute_overlap_weights

MAX_RADIUS_UNITS = 8000  # keeps the evidence, at most 8 a unit, within 16 bits


@dataclass(frozen=True, kw_only=True, eq=False)
class RelaxOp(Op):
    """The base class of the relax ops, which differ in how they compute a unit's field.

    Each reads a cue and writes the final state, the index of the stored pattern that equals it (or -1), whether it
    converged, the sweep count and the energy. With `recall.min_evidence` it also writes the cue's distance, and the
    index is -1 beyond the recall radius.
    """

    recall: RecallConfig
    patterns: Array  # (patterns, units) of -1 and +1

    def run_recall(self, cues: Array) -> RecallResult:
        """Update `cues`, of shape (cue_count, units), until they converge or reach the sweep limit."""
        raise NotImplementedError

    def evaluate(self, x: Array, /) -> tuple[Array, ...]:
        state, *progress = self.run_recall(x)
        is_equal = self.recall.to_spins(state) @ self.patterns.T.astype(np.float32) == x.shape[1]
        match = np.where(is_equal.any(axis=1), is_equal.argmax(axis=1), -1)
        if self.recall.min_evidence:
            match, distance = self.apply_radius(x, match)
            progress.append(distance)
        return state, *(column.astype(np.int32)[:, None] for column in (match, *progress))

    def apply_radius(self, cues: Array, match: Array) -> tuple[Array, Array]:
        """Return `match` with -1 beyond the radius, and the distance from that pattern, or else from the nearest."""
        spins, unit_count = self.recall.to_spins(cues), cues.shape[1]
        is_known, is_cue_on, is_pattern_on = spins != 0, spins > 0, self.patterns[match] > 0
        known, cue_on, pattern_on, both_on = (
            mask.sum(axis=1) for mask in (is_known, is_cue_on, is_pattern_on & is_known, is_pattern_on & is_cue_on)
        )
        nearest = (known - (spins @ self.patterns.T.astype(np.float32)).max(axis=1)) // 2
        distance = np.where(match < 0, nearest, cue_on + pattern_on - 2 * both_on)
        is_complete = (known > 0) & np.isin(known, (unit_count, self.recall.split, unit_count - self.recall.split))
        min_evidence = correct_min_evidence(self.recall.min_evidence, len(self.patterns))
        is_significant = compute_evidence(known, cue_on, pattern_on, both_on, unit_count) >= min_evidence
        return np.where(is_significant | (is_complete & (distance == 0)), match, -1), distance

    def validate_operands(self, buffers: Buffers) -> None:
        cue, recall = buffers[self.inputs[0]], self.recall
        units = cue.size
        cue.check_type(("uint8", "int8"), units)
        actual = [(buffers[name].type, buffers[name].size) for name in self.outputs]
        expected = [(cue.type, units), *[("int32", 1)] * (5 if recall.min_evidence else 4)]
        require(actual == expected, f"outputs must have the types and sizes {expected}, got {actual}")
        require_range("min_evidence", recall.min_evidence, 0, INT16_MAX)
        require_range("split, first and stride", (recall.split, recall.first, recall.stride), 0, units - 1)
        require(
            not recall.min_evidence or units <= MAX_RADIUS_UNITS,
            f"a radius needs at most {MAX_RADIUS_UNITS} units, got {units}",
        )
        require_range("off", recall.off, cue.range[0], cue.range[1] - 1)
        require_range("on", recall.on, recall.off + 1, cue.range[1])
        require(gcd(recall.stride, units) == 1, f"stride must be coprime with {units} units, got {recall.stride}")
        require_range("max_sweeps", recall.max_sweeps, 1, INT16_MAX)
        require_shape("patterns", self.patterns, len(self.patterns), units)
        require_range("the pattern count", len(self.patterns), 1, INT16_MAX)
        require(np.isin(self.patterns, (-1, 1)).all(), "patterns must hold only -1 and +1")
        self.check_tables()

    def check_tables(self) -> None:
        """Raise InputError if the variant's own tables are invalid or could overflow."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True, eq=False)
class RelaxDenseOp(RelaxOp):
    """Recalls from a dense associative memory.

    Each unit takes the majority value of the stored patterns that have the maximum overlap with the other units.
    The op reads a cue, and writes the final state, the index of the stored pattern that equals it (or -1), whether
    it converged, the sweep count and the energy. With `recall.min_evidence` it also writes the cue's distance, and
    the index is -1 beyond the recall radius.
    """

    kind = "op.relax_dense"

    def run_recall(self, cues: Array) -> RecallResult:
        return self.recall.run_dense_recall(cues, self.patterns)

    def check_tables(self) -> None:
        """The limits on units and patterns already keep distances within 14 bits and the energy within 30."""

    def describe(self) -> str:
        return f"relax {self.patterns.shape[-1]} units, dense, {len(self.patterns)} patterns"


@dataclass(frozen=True, kw_only=True, eq=False)
class RelaxPairwiseOp(RelaxOp):
    """The base class of the variants whose energy is a sum over pairs of units."""

    @property
    def couplings(self) -> Array:
        """The integer weight between each pair of units, as float64 for fast, exact products."""
        raise NotImplementedError

    @property
    def offsets(self) -> Array:
        """Each unit's bias."""
        return np.zeros(self.patterns.shape[1])

    def run_recall(self, cues: Array) -> RecallResult:
        return self.recall.run_recall(cues, self.couplings, self.offsets)

    def validate_operands(self, buffers: Buffers) -> None:
        super().validate_operands(buffers)
        doubled_energy_bound = np.abs(self.couplings).sum() + 2 * np.abs(self.offsets).sum()
        require(doubled_energy_bound < 2**31, "the energy could overflow 32 bits: store fewer patterns")


@dataclass(frozen=True, kw_only=True, eq=False)
class RelaxOverlapsOp(RelaxPairwiseOp):
    """Recalls from a Hopfield network whose weights are `patterns.T @ mixing @ patterns` with a zero diagonal.

    The board works from pattern overlaps and never forms the weights. The operands are those of `op.relax_dense`.
    """

    kind = "op.relax_overlaps"

    mixing: Array | None = None  # (patterns, patterns), symmetric. None is the identity: Hebb's rule

    @cached_property
    def couplings(self) -> Array:
        return compute_overlap_weights(self.patterns, self.mixing)

    def check_tables(self) -> None:
        if self.mixing is not None:
            require(is_symmetric(self.mixing, len(self.patterns)), "mixing must be a symmetric integer matrix")
        require(compute_overlap_usage(self.patterns, self.mixing) <= 1, "the overlaps could overflow: use fewer units")

    def describe(self) -> str:
        return f"relax {self.patterns.shape[-1]} units, from overlaps with {len(self.patterns)} patterns"


@dataclass(frozen=True, kw_only=True, eq=False)
class RelaxWeightsOp(RelaxPairwiseOp):
    """Recalls from a Hopfield network with symmetric 4-bit or 8-bit `weights` and an optional `bias`.

    The board computes every field once, then adds a weight row for each unit that flips. The operands are those of
    `op.relax_dense`.
    """

    kind = "op.relax_weights"

    weights: Array  # (units, units), symmetric with a zero diagonal
    bits: int
    bias: Array | None = None  # (units,)

    @property
    def offsets(self) -> Array:
        return super().offsets if self.bias is None else self.bias.astype(np.float64)

    @cached_property
    def couplings(self) -> Array:
        return self.weights.astype(np.float64)

    def check_tables(self) -> None:
        require(self.bits in (4, 8), f"bits must be 4 or 8, got {self.bits}")
        require(is_symmetric(self.weights, self.patterns.shape[1]), "weights must be a symmetric integer matrix")
        require(not self.weights.diagonal().any(), "weights must have a zero diagonal")
        require_range("weights", self.weights, -WEIGHT_QMAX[self.bits], WEIGHT_QMAX[self.bits])
        if self.bias is not None:
            require(self.bias.dtype.kind == "i", f"bias must have a signed integer type, got {self.bias.dtype}")
            require_shape("bias", self.bias, len(self.weights))
        require(
            compute_field_usage(np.column_stack([self.couplings, self.offsets])) <= 1, "a field could overflow 16 bits"
        )

    def describe(self) -> str:
        return f"relax {self.patterns.shape[-1]} units, {self.bits}-bit weights, {len(self.patterns)} patterns"


def is_symmetric(table: Array, size: int) -> bool:
    """Return whether `table` is a symmetric signed-integer matrix of shape (size, size)."""
    return table.dtype.kind == "i" and table.shape == (size, size) and bool((table == table.T).all())


def compute_strength_increments(patterns: Array, mixing: Array | None) -> Array:
    """Return what each unit adds to each pattern's strength when it is on, shape (patterns, units)."""
    spins = patterns.astype(np.float64)
    return spins if mixing is None else mixing @ spins


def compute_overlap_usage(patterns: Array, mixing: Array | None) -> float:
    """Return the maximum ratio of any value in `RelaxOverlapsOp` to its type's limit. Above 1 it could overflow."""
    increments = compute_strength_increments(patterns, mixing)
    groups = pad_rows(increments.T, 4).reshape(patterns.shape[1], -1, 4)
    subsets = np.arange(16)[:, None] >> np.arange(4) & 1
    # A sum of strengths is maximal when every spin agrees in sign with its unit's term in that sum.
    sums = max(np.abs(groups @ subset).sum(axis=0).max() for subset in subsets)
    diagonal = np.abs((increments * patterns).sum(axis=0)).max()
    # Under Hebb's rule a group may hold one pattern and three unused lanes, which each drift by up to 2 a unit.
    other_bound = 7 * patterns.shape[1] if mixing is None else np.abs(mixing.astype(np.float64)).max()
    bound = max(sums, diagonal, other_bound)
    return float(max(np.abs(increments).max() / WEIGHT_QMAX[8], bound / INT16_MAX))


def compute_field_usage(weights: Array) -> float:
    """Return the maximum ratio of any field to INT16_MAX. A row of `weights` may end with its unit's bias."""
    return float(np.abs(weights).sum(axis=1).max() / INT16_MAX)
