import errno
import itertools
import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from hebbit.host.exporters.directory import MANIFEST_NAME, write_directory
from hebbit.trainer.core.errors import InputError

FILES = {"a.c": b"new source", "a.h": b"new header", "examples/one/main.c": b"example"}


def read_tree(directory):
    return {str(path.relative_to(directory)): path.is_file() and path.read_bytes() for path in directory.rglob("*")}


@pytest.mark.parametrize("function_name", ["fsync", "replace"])
@pytest.mark.parametrize("output_name", [".", "new/nested"])
def test_failure_at_any_step_leaves_the_tree_unchanged(tmp_path, monkeypatch, function_name, output_name):
    write_directory(tmp_path, {"a.c": b"old source", "a.h": b"old header"})
    expected, original = read_tree(tmp_path), getattr(os, function_name)
    for failing_index in itertools.count():
        calls = itertools.count()

        def raise_once(*arguments, calls=calls, failing_index=failing_index):
            if next(calls) == failing_index:
                raise OSError(errno.ENOSPC, "No space")
            return original(*arguments)

        monkeypatch.setattr(os, function_name, raise_once)
        try:
            write_directory(tmp_path / output_name, FILES)
        except InputError:
            assert read_tree(tmp_path) == expected
        else:
            break
    assert failing_index > len(FILES)


@pytest.mark.parametrize(("function_name", "is_committed"), [("fsync", False), ("replace", True)])
def test_interrupt_leaves_one_complete_version(tmp_path, monkeypatch, function_name, is_committed):
    for name in ("actual", "expected"):
        write_directory(tmp_path / name, {"a.c": b"old source", "a.h": b"old header"})
    if is_committed:
        write_directory(tmp_path / "expected", FILES)
    original = getattr(os, function_name)
    monkeypatch.setattr(os, function_name, lambda *args: (signal.raise_signal(signal.SIGINT), original(*args)))
    with pytest.raises(KeyboardInterrupt):
        write_directory(tmp_path / "actual", FILES)
    assert read_tree(tmp_path / "actual") == read_tree(tmp_path / "expected")


def test_concurrent_exports_keep_every_manifest_entry(tmp_path):
    directory, names = tmp_path / "new", {f"{index}.c" for index in range(60)}
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: write_directory(directory, {name: name.encode()}), names))
    assert json.loads((directory / MANIFEST_NAME).read_bytes()).keys() == names
    assert read_tree(directory).keys() == names | {MANIFEST_NAME}


def test_only_unchanged_generated_files_are_replaced(tmp_path):
    (tmp_path / "main.c").write_bytes(b"mine")
    (tmp_path / "runtime.c").write_bytes(b"shared")
    write_directory(tmp_path, {"a.c": b"1", "runtime.c": b"shared"})
    write_directory(tmp_path, {"b.c": b"2", "runtime.c": b"shared"})
    write_directory(tmp_path, {"a.c": b"3"})
    (tmp_path / "b.c").write_bytes(b"edited")
    for name in ("main.c", "b.c"):
        with pytest.raises(InputError, match=f"{name} would be overwritten"):
            write_directory(tmp_path, {"a.c": b"4", name: b"5"})
    actual = read_tree(tmp_path)
    del actual[MANIFEST_NAME]
    assert actual == {"main.c": b"mine", "runtime.c": b"shared", "a.c": b"3", "b.c": b"edited"}
