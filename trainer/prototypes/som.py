"""Kohonen's self-organizing map: units on a grid, where the winner's neighbors are updated with it."""

from dataclasses import dataclass, replace
from math import ceil, sqrt

import numpy as np
from numpy.typing import ArrayLike

from hebbit.trainer.core.network import Network, Signature
from hebbit.trainer.core.progress import Progress
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.core.signatures import MapSignature
from hebbit.trainer.optim.kmeans import assign_clusters, compute_cluster_totals
from hebbit.trainer.prototypes.base import check_size, sample_rows
from hebbit.trainer.prototypes.extractor import Clusterer

FINAL_RADIUS = 0.75  # in grid steps: less fits the data more closely, and preserves topology less


@dataclass(kw_only=True, eq=False, repr=False)
class SOM(Clusterer):
    """The batch rule: w = Σ h x / Σ h, where h is a Gaussian on the grid around each sample's winner, and shrinks."""

    HIDDEN_DESCRIPTION = "the map's rows and columns, such as (10, 10), or its number of units"
    MAX_HIDDEN_LENGTH = 2

    def fit_network(self, x: Array, y: ArrayLike | None, signature: Signature, progress: Progress) -> Network:
        sizes = self.get_hidden_sizes(x, min(ceil(5 * sqrt(len(x))), 100))
        rows = sizes[0] if len(sizes) == 2 else round(sqrt(sizes[0]))
        self.shape_ = rows, sizes[1] if len(sizes) == 2 else ceil(sizes[0] / rows)
        check_size(x, rows * self.shape_[1])
        network = super().fit_network(x, y, signature, progress)
        return replace(network, signature=MapSignature(**vars(signature), columns=self.shape_[1]))

    def fit_prototypes(self, x: Array, progress: Progress) -> Array:
        positions = np.indices(self.shape_).reshape(2, -1).T
        grid_distances = np.square(positions[:, None] - positions).sum(axis=2)
        w, epochs = initialize_planar(x, positions, np.random.default_rng(self.seed)), self.epochs or 30
        assignments = None
        for epoch, radius in enumerate(np.geomspace(FINAL_RADIUS, max(*self.shape_, 3) / 3, epochs)[::-1]):
            assignments = assign_clusters(x, w, assignments)
            sums, counts = compute_cluster_totals(x, assignments, len(w))
            h = np.exp(np.maximum(-grid_distances / (2 * radius**2), -200))
            w = (h @ sums / (h @ counts)).round(6).astype(np.float32)  # tiny numbers are slow to multiply
            progress(epoch + 1, epochs)
        return w


def initialize_planar(x: Array, positions: Array, rng: np.random.Generator) -> Array:
    """Return prototypes on the plane of the first two principal components, so that the map starts unfolded."""
    x = sample_rows(x, 1024)
    centered, axes = x - x.mean(axis=0), rng.normal(size=(x.shape[1], 2))
    for _ in range(8):
        axes = np.linalg.qr(centered.T @ (centered @ axes))[0]
    longest_first = positions[:, np.argsort(-positions.max(axis=0), kind="stable")][:, : axes.shape[1]]
    coordinates = (longest_first - longest_first.mean(axis=0)) / longest_first.std(axis=0).clip(0.5)
    prototypes: Array = x.mean(axis=0) + coordinates * (centered @ axes).std(axis=0) @ axes.T
    return prototypes.astype(np.float32)


def compute_topographic_error(scores: Array, columns: int) -> float:
    """Return the fraction of samples whose two nearest units are not adjacent, even diagonally.

    `scores` holds negative distances, shape (samples, units).
    """
    positions = np.array(np.divmod(np.argsort(-scores, axis=1, kind="stable")[:, :2], columns))
    return float(np.mean(np.ptp(positions, axis=2).max(axis=0) > 1))
