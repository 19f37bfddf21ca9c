"""The base class of prototype models, and the scaling of their features to [0, 1]."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil, sqrt
from typing import ClassVar

import numpy as np

from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.images import DETECTION_SAMPLES, MIN_IMAGE_SIDE, find_image_shape
from hebbit.trainer.core.network import MAX_TENSOR_SIZE, Signature, split_batches
from hebbit.trainer.core.progress import Progress
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.estimator import MAX_EPOCHS, MAX_UNITS, MAX_WEIGHTS, Estimator, is_size_sequence
from hebbit.trainer.layers.encoding import MinMaxScaleLayer
from hebbit.trainer.optim.training_loop import shuffle_batches
from hebbit.trainer.preprocessing.encoders import compute_extremes, fit_scale


@dataclass(kw_only=True, eq=False, repr=False)
class PrototypeEstimator(Estimator):
    """The options that these models share. One left at None is chosen from the data."""

    HIDDEN_DESCRIPTION: ClassVar[str]  # what `hidden` means, for messages
    MAX_HIDDEN_LENGTH: ClassVar[int] = 1

    hidden: tuple[int, ...] | None = None
    epochs: int | None = None

    def get_hidden_sizes(self, x: Array, *default: int) -> tuple[int, ...]:
        """Return `hidden`, or `default` if it is None. Raise InputError if `hidden` or `epochs` is invalid."""
        self.check_integer("epochs", 1, MAX_EPOCHS, optional=True)
        lengths = range(1, self.MAX_HIDDEN_LENGTH + 1)
        if self.hidden is not None and not is_size_sequence(self.hidden, lengths, MAX_UNITS):
            raise InputError(f"hidden is {self.hidden!r}: give {self.HIDDEN_DESCRIPTION}, from 1 to {MAX_UNITS:,}")
        sizes = tuple(map(int, default if self.hidden is None else self.hidden))
        check_size(x, max(sizes))
        return sizes

    def count_prototypes_per_class(self, x: Array, classes: int) -> int:
        """Return each class's number of the `hidden` prototypes, rounded up."""
        count = ceil(self.get_hidden_sizes(x, classes * min(ceil(sqrt(len(x) / classes) / 2) + 1, 8))[0] / classes)
        check_size(x, classes * count)
        return count

    def iter_batches(
        self, sample_count: int, batch_size: int, step_count: int, progress: Progress
    ) -> Iterator[tuple[Array, float]]:
        """Yield batches of sample indices, each with a learning-rate factor that decays linearly from 1 to 0.

        Unless `epochs` is set there are about `step_count` batches.
        """
        rng, batch_count = np.random.default_rng(self.seed), ceil(sample_count / batch_size)
        epochs = self.epochs or ceil(step_count / batch_count)
        for epoch in range(epochs):
            for index, indices in enumerate(shuffle_batches(sample_count, batch_size, rng)):
                yield indices, 1 - (epoch * batch_count + index) / (epochs * batch_count)
            progress(epoch + 1, epochs)


def check_size(x: Array, units: int) -> None:
    """Raise InputError if `units` prototypes for the features of `x` exceed a limit."""
    if x.shape[1] > MAX_TENSOR_SIZE or units > MAX_UNITS or units * x.shape[1] > MAX_WEIGHTS:
        raise InputError(
            f"{units:,} units of {x.shape[1]:,} features are too many: the limits are {MAX_UNITS:,} units, "
            f"{MAX_TENSOR_SIZE:,} features and {MAX_WEIGHTS:,} weights"
        )


def sample_rows(x: Array, count: int) -> Array:
    """Return up to `count` rows of `x`, drawn at random with a fixed seed."""
    return x if len(x) <= count else x[np.random.default_rng(0).choice(len(x), count, replace=False)]


def fit_feature_scale(
    x: Array, signature: Signature, *, add_margin: bool = False, headroom: float = 0
) -> MinMaxScaleLayer:
    """Return the scale to [0, 1]. Pixels have one common range, to preserve distances; other features have one each.

    With `add_margin` those features fill only the middle half, so that a reading out of range does not saturate and
    look normal.
    """
    sample, (low, high) = sample_rows(x, DETECTION_SAMPLES), compute_extremes(x)
    has_common_range = len(low) >= MIN_IMAGE_SIDE**2 and np.mean((low == low.min()) & (high == high.max())) >= 0.5
    are_images = has_common_range or find_image_shape(sample, signature.input_shape) is not None
    sampled = x if sample is x else np.vstack([sample, low, high])
    scale = fit_scale(sampled, 1) if are_images else fit_scale(sampled, None, headroom=headroom)
    if are_images or not add_margin:
        return scale
    low, high = np.minimum(scale.low, scale.high), np.maximum(scale.low, scale.high)
    if signature.input_type == "float32":
        margin = np.where(high > low, (high - low) / 2, np.where(low, np.abs(low) / 8, 1))
    else:
        margin = np.ceil((high - low) / 2).clip(1)
    return MinMaxScaleLayer(low=(low - margin).astype(np.float32), high=(high + margin).astype(np.float32))


def apply_scale(scale: MinMaxScaleLayer, x: Array) -> Array:
    """Return `scale.apply(x)`, computed without temporaries in chunks that fit the CPU cache."""
    span, scaled = scale.high - scale.low, np.empty(x.shape, np.float32)
    span, rows = np.where(span, span, np.inf), 2**16 // x.shape[1] + 1
    for raw, chunk in zip(split_batches(x, rows), split_batches(scaled, rows), strict=True):
        np.divide(np.subtract(raw, scale.low, out=chunk), span, out=chunk).clip(0, 1, out=chunk)
    return scaled
