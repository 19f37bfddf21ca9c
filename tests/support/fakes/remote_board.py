"""A remote board: a program behind a loopback server that speaks plain TCP or RFC 2217."""

import select
import socket
from contextlib import closing, contextmanager, suppress
from threading import Event, Thread
from types import SimpleNamespace

from serial.rfc2217 import PortManager
from serial.urlhandler.protocol_loop import Serial as LoopSerial

from hebbit.host.protocol.process import ProcessTransport


class ModemLines(LoopSerial):
    """Wired as on an ESP board, which is held in reset while RTS is set and DTR is not."""

    resets = 0

    def release(self):
        """Release the lines as Windows does on close: DTR first."""
        self.resets += self.dtr and self.rts
        self.dtr = self.rts = False


@contextmanager
def serve_remote_board(command, scheme="socket", boot_noise=b""):
    """Yield `url`, `lines` and `connections`. Over RFC 2217 the board sends nothing until DTR is set."""
    stop, lines = Event(), ModemLines("loop://")
    lines.dtr = lines.rts = False

    def serve(client):
        telnet = PortManager(lines, SimpleNamespace(write=client.sendall)) if scheme == "rfc2217" else None
        noise = boot_noise
        while not stop.is_set():
            if not select.select([client], [], [], 0.002)[0]:
                data = b""
            elif not (data := client.recv(1 << 16)):
                return
            data = b"".join(telnet.filter(data)) if telnet else data
            if data and noise:  # still booting, so this request is lost
                response, noise = noise, b""
            else:
                board.write(data)
                response = board.read() if data or board._lines.qsize() else b""
            if not telnet or lines.dtr:
                client.sendall(b"".join(telnet.escape(response)) if telnet else response)

    def accept():
        while not stop.is_set():
            if select.select([listener], [], [], 0.02)[0]:
                remote.connections += 1
                with listener.accept()[0] as client, suppress(ConnectionError):
                    serve(client)
                lines.release()

    with socket.create_server(("127.0.0.1", 0)) as listener, closing(ProcessTransport("remote", command)) as board:
        remote = SimpleNamespace(url=f"{scheme}://127.0.0.1:{listener.getsockname()[1]}", lines=lines, connections=0)
        thread = Thread(target=accept, daemon=True)
        thread.start()
        try:
            yield remote
        finally:
            stop.set()
            thread.join()
