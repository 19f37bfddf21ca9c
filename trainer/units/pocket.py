"""The pocket algorithm: error-driven rules do not converge while errors remain, so the best weights are kept."""

from dataclasses import dataclass
from logging import getLogger
from math import ceil

import numpy as np

from hebbit.trainer.core.progress import Progress
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.optim.early_stopping import EarlyStopping
from hebbit.trainer.units.online import OnlineLinearClassifier

DEFAULT_MAX_EPOCHS = 1000
MAX_STEPWISE_SAMPLES = 16  # up to which the weights are evaluated after every step, and not only each epoch
MIN_PATIENCE_EPOCHS, MIN_PATIENCE_SAMPLES = 5, 30_000  # by default both must pass without improvement


@dataclass(kw_only=True, eq=False, repr=False)
class Pocket(OnlineLinearClassifier):
    """After `fit`, `errors_` counts the training samples that are still wrong, and `converged_` says that none is."""

    patience: int | None = None  # epochs without improvement before stopping; None with `epochs`: never

    def check_options(self) -> None:
        super().check_options()
        self.check_integer("patience", 1, 100_000, optional=True)

    def count_errors(self, weights: Array, x: Array, d: Array) -> tuple[int, int]:
        """Return the number of misclassified samples, and the number on which the rule would still update."""
        raise NotImplementedError

    def format_advice(self) -> str:
        """Return what to try if the rule does not converge."""
        raise NotImplementedError

    def handle_plateau(self, epochs: int, classes: int) -> None:
        """React to `epochs` consecutive epochs without improvement, while errors remain."""

    def train(self, x: Array, d: Array, progress: Progress) -> None:
        epochs = self.epochs or DEFAULT_MAX_EPOCHS
        default_patience = max(MIN_PATIENCE_EPOCHS, ceil(MIN_PATIENCE_SAMPLES / max(len(x), 100)))
        pocket, min_errors = self.weights_.copy(), (len(x) + 1, 0)
        stopping = EarlyStopping(self.patience or self.epochs or default_patience, improvement_ratio=0.99)
        for self.epochs_ in range(1, epochs + 1):
            total, steps, history = np.zeros_like(pocket), 0, []
            for batch in self.iter_batches(x, d):
                self.weights_ += self.compute_update(*batch)
                total += self.weights_
                steps += 1
                if len(x) <= MAX_STEPWISE_SAMPLES:
                    history.append(self.weights_.copy())
            # The epoch's mean weights are often better than those after any one step.
            for weights in (total / steps, *(history or [self.weights_])):
                if (error_counts := self.count_errors(weights, x, d)) < min_errors:
                    pocket, min_errors = weights.copy(), error_counts
            stopping.update(min_errors[0])
            progress(self.epochs_, epochs)
            if min_errors == (0, 0) or stopping.should_stop:
                break
            if stopping.stale_count and min_errors[0]:
                self.handle_plateau(stopping.stale_count, len(d))
        self.weights_, self.errors_, self.converged_ = pocket, min_errors[0], not min_errors[0]
        if not self.converged_:
            getLogger("hebbit").warning(
                f"the {type(self).__name__.lower()} has not converged in {self.epochs_:,} epochs: the best weights "
                f"seen are kept, and get {self.errors_:,} of {len(x):,} samples wrong. {self.format_advice()}"
            )
