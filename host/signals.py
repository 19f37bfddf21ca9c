"""Handling of SIGINT, SIGTERM and SIGHUP, so that cleanup code runs to completion."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress

TERMINATION_SIGNALS = tuple(number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP"))
STOP_SIGNALS = (signal.SIGINT, *TERMINATION_SIGNALS)
_CHILD_TIMEOUT_SECONDS = 1.0


class Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP arrived. As a KeyboardInterrupt, it triggers the same cleanup as Ctrl-C."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal.Signals(signal_number).name)
        self.signal_number = signal_number


@contextmanager
def handle_signals(signal_numbers: Iterable[int], handler: Callable[[int], None]) -> Iterator[None]:
    """Install `handler` for the block, if on the main thread. An ignored signal, as under nohup, stays ignored."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in signal_numbers:
                if (previous := signal.getsignal(number)) not in (signal.SIG_IGN, None):
                    stack.callback(signal.signal, number, previous)
                    signal.signal(number, lambda received, _: handler(received))
        yield


@contextmanager
def defer_signals() -> Iterator[list[int]]:
    """Yield the list of STOP_SIGNALS received during the block, and deliver the first of them after it."""
    pending: list[int] = []
    try:
        with handle_signals(STOP_SIGNALS, pending.append):
            yield pending
    finally:
        if pending:
            signal.raise_signal(pending[0])


@contextmanager
def raise_on_termination() -> Iterator[None]:
    """On the first SIGTERM or SIGHUP, end all descendant processes and raise Terminated. Ignore later ones."""
    received: list[int] = []

    def handle_termination(signal_number: int) -> None:
        if not received:
            received.append(signal_number)
            _terminate_descendants()
            raise Terminated(signal_number)

    try:
        with handle_signals(TERMINATION_SIGNALS, handle_termination):
            yield
    finally:
        if received:  # takes precedence over cleanup errors, such as a write to a closed terminal
            raise Terminated(received[0])


def _terminate_descendants() -> None:
    """Signal the whole process tree, since `subprocess` would leave a compiler's own children running."""
    import psutil

    descendants = psutil.Process().children(recursive=True)
    for process in descendants:
        with suppress(psutil.Error):
            process.terminate()
    for process in psutil.wait_procs(descendants, _CHILD_TIMEOUT_SECONDS)[1]:
        with suppress(psutil.Error):
            process.kill()
