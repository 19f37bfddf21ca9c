"""Finds the samples that lie outside a Program's input range."""

import numpy as np

from hebbit.codegen.input_range import count_saturated_inputs, get_input_range
from hebbit.codegen.program import Program
from hebbit.host.data.dataset import Dataset
from hebbit.trainer.core.serialization import Array

BATCH_VALUES = 2**20  # compared at a time, so that working memory does not grow with a recording


def find_saturated_samples(program: Program, samples: Array) -> Array:
    """Return the indices of the `samples` that have at least one input outside the program's range."""
    batches = np.array_split(samples, 1 + samples.size // BATCH_VALUES)
    return np.flatnonzero(np.concatenate([count_saturated_inputs(program, batch) > 0 for batch in batches]))


def format_saturation_warning(program: Program, samples: Array, dataset: Dataset) -> str | None:
    """Return how many raw `samples` saturate an input and where in `dataset` the first is, or None if none does."""
    if not len(indices := find_saturated_samples(program, samples)):
        return None
    sample, (low, high) = samples[indices[0]], get_input_range(program)
    column = int(np.argmax((sample < low) | (sample > high)))
    if features := program.signature.features:
        column_name = f"column {features[column]!r}"
    elif dataset.columns and column < len(dataset.columns.features):
        column_name = f"column {dataset.columns.features[column] + 1}"
    else:
        column_name = f"feature {column + 1}"
    return (
        f"{len(indices):,} of {len(samples):,} samples saturated an input. The first is in {dataset.source}, "
        f"{_format_location(dataset, int(indices[0]), len(samples))}, {column_name}: {sample[column]!s} is outside "
        f"the model's range [{low[column]:.10g}, {high[column]:.10g}]. Train on data that covers these values"
    )


def _format_location(dataset: Dataset, sample_index: int, sample_count: int) -> str:
    if sample_count != len(dataset.x):
        window_index, offset = divmod(sample_index, dataset.x.shape[1])
        return f"window {window_index + 1}, sample {offset + 1}"
    if len(dataset.files) == sample_count:
        return dataset.files[sample_index]
    prefix, file_start, recordings = "", 0, dataset.recordings
    if recordings and len(set(recordings.names)) > 1:
        name = recordings.names[recordings.starts.searchsorted(sample_index, "right") - 1]
        prefix, file_start = f"{name}, ", recordings.starts[recordings.names.index(name)]
    row = f"sample {sample_index - file_start + 1}" if dataset.rows is None else f"row {dataset.rows[sample_index]}"
    return prefix + row
