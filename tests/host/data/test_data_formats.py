"""Workbooks, IDX files, images and data in memory."""

import datetime
import gzip
import struct
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image

from hebbit import host
from hebbit.host.data import directories
from hebbit.host.data.dataset import LoadOptions
from hebbit.host.data.labels import get_training_labels
from hebbit.host.data.loader import read_data
from hebbit.host.data.readers import images, workbook
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.network import Signature

TABLE = [["width", "mass", "label"], [1.5, 1200, "007"], [2.25, 980, "elm"], [-3, 15, "elm"]]
X, Y = [[1.5, 1200], [2.25, 980], [-3, 15]], ["007", "elm", "elm"]
GREY = np.array([[0, 60, 120], [180, 240, 255]], np.uint8)


def read(data, labels=None, labelled=True, **options):
    return read_data(data, labels, LoadOptions(labelled=labelled, **options))


def make_signature(*shape, input_type="uint8"):
    return Signature(input_type=input_type, input_shape=shape, labels=("a", "b"))


@pytest.fixture
def save_workbook(tmp_path):
    def save(*replacement, **sheets):
        """`replacement` is an edit to the XML, for what openpyxl does not write."""
        book = openpyxl.Workbook(write_only=True)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "plain.xlsx")
        with (
            zipfile.ZipFile(tmp_path / "plain.xlsx") as plain,
            zipfile.ZipFile(tmp_path / "d.xlsx", "w", zipfile.ZIP_DEFLATED) as edited,
        ):
            for name in plain.namelist():
                edited.writestr(name, plain.read(name).replace(*replacement or (b"", b"")))
        return tmp_path / "d.xlsx"

    return save


def replace_cell(row, column, value):
    return [
        [value if (r, c) == (row, column) else cell for c, cell in enumerate(cells)] for r, cells in enumerate(TABLE)
    ]


WORKBOOKS = {
    "clean": {"a": TABLE},
    "title and empty rows": {"a": [["Trees", datetime.date(2024, 5, 1)], [], *TABLE[:2], [], *TABLE[2:]]},
    "margin": {"a": [[], *([None, None, *row] for row in TABLE)]},
    "numbers as text": {"a": [list(map(str, row)) for row in TABLE]},
    "cover sheet": {"about": [["Trees"], ["Version", 2]], "empty": [], "trees": TABLE},
    "named sheets": {"Test": replace_cell(1, 0, 9), "Train": TABLE},
}


@pytest.mark.parametrize("kind", WORKBOOKS)
def test_workbook_variant_matches_clean_table(save_workbook, kind):
    data = read(save_workbook(**WORKBOOKS[kind]))
    assert (data.features, data.x.tolist(), get_training_labels(data).tolist()) == (("width", "mass"), X, Y)


def test_formula_gives_its_saved_result(save_workbook):
    assert read(save_workbook(b"</f>", b"</f><v>980</v>", a=replace_cell(2, 1, "=2*490"))).x.tolist() == X


def test_sheet_with_understated_dimensions_keeps_all_rows(save_workbook):
    assert read(save_workbook(b"<sheetViews>", b'<dimension ref="A1:B2"/><sheetViews>', a=TABLE)).x.tolist() == X


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ({"a": replace_cell(2, 1, datetime.date(2024, 1, 2))}, r"row 3, column 'mass' is '2024-01-02 \(a date"),
        ({"a": replace_cell(2, 2, datetime.date(2024, 1, 2))}, r"row 3, column 'label' is 2024-01-02 \(a date"),
        ({"a": replace_cell(2, 1, "=2*490")}, "row 3, column B is a formula with no saved result"),
        ({"a": replace_cell(2, 2, None)}, "row 3, column 'label': the label is missing"),
        ({"May": TABLE, "June": TABLE}, "has the sheets 'May', 'June'"),
        ({"a": []}, "is empty"),
    ],
)
def test_ambiguous_workbook_error_names_cause(save_workbook, sheets, message):
    with pytest.raises(InputError, match=message):
        get_training_labels(read(save_workbook(**sheets)))


def test_corrupt_or_oversized_workbook_is_rejected(save_workbook, monkeypatch):
    with pytest.raises(InputError, match="200 times its size"):
        read(save_workbook(b"<sheetData>", b"<sheetData>" + b" " * 10**7, a=TABLE))
    with pytest.raises(InputError, match="corrupt"):
        read(save_workbook(b"</sheetData>", b"", a=TABLE))
    monkeypatch.setattr(workbook, "MAX_CELLS", 8)
    with pytest.raises(InputError, match="past the limit"):
        read(save_workbook(a=TABLE))


def write_idx(path, array, code=0x08):
    content = struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape) + array.tobytes()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


@pytest.mark.parametrize(
    ("delimiter", "image_suffix", "label_suffix"), [("-", "", ""), ("-", ".gz", ".gz"), (".", ".gz", "")]
)
def test_idx_labels_are_found_by_name(tmp_path, delimiter, image_suffix, label_suffix):
    for split, label in (("train", 7), ("t10k", 3)):
        path = write_idx(tmp_path / f"{split}-images{delimiter}idx3-ubyte{image_suffix}", GREY[None])
        write_idx(tmp_path / f"{split}-labels{delimiter}idx1-ubyte{label_suffix}", np.uint8([label]))
    assert (read(path).x.tolist(), read(path).y.tolist()) == ([GREY.tolist()], [3])
    assert (read(tmp_path).y.tolist(), read(tmp_path, signature=make_signature(2, 3)).y.tolist()) == ([7], [3])


def test_idx_values_are_big_endian(tmp_path):
    assert read(write_idx(tmp_path / "a.idx", np.array([[258, -2]], ">i2"), 0x0B), labelled=False).x.tolist() == [
        [258, -2]
    ]


def test_invalid_idx_error_names_cause(tmp_path):
    path = write_idx(tmp_path / "my-images-idx3-ubyte", GREY[None])
    original = path.read_bytes()
    for content, message in [
        (original, "expected my-labels-idx1-ubyte"),
        (original[:-1], "truncated"),
        (original[:6], "truncated"),
        (original + b"\0", "corrupt"),
        (original[:4] + b"\xff" * 12, "the limit is 2 GiB"),
    ]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=message):
            read(path)


def save_image(path, image, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(path, **options)
    return path


def make_rotated_exif():
    exif = Image.Exif()
    exif[0x0112] = 6
    return {"exif": exif}


IMAGES = {
    "grey.png": (GREY, {}),
    "rgb.BMP": (np.dstack([GREY] * 3), {}),
    "palette.gif": (Image.fromarray(GREY).convert("P"), {}),
    "transparent.png": (np.dstack([0 * GREY, 255 - GREY]), {}),
    "deep.png": (GREY.astype(np.uint16) * 257, {}),
    "deep.pgm": (GREY.astype(np.uint16) * 257, {}),
    "rotated.png": (np.rot90(GREY), make_rotated_exif()),
    "rotated.tif": (np.rot90(GREY), make_rotated_exif()),
}


@pytest.mark.parametrize("name", IMAGES)
def test_image_variant_gives_same_pixels(tmp_path, name):
    path = save_image(tmp_path / "a" / name, IMAGES[name][0], **IMAGES[name][1])
    assert read(tmp_path).x.tolist() == [GREY.tolist()]
    assert read(path, labelled=False, signature=make_signature(2, 3)).x.tolist() == [GREY.tolist()]


def test_subdirectories_name_classes_and_other_files_are_skipped(tmp_path, caplog):
    for name in ("b/10.png", "b/2.png", "a/day one/1.png", ".cache/1.png", "a/._1.png", "loose.png"):
        save_image(tmp_path / name, GREY)
    for name in ("a/Thumbs.db", "a/notes.txt", "a/log.txt"):
        (tmp_path / name).touch()
    data = read(tmp_path)
    assert (data.files, data.y.tolist()) == (("a/day one/1.png", "b/2.png", "b/10.png"), ["a", "b", "b"])
    assert "log.txt" in caplog.text and "loose.png" in caplog.text
    assert "Thumbs" not in caplog.text and "notes.txt" not in caplog.text
    assert read(tmp_path / "b", labelled=False).files == ("2.png", "10.png")
    with pytest.raises(InputError, match="a directory of images for each class"):
        read(tmp_path / "b")


def test_train_and_test_directories_are_splits(tmp_path):
    save_image(tmp_path / "train/a/1.png", GREY)
    save_image(tmp_path / "test/b/1.png", GREY)
    assert (read(tmp_path).y.tolist(), read(tmp_path, signature=make_signature(2, 3)).y.tolist()) == (["a"], ["b"])


def test_large_images_are_downscaled_identically_for_inference(tmp_path):
    rng = np.random.default_rng(0)
    for index in range(12):
        photo = rng.integers(0, 100, (6, 8, 3), np.uint8)
        photo[..., index % 2] += 150
        size = (800, 600) if index else (90, 200)
        save_image(
            tmp_path / "photos" / ("red", "green")[index % 2] / f"{index}.jpg", Image.fromarray(photo).resize(size)
        )
    trained = read(tmp_path / "photos")
    assert trained.x.shape == (12, 41, 55, 3)
    host.train(tmp_path / "photos", hidden=(8,), epochs=30).save(tmp_path / "m")
    model = host.load(tmp_path / "m")
    assert np.array_equal(model.read(tmp_path / "photos").x, trained.x)
    assert np.array_equal(model.read(tmp_path / "photos/red/0.jpg").x[0], trained.x[6])
    assert model.predict(tmp_path / "photos").tolist() == trained.y.tolist()
    assert read(tmp_path / "photos", image_shape=(6, 8)).x.shape == (12, 6, 8)


def test_unsupported_images_are_rejected(tmp_path, monkeypatch):
    def assert_rejected(path, message, **options):
        with pytest.raises(InputError, match=message):
            read(path, labelled=False, **options)

    assert_rejected(tmp_path, "no images")
    path = save_image(tmp_path / "a.png", GREY)
    assert_rejected(path, "trained on float32", signature=make_signature(2, 3, input_type="float32"))
    assert_rejected(path, "cannot take the model's shape", signature=make_signature(5))
    assert_rejected(save_image(tmp_path / "b.png", np.dstack([0 * GREY + 255, GREY])), "white on a transparent")
    assert_rejected(save_image(tmp_path / "c.tif", GREY.astype(np.float32)), "do not scale to 8 bits")
    assert_rejected(
        save_image(tmp_path / "d.gif", GREY, save_all=True, append_images=[Image.fromarray(~GREY)]), "several frames"
    )
    (tmp_path / "e.png").write_bytes(path.read_bytes()[:45])
    assert_rejected(tmp_path / "e.png", "e.png is truncated")
    monkeypatch.setattr(images, "MAX_PIXELS", 5)
    assert_rejected(path, "past the limit")
    monkeypatch.setattr(directories, "MAX_FILES", 2)
    assert_rejected(tmp_path, "more than the limit")


def test_missing_openpyxl_error_names_package(save_workbook, monkeypatch):
    path = save_workbook(a=TABLE)
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(InputError, match="pip install openpyxl"):
        read(path, labelled=False)


def test_data_frame_keeps_its_column_names():
    frame = pd.DataFrame(TABLE[1:], columns=TABLE[0])
    for data in (read(frame), read(frame[["width", "mass"]], frame["label"]), read(frame.astype(str))):
        assert (data.features, data.x.tolist(), get_training_labels(data).tolist()) == (("width", "mass"), X, Y)
    model = host.train(frame, epochs=1)
    assert model.read(frame[["label", "mass", "width"]]).x.tolist() == model.read(np.array(X)).x.tolist() == X
    assert read(frame[["width"]], frame["mass"], numeric=True).targets == ("mass",)


@pytest.mark.parametrize(
    ("data", "labels", "message"),
    [
        ([[1, 2], [3, 4], [5]], Y, "row 1 has 2 values, but row 3 has 1"),
        (X, ["a", None, "b"], "sample 2: the label is missing"),
        (np.ma.masked_equal(X, 15), Y, "masked"),
        (pd.DataFrame({"a": [1, None, 3]}), Y, "row 2, column 'a' is NaN"),
        (pd.DataFrame({"a": [1, 5, 3]}), Y[:2], "3 samples, but the labels"),
        (pd.DataFrame(X, columns=["a", "a"]), Y, "two columns named 'a'"),
    ],
)
def test_invalid_in_memory_data_error_names_cause(data, labels, message):
    with pytest.raises(InputError, match=message):
        host.train(data, labels)
