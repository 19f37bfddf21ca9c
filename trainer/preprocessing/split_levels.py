"""Chooses a table's thermometer levels where decision trees split it. Features that no tree needs get none."""

import numpy as np

from hebbit.trainer.core.labels import compute_sample_weights
from hebbit.trainer.core.serialization import Array

TREE_COUNT, TREE_DEPTH, MAX_SAMPLES = 24, 8, 4096
FEATURE_FRACTION = 0.6  # that each node may split on, so that a strong feature does not hide the others
MAX_HISTOGRAM_SIZE = 2**19
MIN_GAIN = 0.04  # of a level, relative to the best level's


def select_split_levels(x: Array, targets: Array, candidates: list[Array], max_count: int) -> list[Array]:
    """Return, for each feature, up to `max_count` of its increasing `candidates` at which splits gain the most.

    Args:
        x: Shuffled samples, shape (samples, features).
        targets: Their class indices.
    """
    x, targets, rng = x[:MAX_SAMPLES], targets[:MAX_SAMPLES], np.random.default_rng(0)
    bins = np.column_stack([np.searchsorted(row, column, "right") for row, column in zip(candidates, x.T, strict=True)])
    weights = compute_sample_weights(targets, 0.5)
    gains: Array = np.sum(
        [_compute_tree_gains(bins, targets, weights * rng.poisson(1, len(x)), rng) for _ in range(TREE_COUNT)], axis=0
    )
    selected = []
    for levels, row in zip(candidates, gains, strict=True):
        best = np.argsort(-row[: len(levels)], kind="stable")[:max_count]
        selected.append(levels[np.sort(best[row[best] >= MIN_GAIN * gains.max()])])
    return selected


def _compute_tree_gains(bins: Array, targets: Array, weights: Array, rng: np.random.Generator) -> Array:
    """Grow a tree a depth at a time. Return the Gini gain of its splits after each bin, shape (features, bins)."""
    feature_count, bin_count, class_count = bins.shape[1], bins.max() + 1, targets.max() + 1
    cells = (np.arange(feature_count) * bin_count + bins) * class_count + targets[:, None]
    node_size, samples = feature_count * bin_count * class_count, np.arange(len(bins))
    gains, nodes = np.zeros(feature_count * bin_count), np.zeros(len(bins), int)
    for node_count in 2 ** np.arange(TREE_DEPTH):
        if node_count > 1 and node_count * node_size > MAX_HISTOGRAM_SIZE:
            break
        counts = np.bincount(
            (nodes[:, None] * node_size + cells).ravel(), weights.repeat(feature_count), node_count * node_size
        )
        left = counts.reshape(node_count, feature_count, bin_count, class_count).cumsum(axis=2)
        total = left[:, :, -1:]
        split_gains = _compute_purity(left) + _compute_purity(total - left) - _compute_purity(total)
        split_gains *= rng.random((node_count, feature_count, 1)) < FEATURE_FRACTION
        best = split_gains.reshape(node_count, -1).argmax(axis=1)
        np.add.at(gains, best, split_gains.max(axis=(1, 2)))
        features, last_bins = np.divmod(best[nodes], bin_count)
        nodes = 2 * nodes + (bins[samples, features] > last_bins)
    return gains.reshape(feature_count, bin_count)


def _compute_purity(counts: Array) -> Array:
    """Return a node's weight times one minus its Gini impurity, for class counts along the last axis."""
    purity: Array = np.einsum("...c,...c->...", counts, counts) / (counts.sum(axis=-1) + 1e-9)
    return purity
