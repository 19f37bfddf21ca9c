"""The rows of `hebbit predict`, aligned with the rows and the files of its input."""

import numpy as np

from hebbit.host.data.dataset import Dataset
from hebbit.host.model import Model
from hebbit.host.tasks.task import Table
from hebbit.trainer.core.serialization import Array


def make_prediction_table(model: Model, dataset: Dataset, outputs: Array, *, name_images: bool) -> Table:
    """Return the task's columns for `outputs`, with an empty row for each skipped row of `dataset`.

    A last column, `file`, is added if there are several files, or with `name_images` even for one image.
    """
    table = model.task.make_table(model.program, outputs)
    if model.task.is_stream:  # a row for each window
        return table + model.task.make_source_table(model.program, dataset)
    files = list_sample_files(dataset)
    if files is not None and ((dataset.files and name_images) or (files != files[:1]).any()):
        table.append(("file", files))
    if not dataset.skipped_rows:
        return table
    indices = np.sort(dataset.skipped_rows) - np.arange(len(dataset.skipped_rows))
    # Text keeps its dtype, by which the CSV writer knows to escape formulas.
    return [(name, np.insert(x if x.dtype.kind == "U" else x.astype(object), indices, "")) for name, x in table]


def list_sample_files(dataset: Dataset) -> Array | None:
    """Return the file name of each sample, shape (samples,), or None if `dataset` does not record them."""
    if dataset.files:
        return np.array(dataset.files)
    if recordings := dataset.recordings:
        return np.repeat(recordings.names, np.diff(recordings.starts, append=len(dataset.x)))
    return None
