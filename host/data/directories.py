"""Walks a data set's directories, and finds its training and test splits."""

import os
import re
from pathlib import Path

from hebbit.host.data.dataset import LoadOptions
from hebbit.host.data.text.strings import normalize_name
from hebbit.trainer.core.errors import InputError

MAX_FILES = 1_000_000
SPLIT_NAMES = {"train": ("train", "training"), "test": ("test", "testing", "val", "valid", "validation")}
_CLUTTER = re.compile(
    r"\..*|~\$.*|__macosx|__pycache__|thumbs\.db|desktop\.ini|.*\.(labels|md)"
    r"|(readme|licen[cs]e|source|notes?|citation|changelog|requirements)(\.txt)?",
    re.IGNORECASE,
)


def find_split_directory(directory: Path, options: LoadOptions) -> Path:
    """Return the subdirectory for `options.split`, or `directory` if it is not divided into splits."""
    with os.scandir(directory) as entries:
        names = {normalize_name(e.name): e.name for e in entries if e.is_dir() and not _CLUTTER.fullmatch(e.name)}
    splits = {split: [names[name] for name in known if name in names] for split, known in SPLIT_NAMES.items()}
    if all(splits.values()):
        return directory / splits[options.split][0]
    return directory / splits[options.split][0] if len(names) == 1 and splits[options.split] else directory


def walk_directory(root: Path) -> list[tuple[Path, tuple[str, ...]]]:
    """Return every file below `root` that is not clutter, each with the names of the directories between."""
    files: list[tuple[Path, tuple[str, ...]]] = []
    visited = set()
    for directory, subdirectories, names in root.walk(on_error=_raise_error, follow_symlinks=True):
        if (real_path := directory.resolve()) in visited:
            raise InputError(f"{directory} leads to {real_path} a second time: remove the link")
        visited.add(real_path)
        if len(files) + len(names) + len(visited) > MAX_FILES:
            raise InputError(f"{root} holds more than the limit of {MAX_FILES:,} files: use a sample")
        subdirectories[:] = sorted(filter(is_data_directory, subdirectories), key=get_natural_sort_key)
        parts = directory.relative_to(root).parts
        files += [
            (directory / name, parts)
            for name in sorted(names, key=get_natural_sort_key)
            if not _CLUTTER.fullmatch(name)
        ]
    return files


def is_data_directory(name: str) -> bool:
    """Return whether a directory may hold data. Unlike a file, it may be called "source" or "notes"."""
    return not name.startswith((".", "__"))


def get_natural_sort_key(name: str) -> tuple[str, str]:
    """Return a platform-independent key that sorts 2.csv before 10.csv."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name


def _raise_error(error: OSError) -> None:
    raise error
