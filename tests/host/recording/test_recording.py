import os
import signal
import socket
import subprocess
import sys
import time
import zlib
from contextlib import closing, contextmanager, suppress
from threading import Event, Thread

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from hebbit.host import BoardError, InputError, train
from hebbit.host.data.dataset import LoadOptions
from hebbit.host.data.loader import read_data
from hebbit.host.data.text.sample_lines import MAX_LINE_BYTES, SampleLineFilter, parse_sample, parse_timestamped_sample
from hebbit.host.data.text.strings import normalize_text
from hebbit.host.recording.file import SampleFile, validate_text
from hebbit.host.recording.record import record
from support.cli import run_cli, run_cli_error, run_cli_ok
from support.fakes.micropython_board import MicroPythonBoard, serve_on_loopback

ROWS = b"\n" + b"".join(b"%d,%d.5\r\n" % (n * n, -n) for n in range(30))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "samples.csv"


@contextmanager
def serve_output(data, *, unplug=False):
    """Yield the URL of a fake board that sends `data` once, and assert that it receives nothing."""
    done, received = Event(), []

    def serve():
        with suppress(OSError), listener.accept()[0] as client:
            time.sleep(0.15)  # pyserial empties its input as it opens
            client.sendall(data)
            if not unplug:
                received.append(client.recv(100))
                done.wait()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)
        thread = Thread(target=serve, daemon=True)
        thread.start()
        yield f"socket://127.0.0.1:{listener.getsockname()[1]}"
        done.set()
    assert not any(received)


def filter_lines(data, width=None, chunk_size=None):
    line_filter, chunk_size = SampleLineFilter(parse_sample, width, mid_line=True), chunk_size or len(data)
    samples = [
        sample
        for offset in range(0, len(data), chunk_size)
        for sample in line_filter.feed(data[offset : offset + chunk_size], 0)
    ]
    return [",".join(sample.values) for sample in samples], line_filter.skipped


def read_back(path):
    dataset = read_data(path, None, LoadOptions(labelled=True))
    return dataset.features, dataset.x.tolist(), [normalize_text(label) for label in dataset.y]


def append_rows(path, label, *rows, names=()):
    with closing(SampleFile(path, label)) as file:
        file.set_columns(len(rows[0]), names)
        for row in rows:
            file.append(row)


@pytest.mark.parametrize(
    ("line", "values", "names"),
    [
        ("512", "512", ""),
        ("1,-2.50,3e-05", "1 -2.50 3e-05", ""),
        ("1\t 2;3,", "1 2 3", ""),
        ("(1, True, -0.5)", "1 1 -0.5", ""),
        ("[7]", "7", ""),
        ("ax:1,ay:-2", "1 -2", "ax|ay"),
        ("Sensor 1: 5  Temp (°C) = 2.5", "5 2.5", "Sensor 1|Temp (°C)"),
        ("{'x1': 1, 'y': 2}", "1 2", "x1|y"),
        ("accel: (1, 2) gyro: (3, 4)", "1 2 3 4", ""),
        ("x:1 X:2", "1 2", ""),
        ("label:1 x:2", "1 2", ""),
    ],
)
def test_sample_line_formats_parse_to_values_and_names(line, values, names):
    sample = parse_sample(line, 0)
    assert (" ".join(sample.values), "|".join(sample.names)) == (values, names)


@pytest.mark.parametrize(
    "line",
    [
        "ready",
        "1,nan",
        "ovf,2",
        "1e999",
        "1.2.3",
        "1-2",
        "0x1f",
        "12:30:45",
        "x:1 y:",
        "1,2\ufffd",
        "1,\x002",
        "٣",
        "1_0",
    ],
)
def test_malformed_line_parses_to_none(line):
    assert parse_sample(line, 0) is None


@pytest.mark.parametrize("chunk_size", [1, 7, None])
def test_partial_boot_and_corrupt_lines_are_counted_and_skipped(chunk_size):
    boot = b"23,4\r\n\xff\xfeets Jun  8 2016\r\nload:0x3fff0018,len:4\r\n[104]\r\n(1, 28)\r\n3\r\n2\r\n1\r\n"
    samples = b"1,2\r\n3,4\r\n5,6\r\n7,\r\n7,8\r\n8,9,10\r\n9,10\r\n1\xff,2\r\n\r\n11,12\r\n13,1"
    assert filter_lines(boot + samples, chunk_size=chunk_size) == (["1,2", "3,4", "5,6", "7,8", "9,10", "11,12"], 11)


def test_first_line_and_countdown_are_skipped():
    assert filter_lines(b"23,4\n1,2\n3,4\n5,6\n") == (["1,2", "3,4", "5,6"], 1)
    assert filter_lines(b"\n5\n4\n3\n2\n1\ngo\n" + b"70\n" * 6) == (["70"] * 6, 6)
    assert filter_lines(b"\n" + b"9\n" * 10 + b"1,2\r" * 3, width=2) == (["1,2"] * 3, 10)


def test_numbers_in_reboot_output_are_skipped():
    assert filter_lines(b"\n" + b"70\n" * 6 + b"rst:1\nfree RAM\n2048\nready\n" + b"71\n" * 6) == (
        ["70"] * 6 + ["71"] * 6,
        4,
    )


def test_tail_of_overlong_line_is_skipped():
    assert filter_lines(b"\n" + b"1,2\n" * 3 + b"x" + b" " * 2 * MAX_LINE_BYTES + b"3,4\n", chunk_size=5000) == (
        ["1,2"] * 3,
        1,
    )


def test_timestamped_line_requires_valid_crc():
    line = f"1500000 1,2 *{zlib.crc32(b'1500000 1,2'):x}"
    assert parse_timestamped_sample(line, 0)[::3] == (("1", "2"), 1.5)
    assert parse_timestamped_sample(line.replace("1,2", "1,3"), 0) is None
    assert parse_timestamped_sample("1,2", 0) is None


def test_two_recordings_produce_trainable_file(path):
    for label, sign in (("007", 1), ('up, "fast"', -1)):
        lines = b"".join(b"ax:%d ay:%d\n" % (sign * (50 + n % 7), n % 3) for n in range(40))
        with serve_output(b"2 ay:1\n" + lines) as url:
            output = run_cli_ok("record", path, "--label", label, "--port", url, "--samples", 30, "--baud", 9600)
        assert f"30 of {label!r}" in output and "a second" in output and "lines skipped  1\n" in output
    assert path.read_text().startswith("ax,ay,label\n50,0,007\n51,1,007\n")
    assert len(read_back(path)[1]) == 60
    assert train(path, epochs=1).program.signature.labels == ("007", 'up, "fast"')


def test_time_limit_ends_recording_without_further_input(path):
    with serve_output(ROWS) as url:
        result = record(path, "a", port=url, seconds=1, columns=["p", "q"])
    assert (result.samples, result.skipped, read_back(path)[0]) == (30, 0, ("p", "q"))
    assert result.rate == 29 / result.seconds


def test_disconnect_keeps_complete_samples(path):
    with serve_output(ROWS + b"900,-3", unplug=True) as url:
        result = run_cli("record", path, "--label", "a", "--port", url)
    assert result.status == 3 and "The 30 samples" in result.err and "skipped: 1" in result.err
    assert read_back(path)[1] == [[n * n, -n - 0.5 if n else 0.5] for n in range(30)]


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 0), ("SIGTERM", 0), ("SIGKILL", -9)])
def test_signal_keeps_recorded_samples(path, name, status):
    main = "from hebbit.host import cli; cli.main()"
    with serve_output(ROWS + b"900,-3") as url:
        command = [sys.executable, "-c", main, "record", path, "--label", "a", "--port", url]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            deadline = time.monotonic() + 30
            while not (path.exists() and b"841" in path.read_bytes()) and time.monotonic() < deadline:
                time.sleep(0.02)
            process.send_signal(getattr(signal, name))
            output = process.communicate(timeout=30)[0]
    assert process.returncode == status and ("30 of 'a'" in output) == (status == 0)
    assert len(read_back(path)[1]) == 30


@pytest.mark.parametrize(
    ("data", "message"), [(b"", "no complete line"), (b"\n\xf8\x80\n", "baud="), (b"\nx:1\ny:2\n" * 9, "'y:2'")]
)
def test_no_samples_raises_board_error_and_creates_no_file(path, monkeypatch, data, message):
    monkeypatch.setattr("hebbit.host.recording.record.BOOT_SECONDS", 0.8)
    with serve_output(data) as url, pytest.raises(BoardError, match=message):
        record(path, "a", port=url, seconds=0.1)
    assert not list(path.parent.iterdir())


def test_changed_line_format_ends_recording(path):
    with serve_output(ROWS + b"1,2,3\n" * 20) as url, pytest.raises(BoardError, match=r"another kind(?s:.*)30 samples"):
        record(path, "a", port=url)


@pytest.mark.parametrize(("data", "message"), [(ROWS, "lines have 2"), (b"\n" + b"a:1 b:2 d:3\n" * 3, "--columns")])
def test_samples_not_matching_header_are_rejected(path, data, message):
    path.write_bytes(b"a,b,c,label\n1,2,3,x")
    with serve_output(data) as url:
        assert message in run_cli_error("record", path, "--label", "a", "--port", url)
    assert path.read_bytes() == b"a,b,c,label\n1,2,3,x"


@pytest.mark.parametrize(
    ("before", "added"),
    [
        ("", "y,x,label\n1.250,-2,new\n"),
        ("x,y,label", "\n-2,1.250,new\n"),
        ("\ufeffLabel;X;Y\r\nold;0,5;7\r\n", "new;-2;1,250\r\n"),
        ("x;y;label\n1;2;old", "\n-2;1,250;new\n"),
        ("x;y;label\n0.5;2;old\n", "-2;1.250;new\n"),
        ("y\tx\tlabel\t\r1\t2\told\t\r", "1.250\t-2\tnew\t\r"),
        ('"x", "y", "label"\n"0,5",2,old\n', '-2,"1,250",new\n'),
    ],
)
def test_appended_rows_use_existing_dialect(path, before, added):
    path.write_bytes(before.encode())
    append_rows(path, "new", ("1.250", "-2"), names=("y", "x"))
    assert path.read_bytes().decode() == before + added
    _, rows, labels = read_back(path)
    assert (sorted(rows[-1]), labels[-1]) == ([-2, 1.25], "new")


@pytest.mark.parametrize(
    ("before", "message"),
    [
        (b"1,2,a\n", "header"),
        (b"x,X,label\n", "once"),
        (b"x,y,label\n1,2,a\n3,4", "row 3 has 2 cells"),
        (b'x,y,label\n1,2,"a\n', "not CSV"),
        ("x,y,label\n".encode("utf-16"), "UTF-8"),
        (b"x;y;label\n1.200;0,5;a\n", "points and commas"),
    ],
)
def test_malformed_file_is_rejected_and_unchanged(path, before, message):
    path.write_bytes(before)
    assert message in run_cli_error("record", path, "--label", "a", "--port", "loop://")
    assert path.read_bytes() == before


def test_externally_modified_file_is_not_appended_to(path):
    with closing(SampleFile(path, "a")) as file:
        file.set_columns(1, ())
        file.append(["1"])
        append_rows(path, "b", ["2"])
        with pytest.raises(InputError, match="another program"):
            file.append(["3"])
    assert path.read_text() == "x1,label\n1,a\n2,b\n"


def test_full_disk_leaves_only_complete_rows(path):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20, limits[1]))
    try:
        with pytest.raises(InputError, match="no space"):
            append_rows(path, "a", ["100"], ["200"])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_text() == "x1,label\n100,a\n"


@settings(derandomize=True, max_examples=150, deadline=None)
@given(label=st.text("ab1é名,;|\"' .-=#\\", min_size=1, max_size=6), width=st.integers(1, 3))
def test_labels_round_trip_verbatim(tmp_path_factory, label, width):
    try:
        validate_text("the label", label)
    except InputError:
        assume(False)
    path = tmp_path_factory.mktemp("labels") / "samples.csv"
    append_rows(path, label, *[["5"] * width] * 2)
    append_rows(path, label, ["7.5"] * width)
    assert read_back(path)[1:] == ([[5] * width] * 2 + [[7.5] * width], [label.strip()] * 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--label", "=1+1"], "formula"),
        (["--label", "N/A"], "missing"),
        (["--label", "a\nb"], "one line"),
        (["--seconds", "nan"], "nothing"),
        (["--samples", "0"], "nothing"),
        (["--columns", "x,label"], "different word"),
        (["--rate", "10"], "--read"),
        (["--read", "1"], "--rate"),
        (["--read", "x = 1", "--rate", "10"], "not a Python expression"),
        (["--baud", "0"], "9600"),
        (["--port", "virtual"], "no sensor"),
    ],
)
def test_invalid_option_is_rejected_and_creates_no_file(path, options, message):
    assert message in run_cli_error("record", path, "--label", "a", "--port", "loop://", *options)
    assert not path.exists()


def test_non_csv_suffix_is_rejected(tmp_path):
    assert ".csv" in run_cli_error("record", tmp_path / "samples.xlsx", "--label", "a", "--port", "loop://")


def test_micropython_samples_expression_and_resumes_program(path, tmp_path):
    setup = "steps = iter(range(9999))\nprint(7, 8, 9)  # µ"
    with MicroPythonBoard(tmp_path) as board, serve_on_loopback(board) as url:
        result = record(path, "a", port=url, read="next(steps) ** 2, 0.5, True", setup=setup, rate=200, samples=20)
        assert board.start_count == 1
    assert (result.samples, result.skipped) == (20, 1) and result.rate < 250
    assert np.array_equal(read_back(path)[1], [[n * n, 0.5, 1] for n in range(20)])


@pytest.mark.parametrize(("read", "message"), [("adc.read()", "NameError"), ("'12'", "not '12'"), ("None", "not None")])
def test_failing_expression_error_names_cause(path, tmp_path, read, message):
    with MicroPythonBoard(tmp_path) as board, serve_on_loopback(board) as url:
        assert message in run_cli_error("record", path, "--label", "a", "--port", url, "--read", read, "--rate", 100)
        assert board.start_count == 1
    assert not path.exists()
