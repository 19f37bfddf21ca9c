"""Plots a tour."""

import io
from pathlib import Path

import numpy as np

from hebbit.host.errors import require_library
from hebbit.host.model import PathLike
from hebbit.host.solving.instances import Cities, Instance
from hebbit.host.solving.solve import Solution
from hebbit.host.storage.output import PLOT_CREATOR, write_atomically
from hebbit.trainer.core.errors import InputError, format_option
from hebbit.trainer.core.serialization import Array

FORMATS = (".png", ".svg", ".pdf")


def check_plot(instance: Instance, path: Path) -> Cities:
    """Return `instance`, or raise InputError if it cannot be plotted to `path`."""
    if not isinstance(instance, Cities):
        raise InputError(f"only a tour can be plotted, and this is a quadratic cost: leave out {format_option('plot')}")
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"cannot plot to {path}: end its name with {', '.join(FORMATS)}")
    require_library("matplotlib", "plotting")
    return instance


def plot_tour(solution: Solution, path: PathLike) -> None:
    """Write a plot of the tour to `path`, whose suffix is one of FORMATS."""
    cities = check_plot(solution.instance, path := Path(path))
    if solution.answer is None:
        raise InputError("there is no tour to plot")
    from matplotlib.figure import Figure

    points = (
        _embed_in_plane(cities.table) if cities.points is None or cities.points.shape[1] < 2 else cities.points[:, :2]
    )
    figure = Figure(figsize=(7, 7), layout="constrained")
    axes = figure.add_subplot(aspect="equal", adjustable="datalim")
    axes.plot(*points[[*solution.answer, solution.answer[0]]].T, "o-", markersize=4)
    for name, (x, y) in zip(cities.names, points, strict=True):
        axes.annotate(str(name), (x, y), (4, 4), textcoords="offset points", fontsize=8, parse_math=False)
    subtitle = "\nplaced by their distances" if cities.points is None else ""
    axes.set_title(f"{len(points)} cities, length {solution.cost:,.10g}{subtitle}")
    stream = io.BytesIO()
    figure.savefig(stream, format=path.suffix[1:].lower(), metadata={"Creator": PLOT_CREATOR})
    write_atomically(path, stream.getvalue())


def _embed_in_plane(distances: Array) -> Array:
    """Return points of shape (cities, 2) that approximate `distances`, by classical multidimensional scaling."""
    centering = np.eye(len(distances)) - 1 / len(distances)
    values, vectors = np.linalg.eigh(centering @ distances**2 @ centering / -2)
    return np.asarray(vectors[:, :-3:-1] * np.sqrt(values[:-3:-1].clip(0)))
