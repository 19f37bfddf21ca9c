"""The types in which a board takes its raw input."""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from hebbit.trainer.core.errors import InputError, format_option
from hebbit.trainer.core.images import is_image_data
from hebbit.trainer.core.serialization import Array

InputType = Literal["uint8", "int8", "int16", "uint16", "int32", "float32"]
INPUT_TYPES: tuple[InputType, ...] = get_args(InputType)


def infer_input_type(x: Array, *, is_image: bool | None = None) -> InputType:
    """Return uint8 for images of bytes, int32 for other integers, and float32 for the rest.

    A type that only just held the training data would wrap a later, larger reading where C converts it.

    Args:
        x: The samples, shape (samples, ...).
        is_image: None detects images from the data.
    """
    chunks = np.array_split(x, 1 + x.size // 2**16) if x.dtype.kind == "f" else ()
    if not all((chunk == np.rint(chunk)).all() for chunk in chunks):
        return "float32"
    low, high = x.min().item(), x.max().item()
    if low >= 0 and high <= 255 and (is_image_data(x) if is_image is None else is_image):
        return "uint8"
    return "int32" if low >= -(2**31) and high < 2**31 else "float32"


def convert_inputs(samples: ArrayLike, input_type: InputType, features: Sequence[str] = ()) -> Array:
    """Return `samples` in the board's `input_type`, shape (samples, inputs). `features` names columns in errors.

    Raises:
        InputError: If a value is not finite, or `input_type` cannot represent it. Nothing wraps or is truncated.
    """
    x = np.asarray(samples)
    if x.dtype.kind not in "buif":
        raise InputError(f"samples must be numbers, but these are of type {x.dtype}")
    if x.ndim < 2:
        raise InputError(f"expected an array with a row for each sample, but found one of shape {x.shape}")
    x = x.reshape(len(x), int(np.prod(x.shape[1:])))
    with np.errstate(invalid="ignore", over="ignore"):
        raw = x.astype(input_type, copy=False)
    if raw is x and input_type != "float32":
        return raw
    is_representable = np.isfinite(raw) if input_type == "float32" else raw == x
    if not is_representable.all():
        row, column = np.unravel_index(is_representable.argmin(), is_representable.shape)
        location = f"sample {row + 1}, " + (f"column {features[column]!r}" if features else f"input {column + 1}")
        value = x[row, column]
        if not np.isfinite(raw[row, column] if input_type == "float32" else value):
            raise InputError(f"{location} is {'NaN' if np.isnan(value) else value}: fill it in or remove the sample")
        raise InputError(
            f"{location} is {value}, which the input type {input_type} cannot hold: "
            f"train with a wider {format_option('input_type')} (int32 or float32)"
        )
    return raw
