"""Radial basis functions: y = Σ w exp(-|x - c|² / width) + b. Centers come from k-means, and w by least squares."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from math import ceil, sqrt
from typing import ClassVar

import numpy as np

from hebbit.trainer.core.labels import compute_sample_weights
from hebbit.trainer.core.network import Layer, Network, Signature, build_network
from hebbit.trainer.core.progress import Progress
from hebbit.trainer.core.quantization import INT8_BITS, INT16_BITS
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.estimator import Classifier
from hebbit.trainer.layers.dense import ArgMaxLayer, DenseLayer
from hebbit.trainer.layers.distance import (
    NegativeSquaredDistance16Layer,
    NegativeSquaredDistanceLayer,
    compute_squared_distances,
)
from hebbit.trainer.optim.kmeans import fit_class_centers, initialize_prototypes, run_lloyd
from hebbit.trainer.prototypes.base import PrototypeEstimator, apply_scale, fit_feature_scale, sample_rows
from hebbit.trainer.prototypes.extractor import compute_mean_distance, make_gaussian_lookup
from hebbit.trainer.regression import MAX_PRECISION_SAMPLES, ROUNDING_TOLERANCE, Regressor, compute_rmse

WIDTHS = 2.0 ** np.arange(7)  # to try, in typical squared distances to the nearest center
RIDGES = 10.0 ** np.arange(-7, 0)
MAX_VALUES = 2**22  # samples times centers, that the weights are fitted to


@dataclass(kw_only=True, eq=False, repr=False)
class RBFRegressor(PrototypeEstimator, Regressor):
    """`epochs` is the maximum number of k-means iterations."""

    HIDDEN_DESCRIPTION = "the number of centers"

    def learn_values(self, x: Array, targets: Array, signature: Signature, progress: Progress) -> Sequence[Layer]:
        (units,) = self.get_hidden_sizes(x, min(ceil(4 * sqrt(len(x))), len(x), 128))
        rng, bits = np.random.default_rng(self.seed), self.weight_bits or INT16_BITS
        scale = fit_feature_scale(x, signature, headroom=self.HEADROOM)
        x = apply_scale(scale, x)
        centers = run_lloyd(x, initialize_prototypes(x, units, rng), self.epochs or 10)
        distance_layer, *rest = fit_radial_layers(x, targets, np.ones(len(x)), centers, bits, rng)
        if self.weight_bits != INT8_BITS and needs_int16_features([distance_layer, *rest], x, targets):
            distance_layer = NegativeSquaredDistance16Layer(**vars(distance_layer))
        return [scale, distance_layer, *rest]


def needs_int16_features(layers: list[Layer], x: Array, targets: Array) -> bool:
    """Return whether rounding the features to uint8 changes the predictions much, relative to their error."""
    x, targets = sample_rows(x, MAX_PRECISION_SAMPLES), sample_rows(targets, MAX_PRECISION_SAMPLES)
    exact, rounded = (reduce(lambda y, layer: layer.apply(y), layers, inputs) for inputs in (x, np.rint(x * 255) / 255))
    rounding_error, model_error = compute_rmse(rounded, exact, axis=0), compute_rmse(exact, targets, axis=0)
    return bool((rounding_error > ROUNDING_TOLERANCE * model_error).any())


@dataclass(kw_only=True, eq=False, repr=False)
class RBF(PrototypeEstimator, Classifier):
    """The `hidden` centers are shared equally among the classes. `epochs` limits the k-means iterations."""

    HIDDEN_DESCRIPTION = "the number of centers"
    regressor: ClassVar[type[Regressor]] = RBFRegressor

    def fit_classifier(self, x: Array, targets: Array, signature: Signature, progress: Progress) -> Network:
        classes, rng = len(signature.labels), np.random.default_rng(self.seed)
        scale = fit_feature_scale(x, signature)
        x = apply_scale(scale, x)
        count = self.count_prototypes_per_class(x, classes)
        centers = fit_class_centers(x, targets, count, rng, self.epochs or 10).reshape(-1, x.shape[1])
        layers = fit_radial_layers(x, np.eye(classes)[targets], compute_sample_weights(targets, 0.5), centers, 8, rng)
        return build_network(signature, scale, *layers, ArgMaxLayer())


def fit_radial_layers(
    x: Array, d: Array, sample_weights: Array, centers: Array, bits: int, rng: np.random.Generator
) -> list[Layer]:
    """Return the layers from `x` to the targets `d`, with the width and ridge of the lowest estimated test error."""
    centers = (np.rint(centers * 255).clip(0, 254) / 255).astype(np.float32)  # where a board will have them
    rows = rng.permutation(len(x))[: max(MAX_VALUES // len(centers), 4 * len(centers))]
    distances = compute_squared_distances(x[rows], centers).astype(np.float32)
    fits = (
        (error, width, dense)
        for width in WIDTHS * compute_mean_distance(x, centers)
        for error, dense in iter_ridge_fits(
            np.exp(np.maximum(-distances / np.float32(width), -7)), d[rows], sample_weights[rows], bits
        )
    )
    _, width, dense = min(fits, key=lambda fit: fit[0])
    return [NegativeSquaredDistanceLayer(prototypes=centers[:, None]), make_gaussian_lookup(width), dense]


def iter_ridge_fits(y: Array, d: Array, sample_weights: Array, bits: int) -> Iterator[tuple[float, DenseLayer]]:
    """Yield each ridge's estimated error, by generalized cross-validation plus quantization noise, and its layer."""
    fractions = sample_weights.astype(np.float64) / sample_weights.sum()
    y_mean, d_mean, root = fractions @ y, fractions @ d, np.sqrt(fractions)[:, None]
    y, d = (y - y_mean) * root, (d - d_mean) * root
    variances, axes = np.linalg.eigh(y.T @ y)
    variances, projections = variances.clip(0)[:, None], axes.T @ (y.T @ d)
    for ridge in RIDGES:
        solved = projections / (variances + ridge)
        residual = max(np.square(d).sum() - (solved * (2 * projections - variances * solved)).sum(), 0)
        residual_dof = max(1 - (1 + (variances / (variances + ridge)).sum()) / len(y), 1e-3)
        w = axes @ solved
        rounding = (np.square(w).sum() + 4 * np.square(w).max() * variances.sum() * d.shape[1]) / 12 / 4.0**bits
        dense = DenseLayer(weights=w.astype(np.float32), bias=(d_mean - y_mean @ w).astype(np.float32), bits=8)
        yield residual / residual_dof**2 + rounding, dense
