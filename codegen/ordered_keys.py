"""Order-preserving int32 keys, by which a board compares raw inputs of any type without floating point.

An integer is its own key. The key of a float32 is the bit pattern of its magnitude, with its sign.
"""

import numpy as np

from hebbit.codegen.arithmetic import INT32_MAX, INT32_MIN
from hebbit.trainer.core.serialization import Array

INFINITY_KEY = 0x7F80_0000


def encode_keys(values: Array, *, is_float: bool) -> Array:
    """Return the key of each value, as int64."""
    if not is_float:
        return values.astype(np.int64)
    words = values.astype(np.float32).view(np.int32).astype(np.int64)
    return np.where(words < 0, -(words & INT32_MAX), words)


def decode_keys(keys: Array, *, is_float: bool) -> Array:
    """Return the value of each key, as float64, which is exact."""
    if not is_float:
        return keys.astype(np.float64)
    values: Array = np.copysign(np.abs(keys).astype(np.int32).view(np.float32).astype(np.float64), keys)
    return values


def floor_to_keys(values: Array, *, is_float: bool) -> Array:
    """Return the key of the greatest int32 or float32 at or below each value, saturating at the finite range."""
    if not is_float:
        return np.floor(np.clip(values, INT32_MIN, INT32_MAX)).astype(np.int64)
    limit = float(np.finfo(np.float32).max)
    clipped = np.clip(values, -limit, limit)
    keys = encode_keys(clipped, is_float=True)
    floors: Array = keys - (decode_keys(keys, is_float=True) > clipped)
    return floors


def ceil_to_keys(values: Array, *, is_float: bool) -> Array:
    """Return the key of the least int32 or float32 at or above each value, saturating at the finite range."""
    if not is_float:
        return floor_to_keys(np.ceil(values), is_float=False)
    return -floor_to_keys(-values, is_float=True)
