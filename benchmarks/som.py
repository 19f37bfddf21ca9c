"""Compares the self-organizing map with MiniSom, and the training time of k-means and PCA with scikit-learn's."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from minisom import MiniSom
from sklearn import clone, cluster, decomposition
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from threadpoolctl import threadpool_limits

from benchmarks.measure import print_table
from benchmarks.models import get_data_path
from benchmarks.training import load_samples, measure_fit_seconds
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.layers.distance import compute_nearest_distances, compute_squared_distances
from hebbit.trainer.prototypes.competitive import Competitive
from hebbit.trainer.prototypes.pca import PCA
from hebbit.trainer.prototypes.som import SOM, compute_topographic_error

SIDE = 10
MINISOM_RUNS = [(1.0, 5), (2.0, 5), (3.0, 1), (3.0, 5), (4.0, 5)]  # (initial radius, epochs); the default radius is 1


def format_errors(x: Array, prototypes: Array) -> tuple[str, str]:
    distances = compute_squared_distances(x, prototypes)
    return f"{np.sqrt(distances.min(axis=1)).mean():.4f}", f"{compute_topographic_error(-distances, SIDE):.2%}"


def iter_som_rows(data: Path) -> Iterator[Sequence[object]]:
    """Train both on four fifths of a training file, with the same scaling, and evaluate them on the remainder."""
    for name in ("optdigits", "pendigits"):
        x, y = load_samples(get_data_path(data, name, "train"))
        validation_mask = np.arange(len(x)) % 5 == 0
        model = SOM(hidden=(SIDE, SIDE))
        seconds = measure_fit_seconds(model.fit, x[~validation_mask], y[~validation_mask])
        x = model.network_.layers[0].apply(x)
        yield name, "Hebbit", *format_errors(x[validation_mask], model.prototypes_), f"{seconds:.3f} s"
        for radius, epochs in MINISOM_RUNS:
            peer, start = MiniSom(SIDE, SIDE, x.shape[1], sigma=radius, random_seed=0), time.process_time()
            peer.pca_weights_init(x[~validation_mask])
            peer.train(x[~validation_mask], epochs, random_order=True, use_epochs=True)
            seconds = time.process_time() - start
            errors = format_errors(x[validation_mask], peer.get_weights().reshape(SIDE**2, -1))
            yield name, f"MiniSom, radius {radius:g}, epochs {epochs}", *errors, f"{seconds:.3f} s"


def iter_batch_rows(data: Path) -> Iterator[Sequence[object]]:
    """Hebbit's time includes fitting the scaling, so scikit-learn is timed without a scaler and with one.

    The iteration count of k-means depends strongly on its initialization, so its results are means over five seeds.
    """
    for name in ("optdigits", "pendigits", "mnist"):
        x, y = load_samples(get_data_path(data, name, "train"))
        clusterers = [
            (Competitive(hidden=(16,), seed=seed), cluster.KMeans(16, random_state=seed)) for seed in range(5)
        ]
        times = measure_mean_times(clusterers, x, y)
        ratios = [
            compute_nearest_distances(model.network_.layers[0].apply(x), model.prototypes_).sum() / peer.inertia_
            for model, peer in clusterers
        ]
        yield name, "k-means", *times, f"{np.mean(ratios):.3f}"
        yield name, "PCA", *measure_mean_times([(PCA(hidden=(8,)), decomposition.PCA(8))], x, y), None


def measure_mean_times(pairs: Sequence[tuple[Any, Any]], x: Array, y: Array) -> list[str]:
    groups = [(model, peer, make_pipeline(MinMaxScaler(), clone(peer))) for model, peer in pairs]
    means = np.mean([[measure_fit_seconds(estimator.fit, x, y) for estimator in group] for group in groups], axis=0)
    return [f"{1000 * mean:,.1f} ms" for mean in means]


def report(data: Path) -> None:
    with threadpool_limits(1):
        print_table("Maps", ["Data", "Trainer", "Quantization error", "Topographic error", "Time"], iter_som_rows(data))
        columns = ["Data", "Model", "Hebbit", "scikit-learn", "With MinMaxScaler", "Inertia ratio"]
        print_table("Batch training", columns, iter_batch_rows(data))
