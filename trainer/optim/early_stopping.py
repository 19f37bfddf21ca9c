"""The early-stopping rule."""

from dataclasses import dataclass


@dataclass
class EarlyStopping:
    """Signals a stop once `patience` consecutive losses have failed to improve on the best one."""

    patience: int
    improvement_ratio: float = 1  # a loss improves if it is below this multiple of `best_loss`
    best_loss: float | None = None
    stale_count: int = 0  # updates since the last improvement

    def update(self, loss: float) -> bool:
        """Record `loss`, and return whether it is an improvement. The first one always is."""
        if self.best_loss is None or loss < self.improvement_ratio * self.best_loss:
            self.best_loss, self.stale_count = loss, 0
        else:
            self.stale_count += 1
        return self.stale_count == 0

    @property
    def should_stop(self) -> bool:
        return self.stale_count >= self.patience
