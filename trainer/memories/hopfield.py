"""The Hopfield memory: it stores two-valued patterns and recalls them from noisy or partial cues."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.network import Network, Signature, build_network
from hebbit.trainer.core.progress import Progress
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.estimator import Estimator
from hebbit.trainer.layers.evidence import calibrate_min_evidence
from hebbit.trainer.layers.memory import (
    DenseMemoryLayer,
    MemoryLayer,
    OverlapMemoryLayer,
    RecallConfig,
    WeightMemoryLayer,
    compute_overlap_weights,
)
from hebbit.trainer.memories.patterns import check_size, find_binary_values, make_signature
from hebbit.trainer.memories.rules import fit_robust, fit_storkey

Rule = Literal["dense", "hebb", "storkey", "projection", "robust"]
RULES: tuple[Rule, ...] = get_args(Rule)
MAX_SWEEPS = 32
UNITS_PER_OVERLAP = 5  # with fewer units to a pattern, projection runs faster from weights than from overlaps


@dataclass(kw_only=True, eq=False, repr=False)
class Hopfield(Estimator):
    """A memory of the patterns given to `fit`, which hold two values that fit a byte, such as 0 and 1.

    rule: "dense", "hebb", "storkey", "projection" or "robust". None is "dense" here, or "projection" with
        `weight_bits`, and leaves `hebbit.host.checks.memory.fit_memory` free to choose.
    weight_bits: 4 or 8 to keep a weight for each pair of units. None recalls from the patterns where that is cheaper.
    seed: decides the order in which units are visited.
    """

    needs_labels = False

    rule: Rule | None = None
    weight_bits: int | None = None

    def fit_network(self, x: Array, y: ArrayLike | None, signature: Signature, progress: Progress) -> Network:
        self.check_choice("rule", (None, *RULES))
        self.check_choice("weight_bits", (None, 4, 8))
        if self.rule == "dense" and self.weight_bits:
            raise InputError("the dense rule keeps no weights, only its patterns: leave out weight_bits")
        check_size(x)
        off, on = find_binary_values(x)
        first, stride = choose_update_order(x.shape[1], self.seed)
        min_evidence = calibrate_min_evidence(x.shape[1])
        recall = RecallConfig(
            off=off, on=on, first=first, stride=stride, max_sweeps=MAX_SWEEPS, min_evidence=min_evidence
        )
        memory = self.store(recall.to_spins(x), recall)
        progress(1, 1)
        return build_network(make_signature(self, signature, off, on), memory)

    def store(self, patterns: Array, recall: RecallConfig) -> MemoryLayer:
        """Return the memory of `patterns` Ξ. Hebb: W = ΞᵀΞ. Projection: W = Ξᵀ(ΞΞᵀ)⁺Ξ. The diagonal is cleared."""
        count, units = patterns.shape
        bits, mixing = self.weight_bits or 8, None
        if self.rule in (None, "dense") and self.weight_bits is None:
            return DenseMemoryLayer(recall=recall, patterns=patterns)
        if self.rule == "storkey":
            weights = fit_storkey(patterns)
            weights /= np.abs(weights).max() or 1  # they grow with every pattern, and recall ignores the scale
            return WeightMemoryLayer(recall=recall, patterns=patterns, weights=weights.astype(np.float32), bits=bits)
        if self.rule == "robust":
            weights, bias, weight_scale = fit_robust(patterns, bits)
            return WeightMemoryLayer(
                recall=recall, patterns=patterns, weights=weights, bits=bits, bias=bias, weight_scale=weight_scale
            )
        if self.rule != "hebb":
            mixing = np.linalg.pinv(patterns @ patterns.T.astype(np.float64), rtol=1e-10, hermitian=True)
        if self.weight_bits is None and (mixing is None or count * UNITS_PER_OVERLAP <= units):
            return OverlapMemoryLayer(recall=recall, patterns=patterns, mixing=mixing)
        weights = compute_overlap_weights(patterns, mixing).astype(np.float32)
        return WeightMemoryLayer(recall=recall, patterns=patterns, weights=weights, bits=bits)

    def predict(self, cues: ArrayLike) -> Array:
        """Return the state to which each cue converges, in the cues' shape. Any third value means "unknown"."""
        return self.network_.run(cues).reshape(np.shape(cues))


def choose_update_order(units: int, seed: int) -> tuple[int, int]:
    """Return a random first unit, and a stride that visits every unit once in a sweep."""
    rng = np.random.default_rng(seed)
    strides = np.flatnonzero(np.gcd(np.arange(units), units) == 1)
    return int(rng.integers(units)), int(rng.choice(strides))
