"""Learning vector quantization: labelled prototypes, attracted by samples of their class and repelled by others."""

from dataclasses import dataclass

import numpy as np

from hebbit.trainer.core.network import Network, Signature, build_network
from hebbit.trainer.core.progress import Progress
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.estimator import Classifier
from hebbit.trainer.layers.dense import ArgMaxLayer
from hebbit.trainer.layers.distance import NegativeSquaredDistanceLayer, compute_squared_distances
from hebbit.trainer.optim.kmeans import fit_class_centers, sum_by_cluster
from hebbit.trainer.prototypes.base import PrototypeEstimator, apply_scale, fit_feature_scale

SHARPNESS = 4  # how tightly the updates concentrate on the class boundaries


@dataclass(kw_only=True, eq=False, repr=False)
class LVQ(PrototypeEstimator, Classifier):
    """The nearest prototype's class wins. `hidden` prototypes are shared equally among the classes, rounding up."""

    HIDDEN_DESCRIPTION = "the number of prototypes"

    learning_rate: float = 0.1  # initial: it decays to zero

    def fit_classifier(self, x: Array, targets: Array, signature: Signature, progress: Progress) -> Network:
        self.check_number("learning_rate", 1e-6, 1)
        classes = len(signature.labels)
        count_per_class = self.count_prototypes_per_class(x, classes)
        scale = fit_feature_scale(x, signature)
        x = apply_scale(scale, x)
        w = fit_class_centers(x, targets, count_per_class, np.random.default_rng(self.seed)).reshape(-1, x.shape[1])
        prototype_classes = np.arange(classes).repeat(count_per_class)
        for rows, decay in self.iter_batches(len(x), 64, 1000, progress):
            update = compute_lvq_update(w, prototype_classes, x[rows], targets[rows])
            w = (w + self.learning_rate * decay * update).clip(0, 1)
        self.prototypes_ = w.reshape(classes, count_per_class, -1).astype(np.float32)
        return build_network(signature, scale, NegativeSquaredDistanceLayer(prototypes=self.prototypes_), ArgMaxLayer())


def compute_lvq_update(w: Array, prototype_classes: Array, x: Array, targets: Array) -> Array:
    """Return Δw / η = ±g (x - w): plus for each sample's nearest same-class prototype, minus for its nearest other.

    As in generalized LVQ, g is largest where the two are equally near, and each moves in proportion to the other's
    distance, which keeps the repulsion from diverging.
    """
    distances, is_same_class = compute_squared_distances(x, w) + 1e-12, prototype_classes == targets[:, None]
    same, other = np.where(is_same_class, distances, np.inf), np.where(is_same_class, np.inf, distances)
    ratio = same.min(axis=1) / (same.min(axis=1) + other.min(axis=1))
    g = 1 - np.tanh(SHARPNESS * (2 * ratio - 1)) ** 2
    moved, gains = np.r_[same.argmin(axis=1), other.argmin(axis=1)], np.r_[g * (1 - ratio), -g * ratio]
    total_gains = np.bincount(moved, np.abs(gains), len(w)).clip(1)  # so that no batch overshoots
    return sum_by_cluster(np.r_[x, x] - w[moved], moved, len(w), gains) / total_gains[:, None]
