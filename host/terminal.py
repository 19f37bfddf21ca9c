"""Terminal output. Results go to stdout, and all else to stderr. No text is interpreted as markup."""

import io
import json
import logging
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

_PROGRESS_DELAY_SECONDS = 0.5  # work that ends sooner shows no progress bar
_CONTROL_ESCAPES = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if chr(code) != "\n"}


def prepare_streams() -> None:
    """Set stdout to UTF-8, and send the `hebbit` logger's warnings to stderr."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    logging.getLogger("hebbit").handlers = [_WarningHandler()]


class _WarningHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_error(f"note: {record.getMessage()}")


def print_output(text: str) -> None:
    print(text.translate(_CONTROL_ESCAPES))


def print_error(text: str) -> None:
    print(text.translate(_CONTROL_ESCAPES), file=sys.stderr)


def print_json(fields: Mapping[str, object]) -> None:
    print(json.dumps(fields, indent=2))


def print_fields(fields: Mapping[str, object]) -> None:
    """Print `fields` as two aligned columns."""
    width = max(map(len, fields))
    for name, value in fields.items():
        print_output(f"{name:{width}}  {value}")


def create_console(*, stderr: bool = False) -> Console:
    from rich.console import Console

    class PlainConsole(Console):
        def on_broken_pipe(self) -> None:
            raise BrokenPipeError  # rich would exit with 1, which means that the board differs

    return PlainConsole(stderr=stderr, markup=False, emoji=False, highlight=False)


@contextmanager
def show_progress(title: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a callback for (done, total), which draws a progress bar if stderr is a terminal."""
    from rich.progress import Progress

    console = create_console(stderr=True)
    bar = Progress(console=console, transient=True, refresh_per_second=5, redirect_stdout=False)
    task, start = bar.add_task(title), time.monotonic()

    def update_progress(done: int, total: int) -> None:
        bar.update(task, completed=done, total=total)
        if console.is_terminal and time.monotonic() - start > _PROGRESS_DELAY_SECONDS:
            bar.start()

    try:
        yield update_progress
    finally:
        if bar.live.is_started:
            bar.stop()
