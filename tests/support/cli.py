"""Runs the `hebbit` command in this process."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

import pytest

from hebbit.host.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str


def run_cli(*arguments):
    """Run `hebbit` with `arguments`, and return its exit status, stdout and stderr."""
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as exit_info:
        main([str(argument) for argument in arguments])
    return Result(exit_info.value.code, out.getvalue(), err.getvalue())


def run_cli_ok(*arguments):
    """Run a command, assert that it succeeds, and return its stdout."""
    result = run_cli(*arguments)
    assert result.status == 0, result.err
    return result.out


def run_cli_json(*arguments):
    """Run a command with --json, assert that it succeeds, and return the parsed output."""
    return json.loads(run_cli_ok(*arguments, "--json"))


def run_cli_error(*arguments):
    """Run a command, assert that it exits with status 2 and a one-line error, and return that line."""
    result = run_cli(*arguments)
    assert (result.status, result.out) == (2, ""), result
    assert result.err.startswith("error: ") and result.err.count("\n") == 1, result.err
    return result.err
