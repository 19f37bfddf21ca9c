"""Normalizes the inputs of online rules: scales and centers them, and appends a constant 1 for the bias."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hebbit.trainer.core.images import find_image_shape
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.layers.dense import DenseLayer
from hebbit.trainer.layers.encoding import MinMaxScaleLayer
from hebbit.trainer.preprocessing.encoders import compute_extremes, fit_scale

MAX_SAMPLES = 1000  # from which the center is estimated
FEATURE_RANGE = 4  # of a feature's range, which makes a usual input about as large as the constant


@dataclass(frozen=True)
class InputNormalizer:
    scale: MinMaxScaleLayer
    center: Array  # the mean sample, in raw units
    sample_count: int

    @classmethod
    def from_samples(cls, x: Array, shape: tuple[int, ...]) -> Self:
        """Fit to the raw samples `x`, shape (samples, features), each of which has this unflattened `shape`."""
        image = find_image_shape(x, shape) if len(shape) > 1 else None
        sample = x[np.random.default_rng(0).integers(len(x), size=MAX_SAMPLES)] if len(x) > MAX_SAMPLES else x
        with_extremes = np.vstack([sample, compute_extremes(x)]) if len(x) > MAX_SAMPLES else x
        scale = fit_scale(with_extremes, image[2] if image else None)
        return cls(scale, _clip_to_range(sample, scale).mean(axis=0, dtype=np.float64).astype(np.float32), len(x))

    @property
    def gain(self) -> Array:
        span = self.scale.high.astype(np.float64) - self.scale.low
        return FEATURE_RANGE / np.where(span, span, np.inf)

    def transform(self, x: Array) -> Array:
        """Return the normalized `x`, shape (samples, features + 1)."""
        inputs = np.ones((len(x), x.shape[1] + 1), np.float32)
        inputs[:, :-1] = _clip_to_range(x, self.scale)
        inputs -= np.append(self.center, np.float32(0))
        inputs *= np.append(self.gain, 1).astype(np.float32)
        return inputs

    def to_layers(self, weights: Array) -> tuple[MinMaxScaleLayer, DenseLayer]:
        """Return the layers from raw input to the sums of units with these `weights`, shape (units, features + 1)."""
        coefficients = weights[:, :-1] * (self.gain != 0)
        bias = weights[:, -1] + coefficients @ ((self.scale.low - self.center) * self.gain)
        weights = np.array(FEATURE_RANGE * coefficients.T, order="C")
        return self.scale, DenseLayer(weights=weights, bias=bias.astype(np.float32), bits=8)

    def merge(self, other: InputNormalizer) -> InputNormalizer:
        """Return the normalizer for the samples of both this one and `other`."""
        ends = np.sort([self.scale.low, self.scale.high, other.scale.low, other.scale.high], axis=0)[[0, -1]]
        low, high = np.where(self.gain < 0, ends[::-1], ends)
        sample_count = self.sample_count + other.sample_count
        center = self.center + (other.center - self.center) * (other.sample_count / sample_count)
        return InputNormalizer(MinMaxScaleLayer(low=low, high=high), center, sample_count)

    def convert_weights(self, weights: Array, old: InputNormalizer) -> Array:
        """Return the weights that give the same sums with this normalizer as `weights` did with `old`."""
        bias = weights[:, -1] + weights[:, :-1] @ ((self.center - old.center) * old.gain)
        ratios = np.divide(old.gain, self.gain, out=np.ones_like(old.gain), where=old.gain != 0)
        return np.column_stack([weights[:, :-1] * ratios, bias]).astype(np.float32)


def _clip_to_range(x: Array, scale: MinMaxScaleLayer) -> Array:
    low, high = np.sort([scale.low, scale.high], axis=0).astype(x.dtype)
    clipped: Array = np.minimum(np.maximum(x, low), high)
    return clipped
