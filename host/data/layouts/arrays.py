"""Joins arrays: `X_train.npy` with `y_train.npy`, an `.npy` file for each class, or files that hold their labels."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hebbit.host.data.dataset import Dataset, JoinedFiles, LoadOptions
from hebbit.host.data.readers.arrays import check_size, from_arrays, load_npy
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.serialization import Array

_SAMPLES_MARK = re.compile(r"(?<![a-z])x(?![a-z])|(?<=train)x|(?<=test)x|^x(?=train|test)")


def find_label_array(path: Path) -> Path | None:
    """Return the file beside `path` whose name has y in place of x, if there is one."""
    for mark in _SAMPLES_MARK.finditer(path.stem.lower()):
        for letter in "yY":
            candidate = path.with_stem(path.stem[: mark.start()] + letter + path.stem[mark.end() :])
            if candidate.is_file():
                return candidate
    return None


def read_arrays(source: str, paths: Sequence[Path], options: LoadOptions) -> JoinedFiles:
    """Join arrays along their first axis. The Dataset has no `y` unless they have label files beside them."""
    check_size(sum(path.stat().st_size for path in paths), source)
    label_paths = list(map(find_label_array, paths))
    if any(label_paths) and not all(label_paths):
        raise InputError(f"{paths[label_paths.index(None)]} has no file of labels beside it, as the other arrays have")
    datasets = [
        from_arrays(
            str(path),
            load_npy(path),
            load_npy(label_path) if label_path else None,
            replace(options, labelled=options.labelled and label_path is not None),
        )
        for path, label_path in zip(paths, label_paths, strict=True)
    ]
    return _join_datasets(source, paths, datasets)


def read_separately(
    read_file: Callable[[Path, LoadOptions], Dataset], source: str, paths: Sequence[Path], options: LoadOptions
) -> JoinedFiles:
    """Join files that each hold their labels. Raises InputError unless they agree in features and categories."""
    datasets, byte_count = [], 0
    for path in paths:
        datasets.append(read_file(path, options))
        check_size(byte_count := byte_count + datasets[-1].x.nbytes, source)
    return _join_datasets(source, paths, datasets)


def _join_datasets(source: str, paths: Sequence[Path], datasets: Sequence[Dataset]) -> JoinedFiles:
    first, skipped_rows, row_count = datasets[0], [], 0
    for path, dataset in zip(paths, datasets, strict=True):
        if (dataset.features, dataset.categories) != (first.features, first.categories):
            raise InputError(f"{path} and {paths[0]} differ in their features or categories: save them all as CSV")
        skipped_rows += [row_count + index for index in dataset.skipped_rows]
        row_count += len(dataset.x) + len(dataset.skipped_rows)
    joined = replace(
        first,
        source=source,
        x=_join_arrays(paths, [dataset.x for dataset in datasets]),
        y=_join_optional_arrays(paths, [dataset.y for dataset in datasets]),
        rows=_join_optional_arrays(paths, [dataset.rows for dataset in datasets]),
        skipped_rows=tuple(skipped_rows),
        unused_columns={
            name: cells
            for name in first.unused_columns
            if (cells := _join_optional_arrays(paths, [dataset.unused_columns.get(name) for dataset in datasets]))
            is not None
        },
    )
    return JoinedFiles(joined, [len(dataset.x) for dataset in datasets])


def _join_optional_arrays(paths: Sequence[Path], arrays: Sequence[Array | None]) -> Array | None:
    present = [array for array in arrays if array is not None]
    return _join_arrays(paths, present) if len(present) == len(arrays) else None


def _join_arrays(paths: Sequence[Path], arrays: Sequence[Array]) -> Array:
    for path, array in zip(paths, arrays, strict=True):
        if array.shape[1:] != arrays[0].shape[1:]:
            raise InputError(f"{path} has rows of shape {array.shape[1:]}, but {paths[0]} has {arrays[0].shape[1:]}")
    return np.concatenate(arrays) if len(arrays) > 1 else arrays[0]
