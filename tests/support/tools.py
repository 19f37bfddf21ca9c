"""Locates executables that some tests need and that pip cannot install."""

import os
import shutil

import pytest


def require_executable(program):
    """Return the path of `program`. If it is not on PATH, skip the test, or fail it in CI."""
    path = shutil.which(program)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not on PATH")
    return path
