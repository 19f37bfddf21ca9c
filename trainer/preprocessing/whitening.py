"""Decorrelates a table's features, so that a small difference between large readings becomes a feature of its own."""

import numpy as np

from hebbit.trainer.core.quantization import INT16_BITS
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.layers.dense import DenseLayer
from hebbit.trainer.layers.encoding import MinMaxScaleLayer
from hebbit.trainer.preprocessing.encoders import fit_scale

MAX_FEATURES, MAX_SAMPLES = 256, 8192
MIN_VARIANCE = 2.0**-30  # of a direction in [0, 1] units. Less is below the rounding of 16-bit inputs
TRIMMING_ROUNDS, INLIER_FRACTION = 5, 0.7
MAX_CONDITION_NUMBER = 300  # up to which gradient descent finds the weakest direction unaided


def fit_whitening(x: Array, headroom: float = 0) -> tuple[MinMaxScaleLayer, DenseLayer]:
    """Return the 16-bit layers from `x`, shape (samples, features), to uncorrelated features of unit variance.

    Each stays as close to its own input as it can (ZCA), so that irrelevant features remain separate.
    """
    scale, mean, variances, axes = _fit_components(x, headroom)
    weights = axes / np.sqrt(variances) @ axes.T
    return scale, DenseLayer(weights=weights, bias=-mean @ weights, bits=INT16_BITS)


def is_ill_conditioned(x: Array) -> bool:
    """Return whether some features of the table `x` are so correlated that whitening may help."""
    if not 1 < x.shape[1] <= min(MAX_FEATURES, len(x) // 10):
        return False
    variances = _fit_components(x, 0)[2]
    return bool(variances.max() > MAX_CONDITION_NUMBER * variances.min())


def _fit_components(x: Array, headroom: float) -> tuple[MinMaxScaleLayer, Array, Array, Array]:
    """Return the scale, and the mean, variances and principal axes of the scaled inliers. Glitches would mask them."""
    scale = fit_scale(x, None, headroom=headroom)
    sample = inliers = scale.apply(x[:: len(x) // MAX_SAMPLES + 1]).astype(np.float64)
    # A feature that is constant among the inliers, such as a rare flag, keeps its variance over all samples.
    for _ in range(TRIMMING_ROUNDS):
        mean, covariance = inliers.mean(axis=0), np.atleast_2d(np.cov(inliers.T, bias=True))
        covariance += np.diag((covariance.diagonal() < MIN_VARIANCE) * sample.var(axis=0))
        variances, axes = np.linalg.eigh(covariance)
        variances = np.maximum(variances, MIN_VARIANCE)
        distances = (((sample - mean) @ axes) ** 2 / variances).sum(axis=1)
        inliers = sample[distances <= np.quantile(distances, INLIER_FRACTION)]
    is_informative = (sample @ axes).var(axis=0) > MIN_VARIANCE
    is_informative[-1] = True
    return scale, mean, variances[is_informative], axes[:, is_informative]
