"""Count the raw inputs that a model saturates on."""

from array import array
from typing import Any


def count_out_of_range(keys: "Any", packed_bounds: bytes, stride: int) -> int:
    """`packed_bounds` holds each input's lowest and highest key as int32, `stride` words before the next input's."""
    bounds = array("i", packed_bounds)
    return sum(not bounds[i * stride] <= key <= bounds[i * stride + 1] for i, key in enumerate(keys))
