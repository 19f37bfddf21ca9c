"""Lists the data files below the given paths, and derives each one's class from its directory or its name."""

import logging
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hebbit.host.data.dataset import LoadOptions
from hebbit.host.data.directories import SPLIT_NAMES, find_split_directory, walk_directory
from hebbit.host.data.layouts.formats import (
    FORMATS_BY_SUFFIX,
    Format,
    check_format,
    describe_unsupported_suffix,
    get_format,
)
from hebbit.host.data.readers.edge_impulse import read_label_index
from hebbit.host.data.text.strings import format_list, normalize_name, normalize_text
from hebbit.trainer.core.errors import InputError, format_option
from hebbit.trainer.core.labels import MAX_UNCHECKED_CLASSES

logger = logging.getLogger(__name__)

_SPLIT_IN_NAME = re.compile("train|test|(?<![a-z])val(?=id|[^a-z])")
_NUMBERED_NAME = re.compile(r"(.*?[^\W\d_])[-_ (]*\d+\)?")


@dataclass(frozen=True)
class DataFile:
    path: Path
    directories: tuple[str, ...] = ()  # from the data set's root down to the file
    indexed_label: str | None = None  # from an Edge Impulse `info.labels`

    @property
    def name(self) -> str:
        """The path relative to the data set's root."""
        return "/".join((*self.directories, self.path.name))


def list_data_files(paths: Sequence[Path], options: LoadOptions) -> list[DataFile]:
    """Return the files of `options.split`, all of one format. Return none for a directory of images.

    Raises InputError if a path holds no data, a file occurs twice or the formats differ.
    """
    files: list[DataFile] = []
    has_many_parents = len({path.absolute().parent for path in paths}) > 1
    for path in paths:
        if not path.is_dir():
            files.append(DataFile(path, (path.absolute().parent.name,) if has_many_parents else ()))
            continue
        root = find_split_directory(path, options)
        members = _list_directory(root, options)
        if labels := read_label_index(root) or read_label_index(path):
            members = [replace(file, indexed_label=labels.get(file.path)) for file in members]
        if not members and len(paths) > 1:
            raise InputError(f"{path} holds images: give one directory that holds a directory for each class")
        # Among several paths, a directory of files is a class.
        is_class = len(paths) > 1 and root == path and normalize_name(path.name) not in sum(SPLIT_NAMES.values(), ())
        files += [
            replace(file, directories=(path.resolve().name,)) if is_class and not file.directories else file
            for file in members
        ]
    if len(paths) > 1:
        real_path, count = Counter(os.path.realpath(file.path) for file in files).most_common(1)[0]
        if count > 1:
            raise InputError(f"{real_path} is given {count} times: give each file once")
    examples = {get_format(file.path): file.path for file in files}
    for path in examples.values():
        check_format(path)
    if len(examples) > 1:
        raise InputError(f"{' and '.join(map(str, examples.values()))} differ in format: give files of one format")
    return files


def get_file_labels(source: str, files: Sequence[DataFile], options: LoadOptions) -> list[str]:
    """Return each file's class: from `info.labels`, its directory, or else its name up to the first dot.

    Raises InputError if the names identify files and not classes.
    """
    labels = [_get_file_label(file, options) for file in files]
    if options.signature or any(file.directories or file.indexed_label for file in files):
        return labels
    advice = (
        "A file's class is its name up to the first dot, as in idle.3.csv. Rename the files, move them into a "
        f"directory for each class, or name a label column with {format_option('label')}"
    )
    classes = list(dict.fromkeys(labels))
    if len(classes) == len(files) > MAX_UNCHECKED_CLASSES:
        raise InputError(f"{source}: each of the {len(files):,} files would be a class of its own. {advice}")
    stems = [match[1] for label in classes if (match := _NUMBERED_NAME.fullmatch(label))]
    if len(set(stems)) < len(stems):
        logger.warning(f"{source}: taking {format_list(classes)} as separate classes. {advice}")
    return labels


def is_named_after_class(file: DataFile, options: LoadOptions) -> bool:
    """Return whether the name or the directory of `file` is a label of the trained model."""
    return bool(options.signature) and _get_file_label(file, options) in _get_known_labels(options)


def _get_known_labels(options: LoadOptions) -> set[str]:
    return set(map(str, options.signature.labels)) if options.signature else set()


def _get_file_label(file: DataFile, options: LoadOptions) -> str:
    if file.indexed_label:
        return file.indexed_label
    stem = normalize_text(file.path.name.partition(".")[0])
    if file.directories:
        return normalize_text(file.directories[0])
    # A trained model may be given the directory of one class.
    parent = normalize_text(file.path.parent.resolve().name) if options.signature else None
    return parent if parent is not None and parent in _get_known_labels(options) else stem


def _list_directory(root: Path, options: LoadOptions) -> list[DataFile]:
    files = [DataFile(*entry) for entry in walk_directory(root)]
    formats = [FORMATS_BY_SUFFIX.get(file.path.suffix.lower()) for file in files]
    data = [file for file, kind in zip(files, formats, strict=True) if kind and kind is not Format.IMAGE]
    images = [file for file, kind in zip(files, formats, strict=True) if kind is Format.IMAGE]
    # Plots may lie beside tables, and annotations beside images.
    if images and (not data or (len(images) >= len(data) and (images[-1].directories or not options.labelled))):
        return []
    if any(file.directories for file in data):
        nested = [file for file in data if file.directories]
        data = nested if 2 * len(nested) >= len(data) else [file for file in data if not file.directories]
    data = [file for file in data if file.path.suffix.lower() != ".txt"] or data
    included = {file.name for file in data}
    others = [file for file in files if file.name not in included]
    unsupported = [file for file in others if describe_unsupported_suffix(file.path.name)]
    if len(unsupported) > len(data):
        check_format(unsupported[0].path)
    other_names = format_list([file.name for file in others], 3)
    if not data:
        raise InputError(
            f"{root} is a directory with no images or data files{f', only {other_names}' if others else ''}: "
            "give tables, WAV files, or PNG or JPEG images"
        )
    if others:
        logger.warning(f"{root}: leaving out {other_names}, not being in the data set's format or directories")
    return _select_split(data, options)


def _select_split(files: list[DataFile], options: LoadOptions) -> list[DataFile]:
    """Return the files for `options.split` if all are named after a split, as train.csv and X_test.npy are."""
    matches = [None if file.directories else _SPLIT_IN_NAME.search(file.name.lower()) for file in files]
    splits = [match[0] for match in matches if match]
    if len(splits) < len(files) or "train" not in splits or len(set(splits)) < 2:
        return files
    selected = options.split if options.split in splits else "val"
    return [file for file, split in zip(files, splits, strict=True) if split == selected]
