"""Widrow's madaline: adalines under a fixed AND, OR or majority unit, trained by minimum disturbance.

When the vote is wrong, only as many adalines learn as it takes to correct it, and those nearest to flipping:
Δw = η (d - y) x / |x|², where y is the linear sum and d is +1 or -1.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from hebbit.trainer.core.errors import InputError, format_option
from hebbit.trainer.core.network import Layer
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.estimator import is_integer_in_range
from hebbit.trainer.layers.dense import ActivationLayer, make_integer_dense
from hebbit.trainer.units.pocket import Pocket

MARGIN = 0.1  # a sum nearer to zero does not count as a vote while learning, since rounding could flip it
MAX_ADALINES = 64
RESTART_EPOCHS = 40  # epochs without improvement, after which the weights are reinitialized


@dataclass(kw_only=True, eq=False, repr=False)
class Madaline(Pocket):
    """With two classes, one bank of adalines votes for the second. With more, each has a bank, and most votes win."""

    hidden: int | Sequence[int] = 5  # adalines in a bank
    rule: Literal["and", "or", "majority"] = "majority"
    learning_rate: float = 0.5

    def check_options(self) -> None:
        super().check_options()
        self.check_choice("rule", ("and", "or", "majority"))
        self.check_number("learning_rate", 1e-6, 1)
        if np.size(self.hidden) != 1 or not is_integer_in_range(np.ravel(self.hidden)[0], 1, MAX_ADALINES):
            raise InputError(f"hidden is {self.hidden!r}: give one number of adalines, from 1 to {MAX_ADALINES}")

    @property
    def adalines(self) -> int:
        return int(np.ravel(self.hidden)[0])

    @property
    def quorum(self) -> int:
        """The votes that make a bank fire."""
        return {"and": self.adalines, "or": 1, "majority": self.adalines // 2 + 1}[self.rule]

    def initialize_weights(self, inputs: int, classes: int) -> Array:
        units = self.adalines * (classes if classes > 2 else 1)
        return self.rng_.normal(0, 0.3 / np.sqrt(inputs), (units, inputs)).astype(np.float32)

    def format_advice(self) -> str:
        hidden, rule, model = format_option("hidden"), format_option("rule"), format_option("model", "mlp")
        return f"Try more adalines ({hidden}), another {rule}, or {model}"

    def handle_plateau(self, epochs: int, classes: int) -> None:
        if epochs % RESTART_EPOCHS == 0:
            self.weights_ = self.initialize_weights(self.weights_.shape[1], classes)

    def compute_votes(self, weights: Array, x: Array, d: Array) -> tuple[Array, Array, Array]:
        """Return the sums, shape (banks, adalines, samples), each bank's target sign, and how many must have it."""
        sums = (weights @ x.T).reshape(-1, self.adalines, len(x))
        targets = 2 * d[-len(sums) :] - 1
        return sums, targets, np.where(targets > 0, self.quorum, self.adalines + 1 - self.quorum)

    def compute_update(self, x: Array, d: Array) -> Array:
        sums, targets, required = self.compute_votes(self.weights_, x, d)
        agreement = sums * targets[:, None]
        banks, samples = np.nonzero((agreement >= MARGIN).sum(axis=1) < required)
        wrong = agreement[banks, :, samples]
        ranks = np.argsort(-wrong, axis=1).argsort(axis=1)
        chosen = (ranks < required[banks, samples, None]) & (wrong < MARGIN)
        errors = np.zeros_like(sums)
        errors[banks, :, samples] = chosen * (targets[banks, samples, None] - sums[banks, :, samples])
        errors = errors.reshape(-1, len(x))
        update_counts = np.count_nonzero(errors, axis=1, keepdims=True).clip(1)  # an adaline averages its own updates
        update: Array = self.learning_rate * (errors / np.einsum("pi,pi->p", x, x)) @ x / update_counts
        return update

    def count_errors(self, weights: Array, x: Array, d: Array) -> tuple[int, int]:
        sums, targets, required = self.compute_votes(weights, x, d)
        votes = (sums >= 0).sum(axis=1, dtype=np.uint8)
        winners = votes.argmax(axis=0) if len(votes) > 1 else (votes[0] >= self.quorum).astype(int)
        is_within_margin = (sums * targets[:, None] >= MARGIN).sum(axis=1, dtype=np.uint8) < required
        return int(np.count_nonzero(d[winners, np.arange(len(x))] == 0)), int(np.count_nonzero(is_within_margin))

    def make_output_layers(self, classes: int) -> tuple[Layer, ...]:
        weights, bias = np.eye(classes, dtype=np.float32).repeat(self.adalines, axis=0), np.zeros(classes, np.float32)
        if classes == 2:  # a tie goes to the first class, so the second wins just when it has its quorum
            weights, bias[0] = weights[self.adalines :], self.quorum - 1
        return ActivationLayer(function="step"), make_integer_dense(weights, bias, bits=2)
