"""The virtual Pico: any UF2, booted in an emulator process and accessed through pyserial like a real board."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from hebbit.host.boards.emulator import Line
from hebbit.host.build.uf2 import from_uf2
from hebbit.host.errors import BoardError
from hebbit.host.protocol.process import ProcessTransport
from hebbit.host.protocol.transport import SerialTransport


class VirtualTransport(SerialTransport):
    """A serial transport that reports the emulator's exit message when it disconnects."""

    def __init__(self, process: ProcessTransport) -> None:
        self._emulator = process
        while not (port := process.read()):
            pass
        self.url = f"socket://127.0.0.1:{int(port)}"
        super().__init__(self.url)
        self.name = process.name

    def _make_disconnect_error(self, error: OSError) -> BoardError:
        return self._emulator.make_exit_error()


@contextmanager
def start_virtual_pico(uf2: bytes, line: Line = "usb") -> Iterator[VirtualTransport]:
    """Boot `uf2` and yield a transport to its serial `line`. Once that is closed, another client may open its `url`."""
    with TemporaryDirectory(prefix="hebbit-") as directory:
        flash = Path(directory, "flash.bin")
        flash.write_bytes(from_uf2(uf2))
        # -P: a user's own select.py or socket.py in the current directory must not be imported.
        command = [sys.executable, "-P", "-m", "hebbit.host.boards.emulator.server", str(flash), line]
        with (
            closing(ProcessTransport("virtual", command)) as process,
            closing(VirtualTransport(process)) as transport,
        ):
            yield transport
