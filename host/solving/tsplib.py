"""Symmetric travelling-salesman instances in the TSPLIB format, with its own rules for rounding distances."""

import re
from collections.abc import Callable

import numpy as np

from hebbit.codegen.solvers import check_city_count
from hebbit.host.data.text.numbers import NumberReader
from hebbit.host.solving.instances import Cities
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.serialization import Array

_SECTION = re.compile(r"\b([A-Z_]+_SECTION|EOF)\b[ \t]*:?", re.IGNORECASE)
_PI, _EARTH_RADIUS = 3.141592, 6378.388  # TSPLIB's, on which its published lengths depend


def is_tsplib(text: str) -> bool:
    """Return whether `text` has a TSPLIB keyword at the start of a line."""
    return bool(re.search(r"^[ \t]*(DIMENSION[ \t]*:|NODE_COORD_SECTION|EDGE_WEIGHT_SECTION)", text, re.M | re.I))


def read_tsplib(text: str) -> Cities:
    """Parse a TSPLIB file. Raises InputError if it is malformed or is not a symmetric TSP."""
    head, *rest = _SECTION.split(re.sub(r"(?im)^[ \t]*(NAME|COMMENT)\b.*", "", text))
    sections = {name.upper(): body.split() for name, body in zip(rest[::2], rest[1::2], strict=True)}
    keys = dict(re.findall(r"(\w+)[ \t]*:[ \t]*(\S+)", head.upper()))
    if keys.get("TYPE", "TSP") != "TSP":
        raise InputError(f"its TYPE is {keys['TYPE']}, and Hebbit solves only TSP, the symmetric problem")
    if "FIXED_EDGES_SECTION" in sections:
        raise InputError("it has a FIXED_EDGES_SECTION, and Hebbit does not support fixed edges")
    if not re.fullmatch(r"[0-9]{1,9}", keys.get("DIMENSION", "")):
        raise InputError("it does not give the number of cities: add a line such as DIMENSION: 10")
    size = int(keys["DIMENSION"])
    check_city_count(size)

    def read_numbers(section: str, count: int) -> Array:
        if len(cells := sections.get(section, [])) != count:
            raise InputError(f"its {section} has {len(cells):,} values, but {size} cities need {count:,}: correct it")
        return NumberReader(".").read(cells, lambda index: f"value {index + 1} of its {section}")

    def read_nodes(section: str) -> tuple[list[int], Array]:
        rows = read_numbers(section, 3 * size).reshape(size, 3)
        if len(set(names := list(map(int, rows[:, 0].tolist())))) < size or (rows[:, 0] % 1).any():
            raise InputError(f"its {section} must give each city a unique integer, and then x and y")
        return names, rows[:, 1:]

    rule = _get_choice(keys, "EDGE_WEIGHT_TYPE", [*_DISTANCES, "EXPLICIT"])
    if rule != "EXPLICIT":
        names, points = read_nodes("NODE_COORD_SECTION")
        return Cities.apart(_DISTANCES[rule](points), names, points[:, ::-1] if rule == "GEO" else points)
    layouts = _make_layout_masks(size)
    mask = layouts[_get_choice(keys, "EDGE_WEIGHT_FORMAT", list(layouts))]
    table = np.zeros((size, size))
    table[mask] = read_numbers("EDGE_WEIGHT_SECTION", int(mask.sum()))
    display_points = None
    if "DISPLAY_DATA_SECTION" in sections:
        names, points = read_nodes("DISPLAY_DATA_SECTION")
        display_points = points[np.argsort(names)]
    return Cities.apart(np.where(mask, table, table.T), points=display_points)


def _get_choice(keys: dict[str, str], key: str, known: list[str]) -> str:
    if keys.get(key) not in known:
        raise InputError(f"its {key} is {keys.get(key, 'missing')}, and Hebbit reads {', '.join(known)}")
    return keys[key]


def _make_layout_masks(size: int) -> dict[str, Array]:
    """Return each format's mask of listed cells. A triangle by columns equals the opposite triangle by rows."""
    layouts = {"FULL_MATRIX": np.ones((size, size), bool)}
    for diagonal, offset in (("", -1), ("DIAG_", 0)):
        lower = np.tri(size, k=offset, dtype=bool)
        layouts[f"LOWER_{diagonal}ROW"] = layouts[f"UPPER_{diagonal}COL"] = lower
        layouts[f"UPPER_{diagonal}ROW"] = layouts[f"LOWER_{diagonal}COL"] = lower.T
    return layouts


def _compute_squared_distances(points: Array) -> Array:
    return np.asarray(np.square(points[:, None] - points).sum(axis=2))


def _compute_geo_distances(points: Array) -> Array:
    """Apply TSPLIB's GEO formula to (latitude, longitude) in degrees.minutes."""
    minutes, degrees = np.modf(points)
    latitude, longitude = (_PI * (degrees + 5 * minutes / 3) / 180).T
    q1, q2, q3 = (
        np.cos(x) for x in (longitude[:, None] - longitude, latitude[:, None] - latitude, latitude[:, None] + latitude)
    )
    cosine = ((1 + q1) * q2 - (1 - q1) * q3) / 2
    return np.asarray(np.floor(_EARTH_RADIUS * np.arccos(cosine.clip(-1, 1)) + 1))


_DISTANCES: dict[str, Callable[[Array], Array]] = {
    "EUC_2D": lambda points: np.floor(np.sqrt(_compute_squared_distances(points)) + 0.5),
    "CEIL_2D": lambda points: np.ceil(np.sqrt(_compute_squared_distances(points))),
    "ATT": lambda points: np.ceil(np.sqrt(_compute_squared_distances(points) / 10)),
    "GEO": _compute_geo_distances,
}
