"""Reads Edge Impulse exports: samples in its JSON data acquisition format, and the `info.labels` index."""

import json
from collections.abc import Sequence
from dataclasses import replace
from math import inf
from pathlib import Path

import numpy as np

from hebbit.host.data.columns.roles import prepare_training_table
from hebbit.host.data.columns.selection import select_columns
from hebbit.host.data.dataset import Dataset, JoinedFiles, LoadOptions
from hebbit.host.data.readers.arrays import check_size, translate_read_errors
from hebbit.host.data.text.strings import format_list, normalize_text
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.serialization import Array

LABEL_INDEX_NAME = "info.labels"
TIMESTAMP_UNIT = 1e-3  # in seconds, in a CSV export
_STRUCTURE_ERRORS = (KeyError, TypeError, AttributeError, OverflowError)


def read_edge_impulse(source: str, paths: Sequence[Path], options: LoadOptions) -> JoinedFiles:
    """Read JSON samples without their labels, matching the sensors by name."""
    check_size(sum(path.stat().st_size for path in paths), source)
    sensors, arrays, rates = zip(*map(_read_sample, paths), strict=True)
    names = sensors[0]
    for path, other_names in zip(paths, sensors, strict=True):
        if sorted(other_names) != sorted(names):
            raise InputError(
                f"{path} has the sensors {format_list(other_names)}, but {paths[0]} has {format_list(names)}"
            )
    values = np.concatenate([array[:, list(map(own.index, names))] for own, array in zip(sensors, arrays, strict=True)])
    options = replace(options, labelled=False)
    columns = select_columns(source, names, options)
    rows = np.concatenate([np.arange(1, len(array) + 1) for array in arrays])
    dataset = Dataset.from_table(source, names, columns, values[:, list(columns.features)], None, rows)
    return JoinedFiles(prepare_training_table(dataset, names, options), list(map(len, arrays)), rates)


def read_label_index(directory: Path) -> dict[Path, str]:
    """Return the labels in the `info.labels` of `directory` by path, or none if there is no such file."""
    path = directory / LABEL_INDEX_NAME
    if not path.is_file():
        return {}
    check_size(path.stat().st_size, str(path))
    labels = {}
    with translate_read_errors(path, "an Edge Impulse label", *_STRUCTURE_ERRORS):
        for entry in json.loads(path.read_bytes())["files"]:
            if entry["label"]["type"] == "multi-label":
                raise InputError(f"{path}: {entry['path']} has several labels. Split it into a sample for each label")
            if entry["label"]["type"] == "label":
                labels[directory / entry["path"]] = normalize_text(str(entry["label"]["label"]))
    return labels


def _read_sample(path: Path) -> tuple[list[str], Array, float]:
    """Return the sensor names, the values of shape (samples, sensors) and the sample rate in Hz."""
    with translate_read_errors(path, "a JSON"):
        document = json.loads(path.read_bytes())
    if not isinstance(document, dict) or "payload" not in document:
        raise InputError(f"{path} is JSON, but not an Edge Impulse sample: save it as CSV, a row for each sample")
    with translate_read_errors(path, "an Edge Impulse", *_STRUCTURE_ERRORS):
        payload = document["payload"]
        names = [normalize_text(sensor["name"]) for sensor in payload["sensors"]]
        values = np.array(payload["values"], float).reshape(len(payload["values"]), len(names))
        interval_ms = float(payload["interval_ms"])
    if not 0 < interval_ms < inf:
        raise InputError(f"{path}: interval_ms is {interval_ms:g}, but must be positive")
    for row, column in np.argwhere(~np.isfinite(values))[:1]:
        raise InputError(f"{path}, sample {row + 1}: {names[column]!r} has no finite value. Correct or remove it")
    return names, values, 1000 / interval_ms
