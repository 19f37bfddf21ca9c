"""k-means: k-means++ initialization, and Lloyd's algorithm with overrelaxation."""

import numpy as np

from hebbit.trainer.core.network import split_batches
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.layers.distance import compute_nearest_distances

OVERRELAXATION = 0.6  # of a step to the mean. It saves a third of the iterations, and below 1 the error still falls


def fit_kmeans(x: Array, count: int, rng: np.random.Generator, max_iterations: int = 20) -> Array:
    """Return up to `count` cluster centers of `x`, shape (samples, features), from the largest cluster down."""
    x = x.astype(np.float64, copy=False)
    centers = run_lloyd(x, initialize_centers(x, count, rng), max_iterations)
    sizes = np.bincount(assign_clusters(x, centers))
    return centers.take(np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)], axis=0)


def initialize_centers(x: Array, count: int, rng: np.random.Generator) -> Array:
    """Draw up to `count` distinct samples by k-means++: each in proportion to its squared distance from the others."""
    centers = x[rng.integers(len(x), size=1)]
    distances = compute_nearest_distances(x, centers)
    while len(centers) < count and distances.any():
        drawn = x[rng.choice(len(x), 1, p=distances / distances.sum())]
        centers, distances = np.vstack([centers, drawn]), np.minimum(distances, compute_nearest_distances(x, drawn))
    return centers


def assign_clusters(x: Array, prototypes: Array, previous: Array | None = None) -> Array:
    """Return the index of each sample's nearest prototype. Checking the `previous` ones is faster than searching."""
    assignments = np.zeros(len(x), int) if previous is None else previous.copy()
    half_norms, rows = np.square(prototypes).sum(axis=1, keepdims=True) / 2, 2**16 // len(prototypes) + 256
    for batch, current in zip(split_batches(x, rows), split_batches(assignments, rows), strict=True):
        scores = prototypes @ batch.T
        scores -= half_norms
        changed = np.flatnonzero(scores.take(current * len(current) + np.arange(len(current))) < scores.max(axis=0))
        current[changed] = scores[:, changed].argmax(axis=0)
    return assignments


def sum_by_cluster(x: Array, assignments: Array, count: int, weights: Array | float = 1) -> Array:
    """Return the weighted sum of each cluster's samples, shape (count, features)."""
    membership = np.zeros((len(x), count), x.dtype)
    membership[np.arange(len(x)), assignments] = weights
    sums: Array = membership.T @ x
    return sums


def compute_cluster_totals(x: Array, assignments: Array, count: int) -> tuple[Array, Array]:
    """Return each cluster's sum, shape (count, features), and its number of samples, shape (count, 1)."""
    sums = np.zeros((count, x.shape[1]))
    for batch, batch_assignments in zip(split_batches(x), split_batches(assignments), strict=True):
        sums += sum_by_cluster(batch, batch_assignments, count)
    return sums, np.bincount(assignments, minlength=count)[:, None]


def initialize_prototypes(x: Array, count: int, rng: np.random.Generator) -> Array:
    """Return `count` float32 prototypes, from k-means on a subsample. Some repeat if too few samples are distinct."""
    drawn = x[rng.permutation(len(x))[: 16 * count + 128]]
    return np.resize(fit_kmeans(drawn, count, rng, max_iterations=4), (count, x.shape[1])).astype(np.float32)


def run_lloyd(x: Array, prototypes: Array, max_iterations: int) -> Array:
    """Move each prototype to its cluster's mean until at most 0.1% of the assignments change, and return them."""
    count, assignments = len(prototypes), assign_clusters(x, prototypes)
    sums, counts = compute_cluster_totals(x, assignments, count)

    def compute_means() -> Array:
        return np.where(counts, sums / counts.clip(1), prototypes).astype(x.dtype)

    overrelaxation = OVERRELAXATION
    for _ in range(max_iterations - 1):
        prototypes = prototypes + (1 + overrelaxation) * (compute_means() - prototypes)
        previous, assignments = assignments, assign_clusters(x, prototypes, assignments)
        moved = np.flatnonzero(assignments != previous)
        added, removed = (compute_cluster_totals(x[moved], labels[moved], count) for labels in (assignments, previous))
        sums, counts = sums + added[0] - removed[0], counts + added[1] - removed[1]
        if len(moved) <= len(x) // 1000:
            if not overrelaxation:
                break
            overrelaxation = 0  # it can hide samples that the plain means would reassign
    return compute_means()


def fit_class_centers(
    x: Array, targets: Array, count: int, rng: np.random.Generator, max_iterations: int = 10
) -> Array:
    """Return `count` k-means centers for each class in `targets`, shape (classes, count, features)."""
    classes = (x[targets == index] for index in range(targets.max() + 1))
    return np.stack([run_lloyd(group, initialize_prototypes(group, count, rng), max_iterations) for group in classes])
