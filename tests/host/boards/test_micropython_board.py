from contextlib import contextmanager

import numpy as np
import pytest

from hebbit.codegen.emit.micropython import emit_portable
from hebbit.host import BoardError, InputError, flash_model
from hebbit.host.boards.connect import connect
from hebbit.host.boards.emulator.transport import start_virtual_pico
from hebbit.host.boards.micropython import repl as raw_repl
from hebbit.host.boards.micropython.local import add_files, start_desktop_micropython
from hebbit.host.boards.micropython.repl import RemoteError
from hebbit.host.boards.micropython.session import open_repl_session
from hebbit.host.checks.verify import verify
from hebbit.host.flash.module_build import build_module
from hebbit.host.protocol.client import ProtocolClient
from hebbit.host.protocol.frames import Command, Request, Status, parse_reply
from support.fakes.micropython_board import MicroPythonBoard, get_stock_firmware, make_model, serve_on_loopback
from support.fakes.transports import FaultInjectingTransport
from support.programs import make_random_classifier, make_random_samples
from support.tools import require_executable

PROGRAM = make_random_classifier(0, inputs=3, input_type="float32")
MARK_AS_RUN = "open('ran', 'w')\n"


def assert_matches_reference(program, board, count=20):
    samples = make_random_samples(program, count)
    raw = program.signature.raw(samples)
    reference = program.trace(raw[:1])
    for index, (_, buffer) in enumerate(program.trace_points):
        assert np.array_equal(board.trace(program, raw[0], index), reference[buffer.name][0])
    result = verify(program, samples, board)
    assert (result.sample_count, result.mismatches) == (count, 0)
    return result


@pytest.mark.parametrize("form", [None, "bytecode"])
@pytest.mark.parametrize(("kind", "input_type"), [("threshold", "uint8"), ("mlp", "int16"), ("mlp", "float32")])
def test_desktop_micropython_matches_reference(kind, input_type, form):
    require_executable("micropython")
    program = make_random_classifier(1, kind=kind, input_type=input_type, inputs=300)
    with connect(program, "micropython", form=form) as board:
        assert assert_matches_reference(program, board).cycles is None


@pytest.mark.parametrize(
    ("port", "form", "message"),
    [
        ("micropython", "fast", "machine code"),
        ("micropython", "quick", "no form"),
        ("native", "fast", "form= requires"),
    ],
)
def test_invalid_backend_for_port_is_rejected(port, form, message):
    with pytest.raises(InputError, match=message), connect(PROGRAM, port, form=form):
        pass


def test_missing_micropython_executable_raises_board_error(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(BoardError, match="no `micropython`"), connect(PROGRAM, "micropython"):
        pass


def test_micropython_server_returns_protocol_statuses():
    require_executable("micropython")
    run, hello = Request(Command.RUN, bytes(12)), Request(Command.HELLO)
    every_byte = bytes(range(256)).replace(b"#", b"")
    exchanges = [
        (run.encode_line(1), 1, Status.HANDSHAKE_REQUIRED),
        (every_byte * 9 + hello.encode_line(2), 2, Status.OK),
        (run.encode_line(3)[:9] + run.encode_line(4).replace(b"\n", b"\r\n"), 4, Status.OK),
        (run.encode_line(5).replace(b"AAAA", b"AABA", 1), 0, Status.BAD_FRAME),
        (b"#" + b"A" * 100_000 + b"\n", 0, Status.BAD_FRAME),
        (b"#\n", 0, Status.BAD_FRAME),
        (Request(Command.RUN, bytes(11)).encode_line(6), 6, Status.BAD_REQUEST),
        (Request(Command.TRACE, bytes(12), 99).encode_line(7), 7, Status.BAD_REQUEST),
        (Request(Command.RUN, np.full(3, np.nan, "<f4").tobytes()).encode_line(8), 8, Status.NOT_A_NUMBER),
        (Request(Command.RUN, bytes(12)).encode_line(8), 8, Status.NOT_A_NUMBER),  # a repeat is not executed
        (Request(Command.BOOTLOADER).encode_line(9), 9, Status.UNSUPPORTED),
        (Request(Command.RESET).encode_line(10), 10, Status.OK),
    ]
    with start_desktop_micropython(PROGRAM) as transport:
        for line, sequence, status in exchanges:
            transport.write(line)
            reply = next(filter(None, (transport.read() for _ in range(200))))
            assert parse_reply(reply)[:2] == (sequence, status)


def test_micropython_server_with_corrupt_frames_matches_reference():
    require_executable("micropython")
    with connect(PROGRAM, "micropython") as board:
        faulty_transport = FaultInjectingTransport(board.client.transport, 0.05)
        board.client = ProtocolClient(faulty_transport, timeout=0.2)
        assert_matches_reference(PROGRAM, board, 300)
    assert faulty_transport.corrupted_count > 10


@contextmanager
def serve_board_with_files(directory, files, **options):
    for name, text in files.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_bytes(text.encode("latin-1"))
    with MicroPythonBoard(directory, **options) as transport, serve_on_loopback(transport) as url:
        yield transport, url
    assert {path.name for path in directory.rglob("*.*py")} == {name.rpartition("/")[2] for name in files}
    assert not (directory / "ran").exists()


def test_connect_finds_module_without_importing_others(tmp_path):
    files = {
        "a.py": f'HASH = "{PROGRAM.hash}"\n{MARK_AS_RUN}',
        "b.mpy": "M\x06\x00\x1f\xff\xff",
        "c.py": emit_portable(make_random_classifier(1)) + MARK_AS_RUN,
        "_hebbit_incoming.py": emit_portable(PROGRAM)[:2000],
        "lib/net.py": emit_portable(PROGRAM).replace("\n", "\r\n"),
    }
    with serve_board_with_files(tmp_path, files) as (transport, url), connect(PROGRAM, url) as board:
        assert_matches_reference(PROGRAM, board)
    assert (transport.state, transport.start_count) == ("main.py", 1)


def test_connect_without_matching_module_lists_modules(tmp_path):
    other = make_random_classifier(3, inputs=3, input_type="float32")
    files = {"old.py": emit_portable(other), "net.py": MARK_AS_RUN, "lib/net.py": emit_portable(PROGRAM)}
    message = f"{PROGRAM.hash}.*old.py \\({other.hash}\\).*shadowed by .*net.py"
    with (
        serve_board_with_files(tmp_path, files) as (transport, url),
        pytest.raises(BoardError, match=message),
        connect(PROGRAM, url),
    ):
        pass
    assert transport.start_count == 1


def test_ctrl_c_restarts_user_program(tmp_path):
    with (
        serve_board_with_files(tmp_path, {"net.py": emit_portable(PROGRAM)}) as (transport, url),
        pytest.raises(KeyboardInterrupt),
        connect(PROGRAM, url) as board,
    ):
        board.client.transport.write(b"#half a fra")
        raise KeyboardInterrupt
    assert (transport.state, transport.start_count) == ("main.py", 1)


def test_server_exception_raises_board_error(tmp_path):
    with (
        serve_board_with_files(tmp_path, {"net.py": emit_portable(PROGRAM) + "def run(x): raise MemoryError"}) as (
            transport,
            url,
        ),
        pytest.raises(BoardError, match="raised MemoryError"),
        connect(PROGRAM, url) as board,
    ):
        verify(PROGRAM, make_random_samples(PROGRAM, 3), board)
    assert transport.start_count == 1


@pytest.mark.parametrize("stale_input", [b"\x05A\x01print(", b"\x05A\x01import sys; sys.stdin.read(9)\x04ab", b"\x05"])
def test_repl_session_recovers_from_stale_input(tmp_path, stale_input):
    with MicroPythonBoard(tmp_path) as transport:
        transport.write(b"\x03\x01" + stale_input)
        with open_repl_session(transport) as repl:
            assert repl.execute("print(6 * 7)" + " " * 1000) == "42\r\n"


def test_repl_exception_and_timeout_raise_board_errors(tmp_path):
    with MicroPythonBoard(tmp_path) as transport, open_repl_session(transport) as repl:
        with pytest.raises(RemoteError, match="raised ZeroDivisionError"):
            repl.execute("1 // 0")
        with pytest.raises(BoardError, match="stopped responding"):
            repl.execute("while True: pass", 0.1)
    assert transport.start_count == 1


@pytest.mark.parametrize("form", [None, "portable"])
def test_stock_firmware_on_emulator_matches_reference(form):
    program = make_random_classifier(1, kind="mlp", input_type="int16")
    with connect(program, "virtual", firmware=get_stock_firmware(), form=form) as board:
        result = assert_matches_reference(program, board, 5)
    assert result.emulated and result.cycles.min() > 20 * 24


def test_heap_estimate_suffices_for_fast_backend():
    program = make_random_classifier(0, inputs=784, hidden=(32,), classes=10, kind="mlp")
    firmware, build = get_stock_firmware().read_bytes(), build_module(program, 0x1306, has_viper=True)
    with (
        start_virtual_pico(add_files(firmware, {"net.mpy": build.data})) as transport,
        open_repl_session(transport) as repl,
    ):
        repl.execute(f"import gc\ngc.collect()\nballast = bytearray(gc.mem_free() - {build.heap_bytes})\nimport net")


def test_flashed_module_on_stock_firmware_matches_reference(monkeypatch):
    """Its boot.py never ends by itself."""
    monkeypatch.setattr(raw_repl, "_BOOT_TIMEOUT_SECONDS", 1)
    boot = b"import machine, time\nwhile machine.mem32[0x40058010]: time.sleep(1)\nmachine.mem32[0x40058010] = 1"
    model, firmware = make_model(0), add_files(get_stock_firmware().read_bytes(), {"boot.py": boot})
    with start_virtual_pico(firmware) as transport:
        transport.close()
        assert flash_model(model, transport.url, name="net").path == "/net.mpy"
        with connect(model.program, transport.url) as board:
            assert_matches_reference(model.program, board, 5)


def test_second_ctrl_c_still_restarts_user_program(tmp_path):
    with MicroPythonBoard(tmp_path) as transport, pytest.raises(KeyboardInterrupt), open_repl_session(transport):

        def raise_interrupt():
            del transport.read
            raise KeyboardInterrupt

        transport.read = raise_interrupt
        raise KeyboardInterrupt
    assert (transport.state, transport.start_count) == ("main.py", 1)
