"""The gradients of the loss functions."""

import numpy as np

from hebbit.trainer.core.serialization import Array


def compute_cross_entropy_gradient(scores: Array, targets: Array, weights: Array) -> Array:
    """Return ∂loss/∂scores for the mean weighted cross-entropy. `targets` holds each class's probability."""
    by_class = scores.T.copy()  # NumPy reduces short rows slowly
    by_class -= by_class.max(axis=0)
    exponentials = np.exp(by_class.clip(-30, 0))  # smaller values would give subnormal numbers, which are slow
    gradient: Array = (exponentials / exponentials.sum(axis=0) - targets.T) * (weights / len(scores))
    return gradient.T


def compute_mse_gradient(outputs: Array, targets: Array) -> Array:
    """Return ∂loss/∂outputs for half the mean squared error."""
    gradient: Array = (outputs - targets) / outputs.size
    return gradient
