"""Validates the patterns that a memory stores, and derives its signature from them."""

import numpy as np
from numpy.typing import ArrayLike

from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.inputs import InputType
from hebbit.trainer.core.network import Signature
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.core.signatures import MemorySignature
from hebbit.trainer.estimator import Estimator


def validate_partners(y: ArrayLike, count: int) -> Array:
    """Return `y` with a row for each of `count` patterns, or raise InputError."""
    rows = np.asarray(y)
    if rows.dtype.kind not in "buif" or rows.shape[:1] != (count,) or not rows.size:
        raise InputError(f"y is {rows.dtype} of shape {rows.shape}: give a row of numbers for each of the {count} in x")
    return rows.reshape(count, -1)


MAX_UNITS = 4096


MAX_PATTERNS = 4096


def select_byte_type(memory: Estimator, off: int) -> InputType:
    """Return the input type of a memory whose lower value is `off`."""
    memory.check_choice("input_type", (None, "uint8", "int8"))
    return memory.input_type or ("int8" if off < 0 else "uint8")


def make_signature(memory: Estimator, signature: Signature, off: int, on: int) -> MemorySignature:
    """Return `signature` with a byte input type and the memory's two values."""
    return MemorySignature(
        input_type=select_byte_type(memory, off),
        input_shape=signature.input_shape,
        features=signature.features,
        values=(off, on),
    )


def check_size(x: Array) -> None:
    """Raise InputError if the patterns `x`, shape (patterns, units), are too many or too large."""
    count, units = x.shape
    if units > MAX_UNITS or count > MAX_PATTERNS:
        raise InputError(
            f"found {count:,} patterns of {units:,} values, but a memory holds at most {MAX_PATTERNS:,} "
            f"patterns of {MAX_UNITS:,}: use fewer or smaller patterns"
        )


def find_binary_values(x: Array) -> tuple[int, int]:
    """Return the raw values for off and on. Raise InputError unless `x` has exactly two, which fit a byte."""
    values = np.unique(x)
    shown = ", ".join(f"{value:g}" for value in values[:4]) + (", ..." if len(values) > 4 else "")
    if len(values) != 2:
        raise InputError(
            f"a memory stores patterns of two values, such as 0 and 1, but these hold {len(values):,} ({shown}): "
            "make each value on or off first, and leave out any label column"
        )
    off, on = (int(value) for value in values)
    if (values != (off, on)).any() or not ((off >= 0 and on <= 255) or (off >= -128 and on <= 127)):
        raise InputError(f"a memory's two values must fit a byte, but these are {shown}: use 0 and 1, or -1 and 1")
    return off, on
