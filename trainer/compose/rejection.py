"""Novelty rejection: a prediction of "unknown" for samples that are far from a classifier's training data."""

from dataclasses import replace
from math import ceil

import numpy as np

from hebbit.trainer.core.errors import InputError, format_option
from hebbit.trainer.core.network import INPUT, Network, connect_layers
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.layers.distance import RejectionLayer, compute_nearest_distances
from hebbit.trainer.layers.encoding import MinMaxScaleLayer, PoolLayer
from hebbit.trainer.optim.kmeans import fit_kmeans
from hebbit.trainer.optim.validation import group_consecutive_samples, iter_folds, iter_group_folds

FOLD_COUNT = 4
MIN_POOLED_SIDE = 12  # to which an image is downsampled
MAX_SAMPLES, MAX_VALUES = 20_000, 2**23  # used for calibration
MAX_PROTOTYPES_PER_CLASS, TABLE_BYTES = 8, 4096  # prototypes: as many as fit, but at least one


def add_rejection(
    network: Network,
    x: Array,
    rate: float,
    seed: int = 0,
    *,
    targets: Array | None = None,
    groups: Array | None = None,
    is_time_ordered: bool = False,
) -> Network:
    """Return the classifier `network`, predicting unknown for the most distant `rate` of samples like `x`, and beyond.

    The threshold is cross-validated: each sample's distance is measured to prototypes that were fitted without it.
    Given each sample's class index in `targets`, a fold holds entire `groups`, and consecutive samples if
    `is_time_ordered`: a near duplicate in another fold would make the threshold too tight.
    """
    min_samples = check_rejection_rate(rate, len(x))
    rng, raw = np.random.default_rng(seed), network.signature.raw(x)
    indices = rng.permutation(len(raw))[: max(min_samples, min(MAX_SAMPLES, MAX_VALUES // raw.shape[1]))]
    sample, pool = raw[indices], make_pool_layer(network)
    raw, predictions = pool.apply(sample) if pool else sample, network.run(sample)[:, 0]
    scale = fit_distance_scale(raw, network.signature.input_type)
    scale = replace(scale, inputs=(pool.output if pool else INPUT,), output="measures")
    features = np.floor(scale.apply(raw) * 255 + 0.5)
    shape = len(network.signature.labels), features.shape[1]
    distances = np.empty(len(raw))
    if targets is not None and is_time_ordered:
        groups = group_consecutive_samples(targets, groups, FOLD_COUNT)
    if targets is not None and groups is not None:
        folds = iter_group_folds(targets[indices], groups[indices], FOLD_COUNT, rng)
    else:
        folds = iter_folds(np.zeros(len(raw), int), FOLD_COUNT, rng)
    for train_mask, validation_mask in folds:
        others = fit_prototypes(features[train_mask], predictions[train_mask], *shape, rng)
        distances[validation_mask] = compute_nearest_distances(features[validation_mask], others.reshape(-1, shape[1]))
    limit = np.sort(distances)[min(ceil((len(raw) + 1) * (1 - rate)), len(raw)) - 1]
    reject = RejectionLayer(
        inputs=("measures", network.layers[-1].output),
        prototypes=(fit_prototypes(features, predictions, *shape, rng) / 255).astype(np.float32),
        limit=float(limit + 0.25) / 255**2,
    )
    added = (pool, scale) if pool and pool not in network.layers else (scale,)
    return replace(network, layers=connect_layers(*network.layers, *added, reject))


def check_rejection_rate(rate: float, sample_count: int) -> int:
    """Return the number of samples needed to calibrate `rate`. Raise InputError if it is invalid or there are fewer."""
    option = format_option("reject")
    if not 0 < rate <= 0.5:
        raise InputError(f"{option} is {rate}: give the fraction of ordinary samples that may be unknown, such as 0.02")
    if sample_count < (min_samples := max(ceil(1 / rate), FOLD_COUNT)):
        raise InputError(
            f"{option} is {rate}, which needs at least {min_samples:,} samples, but there are {sample_count}"
        )
    return min_samples


def make_pool_layer(network: Network) -> PoolLayer | None:
    """Return the layer that downsamples large images for speed: the classifier's own, if it has one."""
    first, shape = network.layers[0], network.signature.input_shape
    if isinstance(first, PoolLayer):
        return first
    if network.signature.input_type != "uint8" or len(shape) != 2 or min(shape) < 2 * MIN_POOLED_SIDE:
        return None
    size = min(min(shape) // MIN_POOLED_SIDE, 8)
    return PoolLayer(inputs=(INPUT,), output="shrunk", height=shape[0], width=shape[1], size=size)


def fit_distance_scale(raw: Array, input_type: str) -> MinMaxScaleLayer:
    """Return the scale for distances. Bytes with a common range, such as pixels, are unchanged. Others get a margin."""
    low, high = raw.min(axis=0).astype(np.float64), raw.max(axis=0).astype(np.float64)
    if input_type == "uint8" and np.median(high - low) >= max(high.max() / 2, 8):
        return MinMaxScaleLayer(low=np.zeros_like(low), high=np.full_like(high, 255))
    unit = np.abs(high) / 8 + 1e-30 if input_type == "float32" else 1  # for a feature that never changed
    margin = 2 * np.where(high > low, high - low, unit)
    return MinMaxScaleLayer(low=low - margin, high=high + margin)


def fit_prototypes(features: Array, predictions: Array, classes: int, size: int, rng: np.random.Generator) -> Array:
    """Return integer k-means centers for each predicted class, shape (classes, prototypes, size)."""
    count = max(min(TABLE_BYTES // (classes * size), len(features) // (8 * classes), MAX_PROTOTYPES_PER_CLASS), 1)
    groups = (features[predictions == index] if index in predictions else features[:1] for index in range(classes))
    centers: Array = np.floor(
        np.stack([np.resize(fit_kmeans(group, count, rng), (count, size)) for group in groups]) + 0.5
    )
    return centers
