"""Integer limits, the rounding rule (nearest, ties up) and bit packing."""

import numpy as np
from numpy.typing import ArrayLike

from hebbit.trainer.core.serialization import Array

INT32_MIN, INT32_MAX = -(2**31), 2**31 - 1
INT16_MAX, UINT16_MAX = 2**15 - 1, 2**16 - 1


def rounding_shift_right(values: Array, shift: int | Array) -> Array:
    """Return values / 2**shift as int64, rounded to nearest with ties up, as the runtime does."""
    rounded: Array = (values.astype(np.int64) + ((1 << shift) >> 1)) >> shift
    return rounded


def round_half_up(values: ArrayLike) -> Array:
    """Round floats to int64 with ties up, saturating at ±2**62."""
    rounded: Array = np.floor(np.clip(np.asarray(values, np.float64), -(2.0**62), 2.0**62) + 0.5).astype(np.int64)
    return rounded


def pad_rows(rows: Array, multiple: int) -> Array:
    """Pad each row with zeros to a length that is a multiple of `multiple`."""
    return np.pad(rows, ((0, 0), (0, -rows.shape[1] % multiple)))


def pack_bit_rows(rows: Array) -> Array:
    """Pack each row into little-endian uint32 words, with a bit set for each positive element."""
    return np.ascontiguousarray(np.packbits(pad_rows(rows > 0, 32), axis=1, bitorder="little")).view("<u4")
