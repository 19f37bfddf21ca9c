"""Serial logs, gzip files, pipes, R tables and ARFF."""

import gzip
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from hebbit.host.data.dataset import LoadOptions
from hebbit.host.data.readers import delimited
from hebbit.host.data.readers.arff import read_arff
from hebbit.trainer.core.errors import InputError

OPTIONS = LoadOptions(labelled=True)
X = np.random.default_rng(0).uniform(500, 600, (300, 2)).round(2)
Y = ["flat", "tilted left"] * 150
HEADER = "x,y,label\n"
BOOT = "ets Jun  8 2016 00:22:57\nrst:0x1 (POWERON_RESET),boot:0x13\n"
BOOT += "clk_drv:0x00,q_drv:0x00,d_drv:0x00\n\udcfe\udc81\x02l\n"


def format_lines(template="{:.2f},{:.2f},{}\n"):
    return [template.format(*values, label) for values, label in zip(X, Y, strict=True)]


def insert_line(lines, text):
    return "".join([*lines[:5], text, *lines[5:200], text, *lines[200:]])


LINES = format_lines()
CLEAN = HEADER + "".join(LINES)
NAMED = format_lines("x:{:.2f},y:{:.2f},label:{}\n")
LOGS = {
    "time prefix": "".join(f"09:13:59.950 -> {line}" for line in [HEADER, "\n", *LINES]),
    "colons": "".join(NAMED),
    "equals signs": "".join(format_lines("x = {:.2f}\ty = {:.2f}\tlabel = {}\r\n")),
    "spaces": "".join(format_lines("09:13:59.950 -> x:{:.2f} y:{:.2f} label:{}\n")),
    "unnamed label": "".join(format_lines("x: {:.2f}, y: {:.2f}, {}\n")),
    "named with status": BOOT + insert_line(NAMED, "battery:3.7\nCard opened\n"),
    "status lines": HEADER + insert_line(LINES, "Card opened\nBattery: 3.7 V, ok\nSaved,,\n"),
    "repeated header": HEADER + insert_line(LINES, HEADER),
    "boot noise": BOOT + HEADER + insert_line(LINES, BOOT + HEADER),
    "truncated line above header": "2.5,flat\n" + CLEAN,
    "R row names": HEADER + "".join(f'"{index}",{line}' for index, line in enumerate(LINES, 1)),
    "no final newline": CLEAN.strip(),
}


@pytest.fixture
def read_text(tmp_path):
    def read_text(content, reader=delimited.read_delimited, options=OPTIONS):
        path = tmp_path / "data"
        path.write_bytes(content if isinstance(content, bytes) else content.encode(errors="surrogateescape"))
        return reader(path, options)

    return read_text


def assert_clean(dataset):
    assert (dataset.features, dataset.x.tolist(), dataset.y.tolist()) == (("x", "y"), X.tolist(), Y)


@pytest.mark.parametrize("kind", LOGS)
def test_log_variant_matches_clean_file(read_text, kind):
    assert_clean(read_text(LOGS[kind]))


def test_status_lines_are_counted_in_warning(read_text, caplog):
    read_text(LOGS["status lines"])
    assert "row 7 is 'Card opened'. Skipping the lines that are not samples: 6" in caplog.text


def test_named_log_keeps_unusual_labels_and_skips_empty_values(read_text):
    dataset = read_text("x:1,y:,label:a\nx:1,y:2,label:e\u0301 <b>\n" + "".join(NAMED))
    assert (dataset.skipped_rows, dataset.y[0]) == ((0,), "e\u0301 <b>")


def test_word_column_is_found_in_rows_with_trailing_separator(read_text):
    assert read_text("door,x,label\n" + "yes,1,a,\nno,2,b,\n").x.tolist() == [[1, 1], [0, 2]]


def test_named_log_rows_are_line_numbers(read_text):
    assert read_text(LOGS["colons"]).rows.tolist() == list(range(1, 301))


@pytest.mark.parametrize(
    ("header", "template"),
    [
        (HEADER, "{:.2f},{:.2f},{}\n"),
        ("label,x,y\n", "{2},{0:.2f},{1:.2f}\n"),
        ("label,x,y\n", "{2},{0:.0f},{1:.0f}\n"),
        ("", "label:{2} x:{0:.2f} y:{1:.2f}\n"),
    ],
)
def test_last_line_cut_at_any_position_is_skipped_with_warning(read_text, caplog, header, template):
    *lines, last = format_lines(template)
    expected = read_text(header + "".join(lines))
    for length in range(1, len(last) - 1):
        caplog.clear()
        dataset = read_text(header + "".join(lines) + last[:length])
        assert (dataset.x.tolist(), dataset.y.tolist()) == (expected.x.tolist(), expected.y.tolist()), last[:length]
        assert "Skipping" in caplog.text


def test_first_line_cut_at_any_position_is_skipped(read_text):
    for length in range(1, len(LINES[0]) - 1):
        assert read_text("".join(LINES)[length:]).x.tolist() == X[1:].tolist(), LINES[0][length:]


def test_line_truncated_by_reset_is_skipped(read_text):
    dataset = read_text(HEADER + insert_line(LINES, "512.5,5\n" + BOOT))
    assert_clean(dataset)
    assert dataset.skipped_rows == (5, 201)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + insert_line(LINES, "512.5,flat\n"), "row 7 has 2 cells"),
        (HEADER + insert_line(LINES, "512.5;513.5;flat\n"), "row 7 has 1 cells"),
        (CLEAN + "y,x,label\n" + "".join(LINES), "row 302, column 'x' is 'y'"),
        (CLEAN + "p,q\n" + "1,2\n" * 20, "row 303 has 2 cells"),
        (CLEAN + "p,q,r,s\n" + "1,2,3,4\n" * 20, "row 303 has 4 cells"),
        (insert_line(NAMED, "x:1,y:2,z:3,label:flat\n"), "row 6 has 4 cells"),
        (insert_line(NAMED, "x:1,y:2,label:5 kg\n"), "row 6 is 'x:1,y:2,label:5 kg'"),
        ("x:1\ny:2\n" * 20, "'x' and 'y' on separate lines"),
        ("n,x,y\n" + "".join(f"{index},{line}" for index, line in enumerate(LINES)), "row 2 has 4 cells"),
        (gzip.compress(CLEAN.encode())[:-20], "truncated or corrupt gzip"),
    ],
    ids=range(10),
)
def test_malformed_log_error_names_cause(read_text, content, message):
    with pytest.raises(InputError, match=message):
        read_text(content)


def test_gzip_file_is_read_within_decompressed_limit(read_text, monkeypatch):
    compressed = gzip.compress(CLEAN.encode())
    assert_clean(read_text(compressed))
    monkeypatch.setattr(delimited, "MAX_DATA_BYTES", len(compressed))
    with pytest.raises(InputError, match="limit"):
        read_text(compressed)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
@pytest.mark.parametrize("encode", [bytes, gzip.compress])
def test_fifo_and_standard_input_match_file(tmp_path, monkeypatch, encode):
    os.mkfifo(fifo := tmp_path / "fifo")
    with ThreadPoolExecutor() as pool:
        pool.submit(fifo.write_bytes, encode(CLEAN.encode()))
        assert_clean(delimited.read_delimited(fifo, OPTIONS))
    with ThreadPoolExecutor() as pool:
        pool.submit(fifo.write_bytes, encode(CLEAN.encode()))
        with fifo.open() as file:
            monkeypatch.setattr(sys, "stdin", file)
            assert_clean(delimited.read_delimited(Path("-"), OPTIONS))


ARFF_HEADER = """% Parts
@RELATION 'my parts'
@attribute 'len (%)' REAL % in percent
@attribute finish {rough, 'fine, dry', "it's"}
@attribute holes{0,2}
@attribute part {bolt,nut}

@data
"""
ARFF_ROWS = "1.5, 'fine, dry', 2, nut % checked\n% a comment\n2\t'it\\'s'\t0\tbolt\n{0 4, 3 nut}\n"


def test_arff_attributes_quotes_comments_and_sparse_rows_are_read(read_text):
    dataset = read_text(ARFF_HEADER + ARFF_ROWS * 9 + "?,rough,0,nut\n1,?,0,nut\n1,rough,0,?\n", read_arff)
    assert dataset.features == ("len (%)", "finish", "holes")
    assert dataset.categories == ((), ("fine, dry", "it's", "rough"), ())
    assert dataset.x.tolist() == [[1.5, 0, 2], [2, 1, 0], [4, 2, 0]] * 9
    assert dataset.y.tolist() == ["nut", "bolt", "nut"] * 9
    assert (dataset.rows[:3].tolist(), dataset.skipped_rows) == ([9, 11, 12], (27, 28, 29))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ARFF_HEADER + "1,wet,0,nut\n", "row 9, column 'finish' is 'wet', but the file declares only"),
        (ARFF_HEADER + "1,rough,nut\n", "row 9 has 3 values for 4 attributes"),
        (ARFF_HEADER + "{4 1}\n", "indices below 4"),
        (ARFF_HEADER.replace("REAL", "relational"), "has the type 'relational'"),
        (ARFF_HEADER.replace("@data", ""), "no @data line"),
        (CLEAN, "row 1 is 'x,y,label': expected @relation"),
    ],
    ids=range(6),
)
def test_malformed_arff_error_names_cause(read_text, content, message):
    with pytest.raises(InputError, match=message):
        read_text(content, read_arff)
