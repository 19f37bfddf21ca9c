"""Problem instances in the user's units, and their conversion to a solver's input."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hebbit.codegen.arithmetic import round_half_up
from hebbit.codegen.program import Program
from hebbit.codegen.solvers import check_city_count, check_problem_size, create_quadratic_solver, create_tour_solver
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.serialization import Array

logger = logging.getLogger(__name__)

Names = Sequence[int] | Sequence[str]
SEED_COUNT = 2**16
_MAX_MAGNITUDE = 1e150  # squares and sums of these stay finite


@dataclass(frozen=True, eq=False)
class Instance(ABC):
    """A problem given by a square matrix."""

    table: Array  # square, of floats
    names: Names  # of the cities or variables

    @abstractmethod
    def build_solver(self, method: str = "anneal") -> Program: ...

    @abstractmethod
    def pack_triangle(self) -> Array:
        """Return the table's lower triangle, row by row, quantized to the solver's input type."""

    @abstractmethod
    def compute_cost(self, solution: Array) -> float:
        """Return the cost of `solution` from the float table, unaffected by quantization."""

    def patterns(self, attempts: int = 1, seed: int = 0) -> Array:
        """Return the solver's input for each attempt, shape (attempts, inputs)."""
        triangle = self.pack_triangle()
        seeds = np.random.default_rng(seed).choice(SEED_COUNT, attempts, replace=False).astype(triangle.dtype)
        return np.column_stack([np.tile(triangle, (attempts, 1)), seeds])


@dataclass(frozen=True, eq=False)
class Cities(Instance):
    """A travelling-salesman instance."""

    points: Array | None = None  # coordinates, for plotting

    @classmethod
    def at(cls, points: ArrayLike, names: Names | None = None) -> Cities:
        """Create an instance with Euclidean distances between `points`, shape (cities, axes)."""
        x = validate_matrix(points, "the coordinates")
        check_city_count(len(x))
        return cls.apart(np.linalg.norm(x[:, None] - x, axis=2), names, x)

    @classmethod
    def apart(cls, distances: ArrayLike, names: Names | None = None, points: Array | None = None) -> Cities:
        """Create an instance from a symmetric, non-negative matrix of `distances`. Its diagonal is ignored."""
        table = _validate_square_matrix(distances, "the distances")
        check_city_count(len(table))
        names = _validate_names(names, len(table))
        np.fill_diagonal(table, 0)
        for i, j in np.argwhere((table < 0) | ~np.isclose(table, table.T, rtol=1e-9, atol=0))[:1].tolist():
            raise InputError(
                f"from city {names[i]} to {names[j]} is {table[i, j]:g}, and back is {table[j, i]:g}: "
                "distances must be the same both ways, and not negative"
            )
        return cls(table, names, points)

    def build_solver(self, method: str = "anneal") -> Program:
        return create_tour_solver(len(self.table), method)

    def pack_triangle(self) -> Array:
        return _quantize(self.table[np.tril_indices(len(self.table), -1)], np.uint16)

    def compute_cost(self, solution: Array) -> float:
        return float(self.table[solution, np.roll(solution, 1)].sum())


@dataclass(frozen=True, eq=False)
class QuadraticCost(Instance):
    """The sum of table[i, j] x[i] x[j] over all i and j, where each x is 0 or 1."""

    @classmethod
    def of(cls, matrix: ArrayLike, names: Names | None = None) -> QuadraticCost:
        """Create an instance from a square `matrix` of costs."""
        table = _validate_square_matrix(matrix, "the costs")
        check_problem_size(len(table), "variables")
        return cls(table, _validate_names(names, len(table)))

    def build_solver(self, method: str = "anneal") -> Program:
        return create_quadratic_solver(len(self.table), method)

    def pack_triangle(self) -> Array:
        return _quantize((self.table + np.triu(self.table, 1).T)[np.tril_indices(len(self.table))], np.int16)

    def compute_cost(self, solution: Array) -> float:
        return float(solution @ self.table @ solution) + 0.0  # never -0


def _quantize(values: Array, dtype: type[np.uint16] | type[np.int16]) -> Array:
    """Scale to the full range of `dtype` by a power of two, so that integers within that range stay exact."""
    max_value = np.iinfo(dtype).max
    scaled = np.ldexp(values, max_value.bit_length() - int(np.frexp(np.abs(values).max())[1]))
    quantized = round_half_up(scaled).clip(-max_value, max_value)
    if 10 * (underflow_count := np.count_nonzero(values) - np.count_nonzero(quantized)) > np.count_nonzero(values):
        logger.warning(
            f"{underflow_count:,} numbers are so small relative to the largest that they round to 0 in 16 bits"
        )
    return quantized.astype(dtype)


def validate_matrix(values: ArrayLike, description: str) -> Array:
    """Return `values` as a float64 matrix. Raises InputError unless it is non-empty and every value is finite."""
    x = np.asarray(values)
    if x.dtype.kind not in "buif" or x.ndim != 2 or not x.size:
        raise InputError(f"{description} are {x.dtype} of shape {x.shape}: expected a table of numbers")
    x = x.astype(np.float64)
    for row, column in np.argwhere(~(np.abs(x) < _MAX_MAGNITUDE))[:1]:
        raise InputError(f"{description} hold {x[row, column]} in row {row + 1}, column {column + 1}: correct it")
    return x


def _validate_square_matrix(values: ArrayLike, description: str) -> Array:
    x = validate_matrix(values, description)
    if x.shape[0] != x.shape[1]:
        raise InputError(f"{description} have {x.shape[0]:,} rows and {x.shape[1]:,} columns: expected a square table")
    return x


def _validate_names(names: Names | None, count: int) -> Names:
    if names is not None and len(names) != count:
        raise InputError(f"there are {len(names)} names for {count} rows: give one for each")
    return range(1, count + 1) if names is None else names
