"""Converts recordings to one sample rate."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import soxr

from hebbit.host.data.dataset import Dataset
from hebbit.host.data.readers.arrays import check_size
from hebbit.trainer.core.serialization import Array

_BLOCK_ROWS = 2**16


def resample_recordings(dataset: Dataset, starts: Array, ratios: Array) -> tuple[Dataset, Array]:
    """Multiply each recording's sample rate by its entry in `ratios`. Return the Dataset and the new `starts`.

    Labels and row numbers are those of the nearest original row. Integers stay integers, within their original range.
    """
    x = dataset.x.reshape(len(dataset.x), -1)
    lengths = np.diff(starts, append=len(x))
    new_lengths = np.maximum(np.rint(lengths * ratios), 1).astype(np.int64)
    new_starts = np.cumsum(new_lengths) - new_lengths
    check_size(int(new_lengths.sum()) * x[0].nbytes, f"{dataset.source}, once resampled,")
    is_integer = np.full(x.shape[1], True) if x.dtype.kind != "f" else (x == np.rint(x)).all(axis=0)
    low, high = x.min(axis=0), x.max(axis=0)
    resampled = np.empty((new_lengths.sum(), x.shape[1]), x.dtype)
    nearest_rows = []
    for start, length, ratio, output in zip(starts, lengths, ratios, np.split(resampled, new_starts[1:]), strict=True):
        values = x[start : start + length]
        if ratio == 1:
            output[:] = values
        else:
            for offset, block in _iter_resampled_blocks(values, ratio, len(output)):
                output[offset : offset + len(block)] = np.where(is_integer, np.rint(block).clip(low, high), block)
        if dataset.y is not None or dataset.rows is not None:
            nearest_rows.append(start + np.minimum(np.rint(np.arange(len(output)) / ratio), length - 1).astype(int))
    y, rows = (None if array is None else array[np.concatenate(nearest_rows)] for array in (dataset.y, dataset.rows))
    resampled = resampled.reshape(-1, *dataset.x.shape[1:])
    return replace(dataset, x=resampled, y=y, rows=rows, skipped_rows=()), new_starts


def _iter_resampled_blocks(values: Array, ratio: float, length: int) -> Iterator[tuple[int, Array]]:
    """Yield `length` resampled rows in blocks, each with the index of its first row."""
    # The filter assumes zeros beyond both ends, so it would ring on an offset such as gravity.
    first = values[0].astype(float)
    slope = (values[-1] - first) / max(len(values) - 1, 1)

    def compute_baseline(positions: Array) -> Array:
        baseline: Array = first + np.minimum(positions, len(values) - 1)[:, None] * slope
        return baseline

    stream, offset = soxr.ResampleStream(1, ratio, values.shape[1], dtype="float64"), 0
    for start in range(0, len(values), _BLOCK_ROWS):
        rows = values[start : start + _BLOCK_ROWS]
        residual = rows - compute_baseline(start + np.arange(len(rows)))
        if is_last := start + len(rows) == len(values):  # so that rounding leaves no output row unfilled
            residual = np.pad(residual, ((0, int(2 / ratio) + 2), (0, 0)))
        block = stream.resample_chunk(np.ascontiguousarray(residual), last=is_last)[: length - offset]
        yield offset, block + compute_baseline((offset + np.arange(len(block))) / ratio)
        offset += len(block)
