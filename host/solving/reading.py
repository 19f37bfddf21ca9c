"""Reads an instance from a file, inferring the kind of problem and the table's layout."""

import logging
import os
from pathlib import Path

import numpy as np

from hebbit.codegen.solvers import check_city_count, check_problem_size
from hebbit.host.data.readers.arrays import read_array, translate_read_errors
from hebbit.host.solving.instances import Cities, Instance, Names, QuadraticCost, validate_matrix
from hebbit.host.solving.sheet import Sheet, read_sheet
from hebbit.host.solving.tsplib import is_tsplib, read_tsplib
from hebbit.trainer.core.errors import InputError, format_option
from hebbit.trainer.core.serialization import Array

logger = logging.getLogger(__name__)

MAX_FILE_BYTES = 2 * 2**20  # twice the largest instance, written out in full precision
LAYOUTS = {
    "points": "a city's coordinates in each row",
    "distances": "a table of distances",
    "matrix": "a matrix of costs",
    "terms": "an `i j value` list of costs",
}
_EARTH_RADIUS = 6371.0088  # km


def read_instance(path: str | os.PathLike[str], layout: str | None = None) -> Instance:
    """Read a TSPLIB, text or `.npy` file. `layout`, one of LAYOUTS, is needed only for an ambiguous table.

    Raises InputError if the file is missing, malformed, ambiguous or too large.
    """
    path = Path(path)
    if layout is not None and layout not in LAYOUTS:
        raise InputError(f"there is no layout {layout!r}: choose from {', '.join(LAYOUTS)}")
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    try:
        return _read_file(path, layout)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _read_file(path: Path, layout: str | None) -> Instance:
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise InputError(
            f"it is over the limit of {MAX_FILE_BYTES >> 20} MiB, which holds any instance that Hebbit solves"
        )
    if path.suffix.lower() == ".npy":
        with path.open("rb") as file, translate_read_errors("it", "a .npy"):
            array = read_array(file, size, "it")
        return _from_numbers(validate_matrix(array, "its values"), None, layout)
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeError:
        raise InputError('it is not UTF-8 text: save it as "CSV UTF-8" or .npy') from None
    if not is_tsplib(text):
        return _from_sheet(read_sheet(text), layout)
    if layout is not None:
        raise InputError(f"it is TSPLIB, which states its own layout: leave out {format_option('layout')}")
    return read_tsplib(text)


def _from_sheet(sheet: Sheet, layout: str | None) -> Instance:
    columns = range(len(sheet.header))
    numeric = [column for column in columns if sheet.is_numeric(column)]
    name = sheet.find_column("name", "city", "id", "node", "index", "label")
    if name is None:
        has_unnamed_index = any(sheet.header) and not sheet.header[0]
        name = next((column for column in columns if column not in numeric), 0 if has_unnamed_index else None)
    names = None if name is None else _parse_names(sheet.get_cells(name))
    numeric = [column for column in numeric if column != name]
    square = len(numeric) == len(sheet.rows) and [sheet.header[column] for column in numeric] == names
    if layout in (None, "points") and not square:
        latitude, longitude = sheet.find_column("lat", "latitude"), sheet.find_column("lon", "long", "lng", "longitude")
        if latitude is not None and longitude is not None:
            return _from_geographic(sheet.parse_numbers([longitude, latitude]), names)
        axes = [sheet.find_column(axis) for axis in "xyz"]
        if None not in axes[:2]:
            return Cities.at(sheet.parse_numbers([axis for axis in axes if axis is not None]), names)
    if not numeric:
        raise InputError("it has no column of numbers: put , ; tabs or spaces between the cells")
    if [sheet.find_column(index) for index in "ij"] == numeric[:2] and len(numeric) == 3:
        layout = layout or "terms"
    return _from_numbers(sheet.parse_numbers(numeric), names, layout)


def _parse_names(texts: list[str]) -> Names:
    return [int(text) for text in texts] if all(text.isdecimal() and len(text) < 16 for text in texts) else texts


def _from_numbers(x: Array, names: Names | None, layout: str | None) -> Instance:
    match layout or _infer_layout(x):
        case "distances":
            return Cities.apart(x, names)
        case "matrix":
            return QuadraticCost.of(x, names)
        case "terms":
            return _from_terms(x)
    if names is None and _is_numbered(x):
        x, names = x[:, 1:], x[:, 0].astype(int).tolist()
    return Cities.at(x, names)


def _infer_layout(x: Array) -> str:
    rows, columns = x.shape
    distances = rows == columns > 2 and x.min() >= 0 and not x.diagonal().any() and x.any()
    terms = columns == 3 and _has_only_indices(x[:, :2]) and not distances
    numbered = columns == 3 and _is_numbered(x)
    fits = {
        "points": (columns == 2 and rows > 2) or numbered,
        "distances": distances,  # read as costs, its optimum would trivially be all zeros
        "matrix": rows == columns and not distances,
        "terms": terms and not (numbered and x[:, 1].max() > rows + 1),
    }
    layouts = [layout for layout, fit in fits.items() if fit]
    if len(layouts) != 1:
        choices = ", or ".join(
            f"{format_option('layout', layout)} for {LAYOUTS[layout]}" for layout in layouts or LAYOUTS
        )
        raise InputError(f"it is not clear what its {rows:,} rows of {columns:,} numbers are. Give {choices}")
    if layouts == ["distances"]:
        logger.warning("taking the table as distances between cities")
    return layouts[0]


def _is_numbered(x: Array) -> bool:
    return x.shape[1] > 2 and len(x) > 2 and x[0, 0] in (0, 1) and bool((np.diff(x[:, 0]) == 1).all())


def _has_only_indices(x: Array) -> bool:
    return bool(((x >= 0) & (x < 2**31) & (x == np.floor(x))).all())


def _from_terms(x: Array) -> QuadraticCost:
    """Sum `i j value` rows into a matrix. Indices start at 1, unless a 0 occurs."""
    if x.shape[1] != 3 or not _has_only_indices(x[:, :2]):
        raise InputError("each row of a list of costs must hold two non-negative integers, and then a value")
    first, last = min(int(x[:, :2].min()), 1), int(x[:, :2].max())
    check_problem_size(last + 1 - first, "variables")
    table = np.zeros((last + 1, last + 1))
    np.add.at(table, (x[:, 0].astype(int), x[:, 1].astype(int)), x[:, 2])
    return QuadraticCost.of(table[first:, first:], range(first, last + 1))


def _from_geographic(points: Array, names: Names | None) -> Cities:
    """Compute great-circle distances from (longitude, latitude) in degrees, by the haversine formula."""
    check_city_count(len(points))
    if (np.abs(points) > (360, 90)).any():
        raise InputError("it has a latitude beyond 90 degrees or a longitude beyond 360: check the columns' headings")
    logger.warning("distances are kilometres along the surface of the Earth")
    longitude, latitude = np.radians(points).T
    latitude_term, longitude_term = (np.sin((angle[:, None] - angle) / 2) ** 2 for angle in (latitude, longitude))
    haversine = latitude_term + np.outer(np.cos(latitude), np.cos(latitude)) * longitude_term
    return Cities.apart(2 * _EARTH_RADIUS * np.arcsin(np.sqrt(haversine.clip(0, 1))), names, points)
