"""The server's replies, line by line, under UBSan."""

import binascii
import subprocess

import numpy as np
import pytest

from hebbit.host.build.image import build_native
from hebbit.host.build.sources import INCLUDES, SERVER
from hebbit.host.protocol.frames import Command, Request, Status, parse_reply
from support.fakes.transports import ADD, PROBE, make_probe_request, read_cycles_and_total
from support.tools import require_executable

STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
HELLO = Request(Command.HELLO).encode_line(0)


@pytest.fixture(scope="module")
def exchange(tmp_path_factory):
    flags = [*STRICT, "-fsanitize=undefined", "-fsanitize-trap=undefined"]
    server = build_native(PROBE, tmp_path_factory.mktemp("server"), flags=flags)
    return lambda *lines: subprocess.run([server], input=b"".join(lines), capture_output=True, check=True).stdout


def parse_replies(text):
    return [parse_reply(line) for line in text.splitlines()]


def parse_totals(text):
    return [read_cycles_and_total(reply.payload)[1] for reply in parse_replies(text)[1:] if reply.payload]


def test_documented_frames_match_server(exchange):
    assert Request(Command.RESET).encode_line(1) == b"#AQAAAFoAAAAxMDgN\n"
    assert exchange(HELLO, b"#AQAAAFoAAAAxMDgN\r\n").splitlines()[1] == b"!AQAAAACt3kL7"


def test_replies_are_standard_base64_at_every_padding(exchange):
    lines = exchange(
        HELLO, make_probe_request(ADD, 1).encode_line(1), Request(Command.RESET).encode_line(2)
    ).splitlines()
    assert {line.count(b"=") for line in lines} >= {0, 1}
    for line in lines:
        assert binascii.b2a_base64(binascii.a2b_base64(line[1:]), newline=False) == line[1:]


def test_retry_does_not_advance_state(exchange):
    first, second, traced = (
        make_probe_request(ADD, 5).encode_line(1),
        make_probe_request(ADD, 7).encode_line(2),
        make_probe_request(ADD, 100, Command.TRACE).encode_line(3),
    )
    assert parse_totals(exchange(HELLO, first, first, second, b"#AAAA\n", second)) == [5, 5, 12, 12]
    *_, bits, again, last = parse_replies(exchange(HELLO, traced, traced, make_probe_request(ADD, 0).encode_line(4)))
    assert bits.payload == again.payload == bytes([0, 1, 0, 0, 1])
    assert read_cycles_and_total(last.payload)[1] == 100


def test_reset_clears_the_state(exchange):
    assert parse_totals(
        exchange(
            HELLO,
            make_probe_request(ADD, 5).encode_line(1),
            Request(Command.RESET).encode_line(2),
            make_probe_request(ADD, 1).encode_line(3),
        )
    ) == [5, 1]


def test_request_before_hello_requires_handshake(exchange):
    request = make_probe_request(ADD, 5).encode_line(0)
    assert [reply.status for reply in parse_replies(exchange(request, HELLO, request))] == [
        Status.HANDSHAKE_REQUIRED,
        0,
        0,
    ]


@pytest.mark.parametrize(
    ("sent_request", "status"),
    [
        (Request(ord("?")), Status.UNSUPPORTED),
        (Request(Command.BOOTLOADER), Status.UNSUPPORTED),
        (Request(Command.RUN, bytes(7)), Status.BAD_REQUEST),
        (Request(Command.RUN, bytes(9)), Status.BAD_FRAME),
        (Request(Command.RUN, bytes(9000)), Status.BAD_FRAME),
        (make_probe_request(ADD, 0, Command.TRACE, 256), Status.BAD_REQUEST),
    ],
)
def test_invalid_request_returns_error_status(exchange, sent_request, status):
    assert parse_replies(exchange(HELLO, sent_request.encode_line(1)))[1].status == status


def test_corrupt_or_truncated_frame_leaves_state_unchanged(exchange):
    line = make_probe_request(ADD, 5).encode_line(1)
    body = line.rstrip(b"=\n")[:-1]  # the last digit has bits to spare
    flipped = [
        line[:offset] + bytes([line[offset] ^ 1 << bit]) + line[offset + 1 :]
        for offset in range(len(body))
        for bit in range(8)
    ]
    cut = [body[:length] + end for length in range(len(body)) for end in (b"", b"\n")]
    assert parse_totals(exchange(HELLO, *flipped, *cut, make_probe_request(ADD, 1).encode_line(2))) == [1]


def test_request_after_noise_is_executed(exchange):
    rng = np.random.default_rng(0)
    alphabet = np.frombuffer(bytes(range(1, 256)) + b"#\n" * 8 + b"AZaz09+/" * 100, np.uint8)
    noise = [rng.choice(alphabet, rng.integers(200)).tobytes() for _ in range(3000)]
    lines = [junk + make_probe_request(ADD, 1).encode_line(index) for index, junk in enumerate(noise, 1)]
    assert parse_totals(exchange(HELLO, *lines)) == list(range(1, 3001))


@pytest.mark.parametrize("source", sorted(SERVER.glob("*.c")), ids=lambda source: source.name)
def test_server_compiles_with_16_bit_int(source, tmp_path):
    flags = ["-mmcu=atmega328p", "-Os", "-std=gnu99", "-Wall", "-Wextra", "-Werror", *INCLUDES]
    subprocess.run([require_executable("avr-gcc"), *flags, "-c", source, "-o", tmp_path / "out.o"], check=True)
