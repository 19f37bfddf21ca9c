"""The base class and random generator of the optimization ops, which read a matrix's lower triangle and a seed."""

from dataclasses import dataclass

import numpy as np

from hebbit.codegen.ir import Op
from hebbit.trainer.core.serialization import Array

MAX_PROBLEM_SIZE = 180  # rows. A larger triangle would not fit in a buffer
NO_TOUR = -1

# About -16 log2(bits / 2^16), linear between powers of two. Uniform bits give an exponential distribution.
_fraction, _exponent = np.frexp(np.arange(2**16) | 1)
NEGATIVE_LOG2: Array = 16 * (16 - _exponent.astype(np.int64)) + 31 - (32 * _fraction).astype(np.int64)


@dataclass(frozen=True, kw_only=True, eq=False)
class SearchOp(Op):
    """One optimization attempt on one instance. It writes a solution of `size` elements, and that solution's cost."""

    size: int
    sweeps: int


def compute_input_size(size: int, *, diagonal: bool) -> int:
    """Return the element count of a `size` by `size` lower triangle, with or without its diagonal, plus a seed."""
    return size * (size - 1) // 2 + size * diagonal + 1


def unpack_triangle(x: Array, size: int, *, diagonal: bool) -> tuple[Array, Array]:
    """Return each sample's symmetric matrix, shape (sample_count, size, size), and initial generator state."""
    rows, columns = np.tril_indices(size, diagonal - 1)
    tables = np.zeros((len(x), size, size), np.int32)
    tables[:, rows, columns] = tables[:, columns, rows] = x[:, :-1]
    return tables, (x[:, -1].astype(np.int64) & 0xFFFF) * 0x2545F491 % 2**30


def advance_random[Integers: (int, Array)](state: Integers) -> tuple[Integers, Integers]:
    """Advance the linear congruential generator, and return its new state and 16 random bits."""
    state = (state * 1664525 + 1013904223) & (2**30 - 1)
    return state, state >> 14
