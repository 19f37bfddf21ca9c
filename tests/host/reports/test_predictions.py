"""The table and the page of `hebbit predict`."""

import csv
import re
from base64 import b64decode
from dataclasses import replace
from io import BytesIO, StringIO

import numpy as np
import pytest
from PIL import Image

from hebbit import host
from hebbit.host.data.dataset import LoadOptions, Recordings
from hebbit.host.data.readers.images import read_image_files
from hebbit.host.data.text.csv_syntax import write_csv
from hebbit.host.reports import cue_page
from hebbit.host.reports.prediction_table import make_prediction_table
from hebbit.host.tasks.memory import make_pattern_labels
from support.cli import run_cli_error, run_cli_json, run_cli_ok

IMAGES = 255 * np.random.default_rng(0).integers(0, 2, (4, 12, 16), np.uint8)
NOISY = IMAGES ^ (255 * np.eye(12, 16, dtype=np.uint8))
LABELS = ["=1+1", "a&b", "é.2"]


def write_images(directory, names, images):
    directory.mkdir()
    for name, image in zip(names, images, strict=True):
        Image.fromarray(image).save(directory / f"{name}.png")
    return directory


def decode_images(page):
    return [np.asarray(Image.open(BytesIO(b64decode(data)))) for data in re.findall(r'base64,([^"]+)', page)]


def list_captions(page):
    captions = re.findall("<figcaption>(.*?)</figcaption>", page, re.DOTALL)
    return [" ".join(re.sub("<[^>]*>", "", caption.replace("<br>", " ")).split()) for caption in captions]


@pytest.fixture
def memory(tmp_path):
    stored = write_images(tmp_path / "stored", LABELS, IMAGES[:3])
    run_cli_ok("train", stored, "--model", "hopfield", "-o", tmp_path / "memory.hebbit")
    return tmp_path / "memory.hebbit"


@pytest.fixture
def cues(tmp_path):
    return write_images(tmp_path / "cues", ["1", "2&", "3"], NOISY[[1, 0, 3]])


@pytest.fixture(scope="module")
def classifier():
    return host.train(np.repeat([[0], [9]], 10, axis=0), np.repeat(["=low", "high"], 10), model="threshold")


def test_memory_from_images_predicts_labels_before_file_column(memory, cues):
    header, *rows = csv.reader(StringIO(run_cli_ok("predict", memory, cues)))
    assert (header[0], header[4], header[-3:]) == ("match", "unit_0", ["distance", "label", "file"])
    assert [row[-2:] for row in rows] == [["a&b", "1.png"], ["'=1+1", "2&.png"], ["", "3.png"]]
    assert run_cli_json("info", memory)["labels"] == LABELS
    assert host.load(memory).program.signature.labels == ()
    np.testing.assert_array_equal(host.load(memory).predict(cues)[:2], IMAGES[[1, 0]])


def test_report_shows_labels_of_recalled_and_stored_patterns(memory, tmp_path):
    run_cli_ok("eval", memory, tmp_path / "stored", "--html", tmp_path / "report.html")
    captions = list_captions((tmp_path / "report.html").read_text("utf-8"))
    assert {"Recall a&amp;b exact", "=1+1", "a&amp;b", "é.2"} <= set(captions)


def test_learning_memory_has_no_labels_and_says_so(tmp_path):
    model = host.train(write_images(tmp_path / "stored", LABELS, IMAGES[:3]), model="hopfield", learn=5)
    assert "not kept as labels" in model.report
    assert model.program.hash == host.train(IMAGES[:3], model="hopfield", learn=5).program.hash


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["a/x.png", "y.1.png"], ("x", "y.1")),
        (["a/1.png", "b/1.png"], ("a/1", "b/1")),
        (["x.png", "x.jpg"], ("x.png", "x.jpg")),
        (["caf\udce9.png"], ("caf\ufffd",)),
    ],
)
def test_pattern_labels_are_shortest_distinct_names(files, expected):
    assert make_pattern_labels(files) == expected


def test_page_shows_each_cue_beside_its_recall_and_can_be_replaced(memory, cues, tmp_path):
    path = tmp_path / "cues.html"
    for _ in range(2):
        assert run_cli_ok("predict", memory, cues, "--html", path) == run_cli_ok("predict", memory, cues)
    page = path.read_text("utf-8")
    nearest = (NOISY[3] != IMAGES[:3]).sum(axis=(1, 2)).min()
    expected = ["1.png a&amp;b, distance 12", "2&amp;.png =1+1, distance 12", f"3.png no match, distance {nearest}"]
    assert list_captions(page) == expected
    np.testing.assert_array_equal(decode_images(page)[:5], [NOISY[1], IMAGES[1], NOISY[0], IMAGES[0], NOISY[3]])
    assert "3 cues: 2 matched, 1 with no match" in page


@pytest.mark.parametrize(
    ("options", "caption", "image_count"),
    [
        ({"model": "hopfield"}, "Cue 1 pattern 0, distance 0", 2),
        ({"model": "hopfield", "learn": 4, "empty": True}, "Cue 1 no match, distance 192", 2),
        ({"model": "associator"}, "Cue 1", 2),
        ({"model": "bam", "labels": IMAGES[::-1, :4]}, "Cue 1 pattern 0, distance 0", 4),
    ],
)
def test_page_of_any_memory_stops_at_limit_and_says_so(options, caption, image_count, monkeypatch):
    monkeypatch.setattr(cue_page, "MAX_CUES", 1)
    model = host.train(IMAGES, **options)
    page = cue_page.render_cue_page(model, model.read(IMAGES), model.run(IMAGES), "Cues")
    assert (list_captions(page), len(decode_images(page))) == ([caption], image_count)
    np.testing.assert_array_equal(decode_images(page)[:2], IMAGES[[0, 0]])
    assert "Only the first 1 " in page


def test_page_does_not_replace_other_file(memory, cues, tmp_path):
    (tmp_path / "notes.html").write_text("mine")
    assert "not a Hebbit HTML report" in run_cli_error("predict", memory, cues, "--html", tmp_path / "notes.html")
    assert (tmp_path / "notes.html").read_text() == "mine"


def test_page_for_classifier_is_rejected(classifier, tmp_path):
    classifier.save(tmp_path / "model.hebbit")
    np.save(tmp_path / "x.npy", [[0]])
    message = run_cli_error("predict", tmp_path / "model.hebbit", tmp_path / "x.npy", "--html", tmp_path / "x.html")
    assert "--html shows a memory's cues" in message
    assert not (tmp_path / "x.html").exists()


def test_skipped_rows_stay_as_empty_rows_and_files_are_named(classifier):
    recordings = Recordings(starts=np.array([0, 2]), groups=np.array([0, 1]), names=("a.csv", "b.csv"))
    dataset = replace(classifier.read([[0], [9], [0]]), skipped_rows=(0, 2, 3, 6), recordings=recordings)
    outputs, stream = classifier.run(dataset.x), StringIO()
    write_csv(stream, make_prediction_table(classifier, dataset, outputs, name_images=False))
    header, *rows = csv.reader(stream.getvalue().splitlines())
    scores, empty = outputs["scores"].astype(str).tolist(), [""] * len(header)
    kept = [["'=low", *scores[0], "a.csv"], ["high", *scores[1], "a.csv"], ["'=low", *scores[2], "b.csv"]]
    assert (header[-1], rows) == ("file", [empty, kept[0], empty, empty, kept[1], kept[2], empty])


def test_image_files_are_read_in_argument_order_and_named_from_common_directory(memory, cues, tmp_path):
    paths = [tmp_path / "stored" / "a&b.png", cues / "2&.png"]
    dataset = read_image_files(paths, LoadOptions(labelled=True))
    assert (dataset.files, dataset.y.tolist()) == (("stored/a&b.png", "cues/2&.png"), ["stored", "cues"])
    np.testing.assert_array_equal(dataset.x, [IMAGES[1], NOISY[0]])


def test_several_tables_with_missing_values_predict_one_row_per_input_row(tmp_path):
    model = host.train(np.repeat([[0, 0], [9, 9]], 10, axis=0), np.repeat(["low", "high"], 10), model="threshold")
    model.save(tmp_path / "model.hebbit")
    (tmp_path / "a.csv").write_text("0,0\n" * 30 + "0,NaN\n")
    (tmp_path / "b.csv").write_text("9,9\n" * 30)
    output = run_cli_ok("predict", tmp_path / "model.hebbit", tmp_path / "a.csv", tmp_path / "b.csv")
    rows = [(row["label"], row["file"]) for row in csv.DictReader(StringIO(output))]
    assert rows == [("low", "a.csv")] * 30 + [("", "")] + [("high", "b.csv")] * 30
