"""Widrow and Hoff's adaline: Δw = η (d - y) x, where y is the linear sum and d is +1 or -1."""

from dataclasses import dataclass

import numpy as np

from hebbit.trainer.core.progress import Progress
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.units.online import OnlineLinearClassifier

RIDGE = 1e-4  # keeps features that are nearly alike from taking huge opposite weights, which 8 bits cannot hold
DEFAULT_BATCH_SIZE = 32


@dataclass(kw_only=True, eq=False, repr=False)
class Adaline(OnlineLinearClassifier):
    """A unit for each class. Unless `epochs` is given, `fit` solves for the rule's least-squares fixed point."""

    learning_rate: float = 0.5  # the largest fraction of its error that one step removes

    def check_options(self) -> None:
        super().check_options()
        self.check_number("learning_rate", 1e-6, 1)

    def initialize_weights(self, inputs: int, classes: int) -> Array:
        self.power_ = 0.0
        return super().initialize_weights(inputs, classes)

    def get_batch_size(self, sample_count: int) -> int:
        return self.batch_size or DEFAULT_BATCH_SIZE

    def compute_update(self, x: Array, d: Array) -> Array:
        # This is |x|² for one sample, and bounds a batch's largest eigenvalue, so that no step can overshoot.
        self.power_ = max(self.power_, float(np.linalg.norm(x @ x.T if len(x) < x.shape[1] else x.T @ x)))
        update: Array = self.learning_rate / self.power_ * (2 * d - 1 - self.weights_ @ x.T) @ x
        return update

    def train(self, x: Array, d: Array, progress: Progress) -> None:
        if self.epochs is None:
            correlations = x.T @ x + RIDGE * len(x) * np.eye(x.shape[1])
            self.weights_ = np.linalg.solve(correlations, ((2 * d - 1) @ x).T).T.astype(np.float32)
            return
        for epoch in range(self.epochs):
            for batch in self.iter_batches(x, d):
                self.weights_ += (1 - epoch / self.epochs) * self.compute_update(*batch)
            progress(epoch + 1, self.epochs)
