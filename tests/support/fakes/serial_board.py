"""The real C server behind a simulated 115200-baud line and USB adapter, in simulated time. It fails on demand."""

import ctypes
import math
from collections import deque

from hebbit.host.build.compiler import HOST_COMPILER_FLAGS, compile_c
from hebbit.host.build.sources import INCLUDES, SERVER, emit_model_sources, emit_server_sources
from hebbit.host.errors import BoardError
from hebbit.host.protocol.transport import BAUD, POLL_SECONDS

BYTE_SECONDS = 10 / BAUD
TO_ADAPTER, FROM_ADAPTER = 0.002, 0.016  # seconds; the second is an FTDI chip's whole latency timer
RP2040_UART_QUEUE, TX_FIFO = 2047, 32

PORT = """
#include "hebbit_server.h"
#define EXPORT __attribute__((visibility("default")))
static char *out;
static void put(char character) { *out++ = character; }
static hebbit_port port = {"fake", 0, 0, HEBBIT_TABLES_UNKNOWN, put, NULL, NULL};
static hebbit_server server;
EXPORT void boot(int queue) { port.queue_bytes = queue; hebbit_server_init(&server, &hebbit_served); }
EXPORT int feed(const uint8_t *bytes, int count, char *reply)
{
    out = reply;
    hebbit_server_feed(&server, &port, bytes, count);
    return out - reply;
}
"""


def build_server(program, directory, files=None):
    sources = [
        *SERVER.iterdir(),
        *emit_model_sources((files or emit_server_sources(program)) | {"port.c": PORT}, directory),
    ]
    flags = [*INCLUDES, "-shared", "-fPIC"]
    return ctypes.CDLL(str(compile_c(sources, directory / "server.so", HOST_COMPILER_FLAGS, flags=flags)))


class SimulatedSerialBoard:
    """A Transport, and also a substitute for the client module's `time`. Bytes beyond the queue are lost."""

    name = "fake"

    def __init__(self, server, queue_bytes=RP2040_UART_QUEUE, run_seconds=0.001):
        self.server, self.queue_bytes, self.run_seconds = server, queue_bytes, run_seconds
        self.now = self.rx_free = self.tx_free = self.board_free = 0.0
        self.queued, self.replies = deque(), deque()  # (release time, byte count); (arrival time, data)
        self.received = self.sent = self.overflowed = 0
        self.disconnect_time = math.inf
        self.reply = ctypes.create_string_buffer(1 << 18)
        self.reboot()

    def reboot(self):
        self.server.boot(self.queue_bytes)

    def stall(self, seconds):
        self.board_free = max(self.board_free, self.now) + seconds

    def unplug(self):
        self.disconnect_time = self.now

    def monotonic(self):
        return self.now

    def write(self, data):
        for chunk in data.splitlines(keepends=True):
            start = max(self.now + TO_ADAPTER, self.rx_free)
            self.rx_free = start + len(chunk) * BYTE_SECONDS
            self.received += len(chunk)
            chunk = self.drop_overflow(chunk, start)
            count = self.server.feed(chunk, len(chunk), self.reply)
            if count:
                done = max(self.rx_free, self.board_free) + self.run_seconds
                self.tx_free = max(done, self.tx_free) + count * BYTE_SECONDS
                self.board_free = max(done, self.tx_free - TX_FIFO * BYTE_SECONDS)
                self.replies.append((self.tx_free + FROM_ADAPTER, self.reply[:count]))
                self.sent += count

    def drop_overflow(self, chunk, start):
        early_count = min(len(chunk), max(0, int((self.board_free - start) / BYTE_SECONDS)))
        while self.queued and self.queued[0][0] <= start + early_count * BYTE_SECONDS:
            self.queued.popleft()
        queued_count = max(0, min(early_count, self.queue_bytes - sum(count for _, count in self.queued)))
        self.queued.append((self.board_free, queued_count))
        self.overflowed += early_count - queued_count
        return chunk[:queued_count] + chunk[early_count:]

    def read(self):
        assert self.now < 1e5, "the client hangs"
        if self.now >= self.disconnect_time:
            raise BoardError("fake has disconnected. Was the board unplugged or reset?")
        self.now = max(self.now, min(self.now + POLL_SECONDS, self.replies[0][0] if self.replies else math.inf))
        data = b""
        while self.replies and self.replies[0][0] <= self.now:
            data += self.replies.popleft()[1]
        return data
