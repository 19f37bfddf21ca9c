"""Training time against scikit-learn's MLPClassifier, for the same float32 data, shape, batch size and epochs."""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from benchmarks.measure import print_table
from benchmarks.models import get_data_path
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.mlp import MLP

# Data, hidden units, batch size, epochs.
CASES = [("pendigits", 64, 200, 200), ("optdigits", 64, 200, 200), ("mnist", 128, 200, 20)]


def load_samples(path: Path) -> tuple[Array, Array]:
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            x, y = arrays["x_train"], arrays["y_train"]
    else:
        table = np.loadtxt(path, delimiter=",", skiprows=1)
        x, y = table[:, :-1], table[:, -1].astype(int)
    return (x.reshape(len(x), -1) / x.max()).astype(np.float32), y


def measure_fit_seconds(fit: Callable[[Array, Array], object], x: Array, y: Array) -> float:
    """Return the minimum CPU time of three calls of `fit`."""
    times = []
    for _ in range(3):
        start = time.process_time()
        fit(x, y)
        times.append(time.process_time() - start)
    return min(times)


def iter_rows(data: Path) -> Iterator[Sequence[object]]:
    for name, units, batch, epochs in CASES:
        x, y = load_samples(get_data_path(data, name, "train"))
        hebbit_seconds = measure_fit_seconds(MLP(hidden=(units,), batch_size=batch, epochs=epochs, augment=0).fit, x, y)
        sklearn_seconds = measure_fit_seconds(
            MLPClassifier((units,), batch_size=batch, max_iter=epochs, n_iter_no_change=epochs).fit, x, y
        )
        yield (
            name,
            units,
            batch,
            epochs,
            f"{hebbit_seconds:.2f} s",
            f"{sklearn_seconds:.2f} s",
            f"{sklearn_seconds / hebbit_seconds:.2f}x",
        )


def report(data: Path) -> None:
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        print_table(
            "Training", ["Data", "Hidden", "Batch", "Epochs", "Hebbit", "scikit-learn", "Ratio"], iter_rows(data)
        )
