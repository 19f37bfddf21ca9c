"""Atomic writes of single files, which replace only an empty file or one of the same kind."""

import io
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hebbit.host.signals import defer_signals
from hebbit.host.storage.file_kinds import DESCRIPTIONS, Kind, identify_kind
from hebbit.trainer.core.errors import InputError


def check_output(path: Path, *sources: Path, kind: Kind) -> None:
    """Raise InputError, before any long work, unless `write_atomically` could write a file of `kind` to `path`."""
    check_writable(path, *sources)
    check_replaceable(path, kind)


def check_writable(path: Path, *sources: Path) -> None:
    """Raise InputError if `path` cannot be written or is one of the `sources`."""
    if path.exists() and any(source.exists() and path.samefile(source) for source in sources):
        raise InputError(f"{path} is also the input, which would be lost: write to another path")
    with defer_signals(), stage_file(path, b""):
        pass


def check_replaceable(path: Path, kind: Kind | None) -> None:
    """Raise InputError if `path` is a non-empty file that is not of `kind`. None matches no file."""
    if path.is_file() and path.stat().st_size:
        with translate_write_errors(path), path.open("rb") as file:
            if kind is None or identify_kind(file) != kind:
                expected = DESCRIPTIONS[kind] if kind else "empty"
                raise InputError(f"{path} exists and is not {expected}: write to another path, or delete it first")


def write_atomically(path: Path, content: bytes) -> None:
    """Atomically write `content` to `path`, which must be absent, empty or of the same kind as `content`."""
    with defer_signals(), stage_file(path, content) as temporary_path:
        check_replaceable(path, identify_kind(io.BytesIO(content)))
        temporary_path.replace(path.resolve())


@contextmanager
def stage_file(path: Path, content: bytes) -> Iterator[Path]:
    """Yield a synced temporary file with `content`, to be renamed to `path`. It is deleted on exit."""
    if path.exists() and not path.is_file():
        raise InputError(f"cannot write {path}: it is {'a folder' if path.is_dir() else 'a device'}. Name a file")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"cannot write {path}: it is read-only")
    temporary_path = path.resolve().with_name(f".hebbit-{secrets.token_hex(8)}.part")
    if not temporary_path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    with translate_write_errors(path):
        file = temporary_path.open("xb")
        try:
            with file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if path.exists():
                shutil.copymode(path, temporary_path)
            yield temporary_path
        finally:
            temporary_path.unlink(missing_ok=True)


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Convert an OSError to an InputError that names `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
