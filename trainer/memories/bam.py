"""The bidirectional associative memory: it stores pairs of patterns, and recalls either side from the other."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.network import Network, Signature, build_network
from hebbit.trainer.core.progress import Progress
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.core.signatures import PairSignature
from hebbit.trainer.estimator import Estimator
from hebbit.trainer.layers.evidence import calibrate_min_evidence
from hebbit.trainer.layers.memory import RecallConfig, WeightMemoryLayer, compute_overlap_weights
from hebbit.trainer.memories.hopfield import MAX_SWEEPS
from hebbit.trainer.memories.patterns import check_size, find_binary_values, select_byte_type, validate_partners


@dataclass(kw_only=True, eq=False, repr=False)
class BAM(Estimator):
    """Kosko's memory of the pairs (x, y) given to `fit`, whose sides hold the same two values. W = XᵀY.

    It is a Hopfield memory of each x followed by its y, with no weights within a side.
    """

    needs_labels = False

    weight_bits: int = 8  # 4 or 8

    def fit_network(self, x: Array, y: ArrayLike | None, signature: Signature, progress: Progress) -> Network:
        self.check_choice("weight_bits", (4, 8))
        if y is None:
            raise InputError("a bam stores pairs of patterns: give an .npz with the arrays x and y")
        pairs, split = np.hstack([x, validate_partners(y, len(x))]), x.shape[1]
        check_size(pairs)
        off, on = find_binary_values(pairs)
        # Visiting in order updates all of x and then all of y. An unknown side gives no field, so the other leads.
        min_evidence = calibrate_min_evidence(pairs.shape[1])
        recall = RecallConfig(
            off=off, on=on, first=0, stride=1, max_sweeps=MAX_SWEEPS, min_evidence=min_evidence, split=split
        )
        spins = recall.to_spins(pairs)
        weights = compute_overlap_weights(spins, None).astype(np.float32)
        weights[:split, :split] = weights[split:, split:] = 0
        weight_scale = max(1.0, float(np.abs(weights).max()) / (2 ** (self.weight_bits - 1) - 1))
        memory = WeightMemoryLayer(
            recall=recall, patterns=spins, weights=weights, bits=self.weight_bits, weight_scale=weight_scale
        )
        progress(1, 1)
        pair_signature = PairSignature(
            input_type=select_byte_type(self, off),
            input_shape=pairs.shape[1:],
            values=(off, on),
            x_inputs=split,
            x_shape=signature.input_shape,
            unknown=min({0, 1, 2} - {off, on}),
        )
        return build_network(pair_signature, memory)

    def predict(self, x: ArrayLike | None = None, *, y: ArrayLike | None = None) -> tuple[Array, Array]:
        """Return both sides, with a row for each cue, given either side."""
        pair_signature = self.network_.signature
        assert isinstance(pair_signature, PairSignature)
        state = self.network_.run(pair_signature.join(*(None if side is None else np.asarray(side) for side in (x, y))))
        return state[:, : pair_signature.x_inputs], state[:, pair_signature.x_inputs :]
