import errno
import os
from contextlib import closing

import pytest
import serial

from hebbit.host.boards.board import Board
from hebbit.host.build.image import build_native
from hebbit.host.errors import BoardError
from hebbit.host.protocol.client import ProtocolClient
from hebbit.host.protocol.frames import Command, Request
from hebbit.host.protocol.process import ProcessTransport
from hebbit.host.protocol.transport import SerialTransport
from support.fakes.remote_board import serve_remote_board
from support.fakes.transports import (
    ADD,
    PROBE,
    FaultInjectingTransport,
    ScriptedTransport,
    make_probe_request,
    read_cycles_and_total,
)

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:serial.rfc2217")


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    return [str(build_native(PROBE, tmp_path_factory.mktemp("probe")))]


@pytest.fixture
def transport(command):
    with closing(ProcessTransport("native", command)) as transport:
        yield transport


def test_retried_requests_execute_exactly_once(transport):
    client = Board(ProtocolClient(FaultInjectingTransport(transport, 0.1), timeout=0.1)).client
    responses = client.send_requests([make_probe_request(ADD, 1)] * 400, 8)
    assert [read_cycles_and_total(response)[1] for response in responses] == list(range(1, 401))
    assert client.retry_count > 40


def test_reboot_during_session_raises_board_error(transport, command):
    client = Board(ProtocolClient(transport)).client
    with closing(ProcessTransport("native", command)) as client.transport, pytest.raises(BoardError, match="rebooted"):
        client.send_request(make_probe_request(ADD, 1))


def test_new_connection_ignores_stale_replies(transport):
    transport.write(
        Request(Command.HELLO).encode_line(1)
        + make_probe_request(ADD, 5).encode_line(2)
        + make_probe_request(ADD, 100).encode_line(3)[:-9]
    )
    client = Board(ProtocolClient(transport)).client
    assert read_cycles_and_total(client.send_request(make_probe_request(ADD, 1)))[1] == 6


@pytest.mark.parametrize("queue_bytes", [0, 1, 32, 100])
def test_pipelining_fills_queue_without_overflow(transport, queue_bytes):
    client = Board(ProtocolClient(transport, timeout=10)).client
    line_bytes = len(make_probe_request(ADD, 0).encode_line(0))
    written, backlogs = bytearray(), []
    write, response_count = transport.write, 0

    def record_write(data):
        written.extend(data)
        backlogs.append(len(written) - (response_count + 1) * line_bytes)
        write(data)

    transport.write = record_write
    for _ in client.send_requests([make_probe_request(ADD, 0)] * 50, 8, queue_bytes):
        response_count += 1
    assert (response_count, max(backlogs)) == (50, queue_bytes)


@pytest.mark.parametrize(
    ("respond", "message"),
    [
        (lambda data: b"", "does not respond"),
        (lambda data: data + b">>> ", "Python prompt"),
        (lambda data: b"Hello, world!\r\n", "sends .*Hello, world"),
        (lambda data: data, "not a reply in Hebbit's protocol"),
    ],
)
def test_handshake_with_other_firmware_describes_output(respond, message):
    with pytest.raises(BoardError, match=message):
        Board(ProtocolClient(ScriptedTransport(respond), timeout=0.001))


@pytest.mark.parametrize(("reply", "message"), [(b"", "stopped responding"), (b"!AAAA\n", "corrupted 16 times")])
def test_retries_are_bounded(transport, reply, message):
    client = Board(ProtocolClient(transport)).client
    client.transport, client.timeout = ScriptedTransport(lambda data: reply), 0.001
    with pytest.raises(BoardError, match=message):
        client.send_request(make_probe_request(ADD, 1))


def test_serial_transport_carries_every_byte_value():
    with closing(SerialTransport("loop://")) as transport:
        transport.write(bytes(range(256)))
        assert (transport.read(), transport.read()) == (bytes(range(256)), b"")


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_busy_or_unplugged_device_raises_board_error():
    master, slave = os.openpty()
    with closing(SerialTransport(os.ttyname(slave))) as transport:
        with pytest.raises(BoardError, match="is busy"):
            SerialTransport(transport.name)
        os.close(slave)
        os.write(master, b"\x03")
        assert transport.read() == b"\x03"
        os.close(master)
        with pytest.raises(BoardError, match="unplugged"):
            transport.read()


@pytest.mark.parametrize(
    ("error", "message"),
    [
        ((errno.EACCES, "could not open port"), "permission is denied.*dialout"),
        ((errno.EBUSY, "could not open port"), "is busy"),
        (("could not open port 'COM3': PermissionError(13, 'Zugriff verweigert', None, 5)",), "is busy"),
        (("could not open port 'COM3': FileNotFoundError(2, 'Not found', None, 2)",), "no such port"),
    ],
)
def test_open_failure_names_cause(monkeypatch, tmp_path, error, message):
    def raise_error(port):
        raise serial.SerialException(*error)

    monkeypatch.setattr(serial.Serial, "open", raise_error)
    with pytest.raises(BoardError, match=message):
        SerialTransport(str(tmp_path / "port"))


def test_python_prompt_is_detected_on_second_attempt():
    requests = []
    with pytest.raises(BoardError, match="Python prompt"):
        Board(ProtocolClient(ScriptedTransport(lambda data: requests.append(data) or data + b">>> "), timeout=0.05))
    assert len(requests) == 2


def test_text_only_line_carries_every_payload_byte(transport):
    def filter_like_terminal(data):
        return bytes(byte & 0x7F for byte in data if byte >= 32 or byte == 10).replace(b"\n", b"\r\n")

    write, read = transport.write, transport.read
    transport.write, transport.read = (
        lambda data: write(filter_like_terminal(data)),
        lambda: filter_like_terminal(read()),
    )
    client = Board(ProtocolClient(transport, timeout=10)).client
    for byte in range(256):
        client.send_request(Request(Command.RESET))
        assert client.send_request(make_probe_request(ADD, byte * 0x01010101))[4:] == bytes([byte] * 4)
    assert client.retry_count == 0


@pytest.mark.parametrize("scheme", ["socket", "rfc2217"])
def test_new_connection_recovers_from_partial_frame(command, scheme):
    with serve_remote_board(command, scheme) as remote:
        with closing(SerialTransport(remote.url)) as transport:
            Board(ProtocolClient(transport)).client.send_request(make_probe_request(ADD, 5))
            transport.write(make_probe_request(ADD, 100).encode_line(3)[:-9])
        with closing(SerialTransport(remote.url)) as transport:
            assert (
                read_cycles_and_total(Board(ProtocolClient(transport)).client.send_request(make_probe_request(ADD, 1)))[
                    1
                ]
                == 6
            )


def test_esp_style_port_with_boot_noise_connects_without_reset(command):
    noise = bytes(range(256)) + b"Booting!\r\n" * 40 + b"!half a li"
    with serve_remote_board(command, "rfc2217", noise) as remote, closing(SerialTransport(remote.url)) as transport:
        assert (
            read_cycles_and_total(Board(ProtocolClient(transport)).client.send_request(make_probe_request(ADD, 1)))[1]
            == 1
        )
    assert remote.lines.resets == 0
