"""Counterpropagation: a competitive layer picks a winner, and an outstar layer recalls that winner's targets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hebbit.trainer.core.network import Layer, Signature
from hebbit.trainer.core.progress import Progress
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.layers.dense import ActivationLayer, ArgMaxLayer, DenseLayer, make_integer_dense
from hebbit.trainer.layers.distance import NegativeSquaredDistanceLayer
from hebbit.trainer.layers.encoding import ThermometerLayer
from hebbit.trainer.optim.kmeans import assign_clusters, compute_cluster_totals
from hebbit.trainer.prototypes.base import apply_scale, fit_feature_scale
from hebbit.trainer.prototypes.competitive import Competitive, compute_instar_update
from hebbit.trainer.regression import Regressor


def compute_outstar_update(w: Array, x: Array, d: Array, rate: float) -> Array:
    """Return Δw = η x (d - w), where x is 1 for the winner: the instar rule with input and output exchanged."""
    return compute_instar_update(w, d, x, rate)


@dataclass(kw_only=True, eq=False, repr=False)
class Outstar(Regressor):
    """Takes the options of the competitive layer. The `batch` rule gives each winner the mean of its targets."""

    hidden: tuple[int, ...] | None = None
    epochs: int | None = None
    rule: str = "batch"
    learning_rate: float = 0.1
    forgetting: float = 0.001

    def learn_values(self, x: Array, targets: Array, signature: Signature, progress: Progress) -> Sequence[Layer]:
        layer = Competitive()
        layer.set_params(**{option: getattr(self, option) for option in layer.get_params()})
        scale = fit_feature_scale(x, signature, headroom=self.HEADROOM)
        x = apply_scale(scale, x)
        prototypes = layer.fit_prototypes(x, progress)
        units, assignments = len(prototypes), assign_clusters(x, prototypes)
        if self.rule == "batch":
            sums, counts = compute_cluster_totals(targets, assignments, units)
            w = sums / counts.clip(1)
        else:
            w = np.zeros((units, targets.shape[1]))
            for (row,), decay in layer.iter_batches(len(x), 1, 10_000, lambda done, total: None):
                winner = np.arange(units) == assignments[row]
                w += compute_outstar_update(w, winner, targets[row], self.learning_rate * decay)
        recall = DenseLayer(weights=w.astype(np.float32), bias=np.zeros(w.shape[1], np.float32), bits=8)
        distances = NegativeSquaredDistanceLayer(prototypes=prototypes[:, None])
        return [scale, distances, ArgMaxLayer(), *make_one_hot_layers(units), recall]


def make_one_hot_layers(units: int) -> list[Layer]:
    """Return layers from the winner's index to a one-hot code, as differences of adjacent thermometer bits."""
    edges = np.eye(units, dtype=np.float32) - np.eye(units, k=-1, dtype=np.float32)
    return [
        ThermometerLayer(levels=np.arange(units)[None] - 0.5),
        make_integer_dense(edges, np.full(units, -1), bits=2),
        ActivationLayer(function="step"),
    ]
