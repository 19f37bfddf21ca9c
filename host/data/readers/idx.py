"""IDX, the format of MNIST and its relatives: two zero bytes, a type, a rank, the sizes, then big-endian values."""

import gzip
import re
import struct
from math import prod
from pathlib import Path

import numpy as np

from hebbit.host.data.dataset import Dataset, LoadOptions
from hebbit.host.data.readers.arrays import check_size, from_arrays, translate_read_errors
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.serialization import Array

IDX_NAME = re.compile(r"(?i).*[-._]idx\d?([-._][a-z]*(byte|short|int|float|double))?(\.gz)?")
_DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def read_idx(path: Path, options: LoadOptions) -> Dataset:
    """Read an IDX file of images and, if labels are needed, the label file in the same directory."""
    x = _read_idx_array(path)
    if x.ndim == 1:
        raise InputError(f"{path} holds labels: give the file of images, and its labels are found beside it")
    return from_arrays(str(path), x, _read_idx_array(_find_label_file(path)) if options.labelled else None, options)


def find_idx_images(directory: Path, options: LoadOptions) -> Path | None:
    """Return the IDX image file for `options.split` in `directory`, or None if it has no IDX image files."""
    images = sorted(path for path in directory.glob("[!.]*images*") if IDX_NAME.fullmatch(path.name) and path.is_file())
    split_pattern = "train" if options.split == "train" else "test|t10k"
    matches = [path for path in images if re.search(split_pattern, path.name)]
    if images and len({path.name.removesuffix(".gz") for path in matches}) != 1:
        raise InputError(f"{directory} does not hold exactly one IDX file of {options.split} images: name the file")
    return matches[0] if matches else None


def _find_label_file(path: Path) -> Path:
    name = re.sub(r"idx\d", "idx1", "labels".join(path.name.removesuffix(".gz").rsplit("images", 1)))
    for labels in (path.with_name(name), path.with_name(f"{name}.gz")):
        if labels != path and labels.is_file():
            return labels
    expected = name if "labels" in name else "NAME-labels-idx1-ubyte, for NAME-images-idx3-ubyte"
    raise InputError(f"{path} has no file of labels beside it: expected {expected}, with or without .gz")


def _read_idx_array(path: Path) -> Array:
    with (
        (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file,
        translate_read_errors(path, "an IDX"),
    ):
        zero, code, rank = struct.unpack(">HBB", file.read(4))
        if zero or code not in _DTYPES or not rank:
            raise ValueError("not IDX")
        shape, dtype = struct.unpack(f">{rank}I", file.read(4 * rank)), np.dtype(_DTYPES[code])
        size = prod(shape) * dtype.itemsize
        check_size(size, str(path))
        content = file.read(size + 1)  # decompress no more than the header declares
        if len(content) != size:
            raise ValueError("the header does not match the length")
        return np.frombuffer(content, dtype).astype(dtype.newbyteorder("=")).reshape(shape)
