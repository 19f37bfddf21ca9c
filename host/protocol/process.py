"""A transport to a child process, through its standard streams."""

import subprocess
from collections.abc import Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from tempfile import TemporaryFile
from threading import Thread

from hebbit.host.errors import BoardError
from hebbit.host.protocol.transport import POLL_SECONDS


class ProcessTransport:
    """Reads and writes on threads, the only portable way to keep a pipe from blocking the caller."""

    def __init__(self, name: str, command: Sequence[str]) -> None:
        self.name = name
        self._stderr = TemporaryFile()  # noqa: SIM115
        try:
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._stderr
            )
        except OSError as error:
            self._stderr.close()
            raise BoardError(f"cannot start the {name} board: {error}") from None
        assert self._process.stdin and self._process.stdout
        self._stdin, self._stdout = self._process.stdin, self._process.stdout
        self._lines: SimpleQueue[bytes] = SimpleQueue()
        self._reader = Thread(target=self._read_stdout, daemon=True)
        self._reader.start()
        self._unwritten: SimpleQueue[bytes | None] = SimpleQueue()
        Thread(target=self._write_stdin, daemon=True).start()

    def _read_stdout(self) -> None:
        for line in self._stdout:
            self._lines.put(line)

    def _write_stdin(self) -> None:
        with suppress(OSError), self._stdin:  # `read` reports a process that has exited
            for data in iter(self._unwritten.get, None):
                self._stdin.write(data)
                self._stdin.flush()

    def write(self, data: bytes) -> None:
        self._unwritten.put(data)

    def read(self) -> bytes:
        is_running = self._reader.is_alive()
        try:
            first = self._lines.get(timeout=POLL_SECONDS)
        except Empty:
            if is_running:
                return b""
            raise self.make_exit_error() from None
        return first + b"".join(self._lines.get() for _ in range(self._lines.qsize()))

    def make_exit_error(self) -> BoardError:
        """Return an error with the last line of the process's stderr, or else its exit status."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        self._stderr.seek(0)
        cause = self._stderr.read().decode(errors="replace").strip().rpartition("\n")[2]
        return BoardError(f"the {self.name} board stopped: {cause or f'exit status {self._process.returncode}'}")

    def close(self) -> None:
        self._process.kill()
        self._unwritten.put(None)
        self._process.wait()
        self._reader.join()
        self._stdout.close()
        self._stderr.close()
