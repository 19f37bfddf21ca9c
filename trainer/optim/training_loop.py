"""Mini-batching, and the training loop for a Sequential."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import batched, pairwise
from math import ceil, cos, inf, pi
from time import monotonic

import numpy as np

from hebbit.trainer.core.network import split_batches
from hebbit.trainer.core.progress import Progress, slice_progress
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.nn.sequential import Sequential
from hebbit.trainer.optim.adam import Adam
from hebbit.trainer.optim.validation import split_indices

BLOCK_VALUES = 2**18  # input values that are augmented and encoded at a time: they should fit the CPU cache
VALIDATION_FRACTION, MAX_VALIDATION_SAMPLES = 0.2, 4096


def shuffle_batches(sample_count: int, batch_size: int, rng: np.random.Generator) -> list[Array]:
    """Return one epoch's batches of sample indices. Their sizes are even, since a tiny last one would be noisy."""
    order, edges = rng.permutation(sample_count), np.linspace(0, sample_count, ceil(sample_count / batch_size) + 1)
    return [order[start:end] for start, end in pairwise(edges.astype(int).tolist())]


@dataclass(frozen=True, eq=False)
class TrainingLoop:
    """Mini-batch gradient descent with Adam and a cosine learning-rate schedule."""

    get_inputs: Callable[[Array], Array]  # from sample indices to the first module's input
    compute_gradient: Callable[[Array, Array], Array]  # from outputs and their sample indices to ∂loss/∂outputs
    indices: Array  # of the training samples, shuffled
    rng: np.random.Generator
    progress: Progress
    batch_size: int
    epochs: int
    learning_rate: float  # initial: it decays to zero
    time_limit: float = inf  # seconds: the schedule is compressed to end by then
    # Returns which of `indices` `measure_validation_loss` holds out. None holds out the first ones.
    select_validation_mask: Callable[[], Array] | None = None

    def run_epochs(self, sequential: Sequential) -> Iterator[int]:
        """Train `sequential` in place, and yield the number of each epoch, from 1, as it ends."""
        block_size = max(1, BLOCK_VALUES // self.get_inputs(self.indices[: self.batch_size]).size)
        adam, start_time, time_fraction = Adam(sequential.parameters), monotonic(), 0.0
        for epoch in range(1, self.epochs + 1):
            batches = [self.indices[batch] for batch in shuffle_batches(len(self.indices), self.batch_size, self.rng)]
            for block in batched(batches, block_size, strict=False):
                inputs = self.get_inputs(np.concatenate(block))
                for batch in block:
                    outputs, inputs = sequential.forward(inputs[: len(batch)]), inputs[len(batch) :]
                    sequential.backward(self.compute_gradient(outputs, batch))
                    completed = max(adam.step_count / (self.epochs * len(batches)), time_fraction)
                    adam.step(self.learning_rate * (1 + cos(pi * completed)) / 2, completed)
                if (time_fraction := (monotonic() - start_time) / self.time_limit) >= 1:
                    self.progress(self.epochs, self.epochs)
                    yield epoch
                    return
            self.progress(max(epoch, int(time_fraction * self.epochs)), self.epochs)
            yield epoch

    def run(self, sequential: Sequential) -> None:
        """Train `sequential` in place, to the end of the schedule."""
        list(self.run_epochs(sequential))

    def measure_validation_loss(self, sequential: Sequential) -> float:
        """Train without a fixed validation set, and return the norm of ∂loss/∂outputs on that set."""
        train_indices, validation_indices = split_indices(self.indices, VALIDATION_FRACTION, MAX_VALIDATION_SAMPLES)
        if self.select_validation_mask and (mask := self.select_validation_mask()).any() and not mask.all():
            train_indices, validation_indices = self.indices[~mask], self.indices[mask][:MAX_VALIDATION_SAMPLES]
        replace(self, indices=train_indices).run(sequential)
        indices = validation_indices if len(validation_indices) else train_indices
        outputs = np.concatenate([sequential.forward(self.get_inputs(batch)) for batch in split_batches(indices)])
        return float(np.linalg.norm(self.compute_gradient(outputs, indices)))

    def split_budget(self, *weights: float) -> list[TrainingLoop]:
        """Return loops that divide this one's time limit and progress in proportion to `weights`."""
        bounds = pairwise((np.cumsum([0, *weights]) / sum(weights)).tolist())
        parts = ((slice_progress(self.progress, start, end), self.time_limit * (end - start)) for start, end in bounds)
        return [replace(self, progress=progress, time_limit=time_limit) for progress, time_limit in parts]
