"""The float layers of associative memories, and the relaxation that defines recall."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hebbit.trainer.core.network import Layer
from hebbit.trainer.core.serialization import Array, Record

DENSE_BASE = 2**15  # of a dense memory's exponential: more than the patterns in any memory


class RecallResult(NamedTuple):
    """The final state of recall for each cue."""

    state: Array  # (cues, units), in the cues' own units
    converged: Array  # (cues,): a complete sweep changed nothing
    sweeps: Array  # (cues,): how many sweeps changed something
    energy: Array  # (cues,)


@dataclass(frozen=True, kw_only=True, eq=False)
class RecallConfig(Record):
    """How a memory reads a cue and visits its units. The float and the integer memory share it."""

    kind = "recall"

    off: int  # the raw value of spin -1
    on: int  # the raw value of spin +1; any other value is unknown, spin 0
    first: int  # every sweep visits unit (first + k * stride) mod units, for k = 0, 1, ...
    stride: int
    max_sweeps: int
    min_evidence: int = 0  # see `evidence.calibrate_min_evidence`. With 0 there is no radius and no distance
    split: int = 0  # units in the first side of a pair. An exact copy of one side needs no evidence

    def to_spins(self, cues: Array) -> Array:
        """Convert raw `cues` to int8 spins: -1 for off, +1 for on and 0 for unknown."""
        return (cues == self.on).astype(np.int8) - (cues == self.off)

    def get_update_order(self, units: int) -> Array:
        """Return the unit indices in the order in which a sweep visits them."""
        return (self.first + self.stride * np.arange(units)) % units

    def make_result(self, cues: Array, spins: Array, sweeps: Array, energy: Array) -> RecallResult:
        """Return the result in raw units. A unit whose spin is still 0 keeps the cue's value."""
        state = np.where(spins == 0, cues, np.where(spins > 0, self.on, self.off)).astype(cues.dtype)
        return RecallResult(state, sweeps < self.max_sweeps, sweeps, energy)

    def run_recall(self, cues: Array, weights: Array, bias: Array | None = None) -> RecallResult:
        """Flip one unit at a time to the sign of its field, until a sweep changes nothing.

        `cues` has the shape (cues, units). A unit with zero field keeps its state, even an unknown one. Integer weights
        give exact results.
        """
        bias = np.zeros(len(weights)) if bias is None else bias
        spins = self.to_spins(cues).astype(np.float64)
        fields = spins @ weights + bias
        sweeps = np.zeros(len(cues), np.int32)
        for _ in range(self.max_sweeps):
            changed = np.zeros(len(cues), bool)
            for unit in self.get_update_order(len(weights)):
                signs = np.sign(fields[:, unit])
                flipped = np.flatnonzero((signs != 0) & (signs != spins[:, unit]))
                fields[flipped] += np.outer(signs[flipped] - spins[flipped, unit], weights[unit])
                spins[flipped, unit] = signs[flipped]
                changed[flipped] = True
            sweeps += changed
            if not changed.any():
                break
        return self.make_result(cues, spins, sweeps, -(spins * (fields + bias)).sum(axis=1) / 2)

    def run_dense_recall(self, cues: Array, patterns: Array) -> RecallResult:
        """Recall under the energy -Σ DENSE_BASE ** overlap, of which only the leading term counts.

        A unit's field is then the vote of the `patterns` that overlap most with the other units. `patterns` may be
        empty.
        """
        spins, stored = self.to_spins(cues), patterns.astype(np.float32)
        sweeps = np.zeros(len(cues), np.int32)
        active_indices = np.arange(len(cues) if len(patterns) else 0)
        for _ in range(self.max_sweeps):
            if not len(active_indices):
                break
            before = spins[active_indices]
            after, overlaps = before.copy(), before @ stored.T
            # A pattern that leads by two bits wins every vote of the sweep, since no flip towards it cuts its lead.
            has_leader = (overlaps >= overlaps.max(axis=1, keepdims=True) - 2).sum(axis=1) == 1
            after[has_leader] = patterns[overlaps[has_leader].argmax(axis=1)]
            if not has_leader.all():
                after[~has_leader] = self.run_dense_sweep(before[~has_leader], overlaps[~has_leader], stored)
            spins[active_indices] = after
            active_indices = active_indices[(after != before).any(axis=1)]
            sweeps[active_indices] += 1
        return self.make_result(cues, spins, sweeps, compute_dense_energy(spins @ stored.T))

    def run_dense_sweep(self, spins: Array, overlaps: Array, patterns: Array) -> Array:
        """Update `spins` in place by one sweep of a dense memory, and return them."""
        for unit in self.get_update_order(spins.shape[1]):
            others = overlaps - np.outer(spins[:, unit], patterns[:, unit])
            votes = (others == others.max(axis=1, keepdims=True)) @ patterns[:, unit]
            spins[:, unit] = np.where(votes == 0, spins[:, unit], np.sign(votes))
            overlaps = others + np.outer(spins[:, unit], patterns[:, unit])
        return spins


def compute_dense_energy(overlaps: Array) -> Array:
    """Return the leading term of -Σ DENSE_BASE ** overlap as an order-preserving integer: exponent, then count."""
    if not overlaps.shape[1]:
        return np.zeros(len(overlaps), np.int64)
    max_overlaps = overlaps.max(axis=1).astype(np.int64)
    return -DENSE_BASE * max_overlaps - (overlaps == max_overlaps[:, None]).sum(axis=1)


def compute_overlap_weights(patterns: Array, mixing: Array | None) -> Array:
    """Return patterns.T @ mixing @ patterns, with a zero diagonal. Without `mixing` this is Hebb's rule."""
    spins = patterns.astype(np.float64)
    weights: Array = spins.T @ (spins if mixing is None else mixing @ spins)
    np.fill_diagonal(weights, 0)
    # Rounding noise must neither break the symmetry nor make a zero weight nonzero.
    rounded: Array = np.round((weights + weights.T) / 2, 12)
    return rounded


@dataclass(frozen=True, kw_only=True, eq=False)
class MemoryLayer(Layer):
    """Maps a cue to the state to which recall converges, both in raw units."""

    recall: RecallConfig
    patterns: Array  # (patterns, units) of -1 and +1


@dataclass(frozen=True, kw_only=True, eq=False)
class OverlapMemoryLayer(MemoryLayer):
    """A memory that the board runs from the state's overlaps with the stored patterns."""

    kind = "layer.overlap_memory"

    mixing: Array | None = None  # (patterns, patterns), symmetric

    @cached_property
    def weights(self) -> Array:
        return compute_overlap_weights(self.patterns, self.mixing)

    def apply(self, x: Array, /) -> Array:
        return self.recall.run_recall(x, self.weights).state


@dataclass(frozen=True, kw_only=True, eq=False)
class WeightMemoryLayer(MemoryLayer):
    """A memory that the board runs from a weight for each pair of units."""

    kind = "layer.weight_memory"

    weights: Array  # (units, units), symmetric with a zero diagonal
    bits: int  # the width of a weight on the board
    bias: Array | None = None  # (units,)
    weight_scale: float | None = field(default=None, metadata={"key": "step"})  # after quantization-aware training

    def apply(self, x: Array, /) -> Array:
        return self.recall.run_recall(x, self.weights, self.bias).state


@dataclass(frozen=True, kw_only=True, eq=False)
class DenseMemoryLayer(MemoryLayer):
    """A memory with an exponential energy, which needs nothing but its patterns."""

    kind = "layer.dense_memory"

    def apply(self, x: Array, /) -> Array:
        return self.recall.run_dense_recall(x, self.patterns).state
