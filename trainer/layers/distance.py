"""The layers that measure distances to prototypes or reconstructions."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from hebbit.trainer.core.network import Layer, split_batches
from hebbit.trainer.core.quantization import INT16_BITS
from hebbit.trainer.core.serialization import Array


@dataclass(frozen=True, kw_only=True, eq=False)
class NegativeSquaredDistanceLayer(Layer):
    """Minus the squared distance from features in [0, 1] to the nearest prototype of each group."""

    kind = "layer.nearness"

    prototypes: Array  # (groups, prototypes, features)

    def apply(self, x: Array, /) -> Array:
        groups, group_size, features = self.prototypes.shape
        distances = compute_squared_distances(x, self.prototypes.reshape(-1, features))
        return -distances.reshape(len(x), groups, group_size).min(axis=2).astype(np.float32)


@dataclass(frozen=True, kw_only=True, eq=False)
class NegativeSquaredDistance16Layer(NegativeSquaredDistanceLayer):
    """The variant for 16-bit features, which is slower on a board."""

    kind = "layer.wide_nearness"
    bits: ClassVar[int] = INT16_BITS


@dataclass(frozen=True, kw_only=True, eq=False)
class ReconstructionErrorLayer(Layer):
    """Reads features, their code and their reconstruction, and gives the squared error.

    The code and the reconstruction become outputs too.
    """

    kind = "layer.anomaly"

    def apply(self, x: Array, /, *others: Array) -> Array:
        errors: Array = np.square(x - others[1]).sum(axis=1, keepdims=True)
        return errors


def compute_squared_distances(x: Array, prototypes: Array) -> Array:
    """Return |x|² - 2 x·p + |p|² in float64, shape (samples, prototypes). It is exact for integers."""
    x, prototypes = x.astype(np.float64, copy=False), prototypes.astype(np.float64, copy=False)
    distances: Array = np.square(x).sum(axis=1)[:, None] - 2 * x @ prototypes.T + np.square(prototypes).sum(axis=1)
    return np.maximum(distances, 0, out=distances)


def compute_nearest_distances(x: Array, prototypes: Array) -> Array:
    """Return the squared distance from each row of `x` to its nearest prototype, shape (samples,)."""
    return np.concatenate([compute_squared_distances(batch, prototypes).min(axis=1) for batch in split_batches(x)])


UNKNOWN = -1


@dataclass(frozen=True, kw_only=True, eq=False)
class RejectionLayer(Layer):
    """Reads features in [0, 1] and a class index. Outputs UNKNOWN unless a prototype of any class is within `limit`."""

    kind = "layer.reject"

    prototypes: Array  # (classes, prototypes, features)
    limit: float  # on the squared distance

    def apply(self, x: Array, /, *others: Array) -> Array:
        is_near = compute_nearest_distances(x, self.prototypes.reshape(-1, x.shape[1])) <= self.limit
        return np.where(is_near[:, None], others[0], UNKNOWN)
