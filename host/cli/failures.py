"""Converts every exception of a command to one message and an exit status."""

import os
import shlex
import sys
from collections.abc import Callable
from enum import IntEnum
from functools import wraps
from typing import Any, NoReturn, TextIO

from hebbit.host.errors import BoardError
from hebbit.host.signals import Terminated, raise_on_termination
from hebbit.host.terminal import print_error
from hebbit.trainer.core.errors import InputError, option_formatter

_SIGNAL_STATUS_BASE = 128


class ExitCode(IntEnum):
    MISMATCH = 1
    BAD_INPUT = 2
    BOARD_ERROR = 3
    NO_TOUR_FOUND = 4
    BUG = 70
    INTERRUPTED = 130
    BROKEN_PIPE = 141


def format_flag(name: str, value: object) -> str:
    """Return the flag for the keyword argument `name`, followed by its `value` unless that is None or True."""
    return f"--{name.replace('_', '-')}" + ("" if value is None or value is True else f" {shlex.quote(str(value))}")


def handle_errors(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap `command` so that errors exit with an ExitCode, and messages spell options as flags."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        formatter_token = option_formatter.set(format_flag)
        try:
            with raise_on_termination():
                command(**arguments)
                sys.stdout.flush()
        except BrokenPipeError:
            _discard_output(sys.stdout)
            sys.exit(ExitCode.BROKEN_PIPE)
        except Terminated as termination:
            try:
                print_error(f"error: terminated by {termination}")
            except OSError:  # the terminal has closed
                _discard_output(sys.stderr)
            sys.exit(_SIGNAL_STATUS_BASE + termination.signal_number)
        except KeyboardInterrupt:
            _exit_with_error(ExitCode.INTERRUPTED, "interrupted")
        except InputError as error:
            _exit_with_error(ExitCode.BAD_INPUT, str(error))
        except BoardError as error:
            _exit_with_error(ExitCode.BOARD_ERROR, str(error))
        except OSError as error:
            _exit_with_error(
                ExitCode.BAD_INPUT, f"{error.filename}: {error.strerror}" if error.filename else str(error)
            )
        except MemoryError:
            _exit_with_error(ExitCode.BAD_INPUT, "the host ran out of memory: use fewer samples or a smaller model")
        except Exception as error:
            if sys.flags.dev_mode:
                raise
            _exit_with_error(
                ExitCode.BUG, f"a bug in Hebbit, {error!r}. Please report it; PYTHONDEVMODE=1 shows where it is"
            )
        finally:
            option_formatter.reset(formatter_token)

    return run


def _discard_output(stream: TextIO) -> None:
    """Redirect a broken `stream` to the null device, since Python flushes it again on exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _exit_with_error(status: ExitCode, message: str) -> NoReturn:
    print_error(f"error: {message}")
    sys.exit(status)
