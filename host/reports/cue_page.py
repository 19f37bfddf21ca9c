"""The page of `hebbit predict --html`: each of the user's cues beside its recall."""

from typing import NamedTuple

import numpy as np

from hebbit.host.data.dataset import BinaryInput, Dataset, TwoPartInput
from hebbit.host.model import Model
from hebbit.host.reports.images import render_patterns
from hebbit.host.reports.page import render_page
from hebbit.host.reports.prediction_table import list_sample_files
from hebbit.host.tasks.memory import get_output_values
from hebbit.trainer.core.errors import InputError, format_option
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.core.signatures import get_pattern_labels

MAX_CUES = 5000


class Cue(NamedTuple):
    source: str
    images: tuple[tuple[str, str], ...]  # the cue and the recall, for each side of the memory
    label: str | None  # None without a match
    distance: int | None


def check_has_recall(model: Model) -> None:
    """Raise InputError unless `model` recalls patterns from cues."""
    if "recall" not in model.task.report_sections:
        raise InputError(
            f"{format_option('html')} shows a memory's cues beside their recalls, and this model is a "
            f"{model.task.name}: leave it out, or get a report from `hebbit eval`"
        )


def render_cue_page(model: Model, dataset: Dataset, outputs: Array, title: str) -> str:
    """Return a self-contained page of the first MAX_CUES cues in `dataset`, and their rows of `outputs`."""
    columns = {name: outputs[name][:, 0] for name in ("match", "distance") if name in (outputs.dtype.names or ())}
    matches, distances = columns.get("match"), columns.get("distance")
    labels = get_pattern_labels(model.program.signature)
    inputs = model.task.get_input_samples(model.program, dataset)[:MAX_CUES]
    images = _render_cues(model, inputs, outputs[model.task.output_name][:MAX_CUES])
    cues = []
    for index, source in enumerate(_list_sources(dataset)[:MAX_CUES]):
        match = -1 if matches is None else matches[index]
        label = None if match < 0 else labels[match] if labels else f"pattern {match}"
        cues.append(Cue(source, images[index], label, None if distances is None else distances[index]))
    fields = {
        "cues": cues,
        "count": len(outputs),
        "unmatched_count": None if matches is None else int((matches < 0).sum()),
        "has_distance": distances is not None,
    }
    return render_page(model, title, {"cues": fields})


def _list_sources(dataset: Dataset) -> list[str]:
    """Return each cue's image file, or else its row number in the output of `hebbit predict`, from 1."""
    if dataset.files:
        return list(dataset.files)
    numbers = np.delete(np.arange(len(dataset.x) + len(dataset.skipped_rows)), list(dataset.skipped_rows)) + 1
    files = list_sample_files(dataset)
    return [f"Cue {number}" + ("" if files is None else f", {files[i]}") for i, number in enumerate(numbers)]


def _render_cues(model: Model, cues: Array, recalls: Array) -> list[tuple[tuple[str, str], ...]]:
    """Return the `images` of each Cue, from raw `cues` and `recalls` of shape (cues, units)."""
    signature = model.program.signature
    shape = signature.cue_shape if isinstance(signature, BinaryInput) else signature.input_shape
    op = model.task.get_recall_op(model.program)
    rendered = []
    cue_values = signature.values if isinstance(signature, BinaryInput) else ()
    for rows, values in ((cues, cue_values), (recalls, get_output_values(model.program))):
        # An associator has no recall op, and interpolates between its two values.
        levels, (low, high) = (op.recall.to_spins(rows), (-1, 1)) if op else (rows, values or (rows.min(), rows.max()))
        sides = np.hsplit(levels, [signature.x_inputs]) if isinstance(signature, TwoPartInput) else [levels]
        rendered.append(zip(*(render_patterns(side, shape, float(low), float(high)) for side in sides), strict=True))
    return [tuple(zip(cue, recall, strict=True)) for cue, recall in zip(*rendered, strict=True)]
