"""Many files as one data set."""

import gzip
import json
import os
from threading import Thread

import numpy as np
import pytest
from openpyxl import Workbook
from PIL import Image

from hebbit import host
from hebbit.host.data.dataset import LoadOptions
from hebbit.host.data.labels import get_training_labels
from hebbit.host.data.loader import read_data
from support.cli import run_cli_ok


def write_files(root, contents):
    for name, content in contents.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def make_table(offset, header="a,b\n", row_count=12):
    values = np.random.default_rng(offset).normal(offset, 0.1, (row_count, 2))
    return header + "".join(f"{a:.4f},{b:.4f}\n" for a, b in values)


def read_labelled(data, **options):
    return read_data(data, None, LoadOptions(labelled=True, **options))


@pytest.mark.parametrize(
    "names",
    [
        ("flex.csv", "idle.csv"),
        ("flex.10.csv", "idle.3.csv"),
        ("flex/0.csv", "idle/0.csv"),
        ("flex/monday/0.tsv", "idle/0.csv"),
        ("train/flex.csv", "train/idle.csv"),
        ("Training/flex/a.csv", "Training/idle/a.csv"),
    ],
)
@pytest.mark.parametrize("header", ["a,b\n", "", "a,b\ncm,kg\n"])
def test_layouts_with_clutter_give_same_samples_and_labels(tmp_path, caplog, names, header):
    clutter = dict.fromkeys(("README", "SOURCE.txt", "README.md", ".DS_Store", "__MACOSX/x.csv"), "1,2\n")
    write_files(tmp_path, clutter | {name: make_table(index, header) for index, name in enumerate(names)})
    dataset = read_labelled(tmp_path)
    expected = np.loadtxt((make_table(0, "") + make_table(1, "")).splitlines(), delimiter=",")
    assert np.array_equal(dataset.x, expected)
    assert dataset.y.tolist() == ["flex"] * 12 + ["idle"] * 12
    assert dataset.groups is None
    assert "README" not in caplog.text


def test_splits_serve_training_and_evaluation(tmp_path):
    write_files(tmp_path, {f"train/{name}.csv": make_table(i) for i, name in enumerate(("flex", "idle"))})
    write_files(tmp_path, {"test/idle/0.csv": make_table(1, row_count=5)})
    model = host.train(tmp_path, model="perceptron")
    for data in (tmp_path, tmp_path / "test" / "idle", tmp_path / "test" / "idle" / "0.csv"):
        assert model.read(data, labelled=True).y.tolist() == ["idle"] * 5


def test_files_named_after_splits_are_not_joined(tmp_path):
    write_files(tmp_path, {"train.csv": "a,label\n1.5,x\n2.5,y\n", "test.csv": "a,label\n9.5,x\n"})
    assert read_labelled(tmp_path).x.tolist() == [[1.5], [2.5]]


def test_commands_accept_several_paths(tmp_path):
    write_files(tmp_path, {"flex.csv": make_table(0), "idle.csv": make_table(1)})
    paths, model = [tmp_path / "flex.csv", tmp_path / "idle.csv"], tmp_path / "m.hebbit"
    run_cli_ok("train", *paths, "-o", model, "--model", "perceptron")
    assert json.loads(run_cli_ok("eval", model, *paths, "--json"))["accuracy"] == 1


def test_directories_among_several_paths_are_classes(tmp_path):
    write_files(tmp_path, {"flex/0.csv": make_table(0), "idle/0.csv": make_table(1)})
    for names in (("flex", "idle"), ("flex/0.csv", "idle/0.csv")):
        assert set(read_labelled([str(tmp_path / name) for name in names]).y) == {"flex", "idle"}


def test_columns_match_by_name_and_categories_are_shared(tmp_path):
    write_files(tmp_path, {"p.csv": "door,a,b\n" + "open,1.5,2.5\n" * 3})
    write_files(tmp_path, {"q.csv": "Log 7\nB\tdoor\ta\n" + "4.5\tshut\t3.5\n" * 3})
    dataset = read_labelled(tmp_path)
    assert dataset.features == ("door", "a", "b")
    assert dataset.x[::3, 1:].tolist() == [[1.5, 2.5], [3.5, 4.5]]
    assert [dataset.categories[0][int(code)] for code in dataset.x[::3, 0]] == ["open", "shut"]


def test_label_column_overrides_file_names(tmp_path):
    write_files(tmp_path, {"day1.csv": "a,label\n1.5,x\n2.5,y\n", "day2.csv": "label,a\ny,3.5\nx,4.5\n"})
    dataset = read_labelled(tmp_path)
    assert dataset.y.tolist() == ["x", "y", "y", "x"]
    assert dataset.groups.tolist() == [0, 0, 1, 1]
    assert dataset.locate_label(3).endswith("day2.csv, row 3, column 'label'")


def test_last_column_of_codes_is_ambiguous_until_named(tmp_path):
    write_files(tmp_path, {"p.csv": "a,lamp\n1.5,0\n2.5,1\n", "q.csv": "a,lamp\n3.5,1\n4.5,0\n"})
    with pytest.raises(host.InputError, match="could be in column 'lamp'"):
        read_labelled(tmp_path)
    assert get_training_labels(read_labelled(tmp_path, label="lamp")).tolist() == [0, 1, 1, 0]
    assert read_labelled(tmp_path, keep=("lamp",)).y.tolist() == ["p", "p", "q", "q"]


@pytest.mark.parametrize("index", [0, 3, 4, 19])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1.5,2.5\n1.5,2.5x\n1.5,2.5\n", r"\.csv, row 3, column 'b'"),
        ("a,c\n1.5,2.5\n", "'a', 'c'"),
        (b"a,b\n1\0,2\n", "not UTF-8"),
        (b"\x89HDF\r\n\x1a\n", "HDF5"),
        ("", "is empty"),
    ],
)
def test_bad_file_among_many_is_named(tmp_path, index, content, message):
    write_files(tmp_path, {f"idle.{number}.csv": make_table(number) for number in range(20)})
    write_files(tmp_path, {f"idle.{index}.csv": content})
    with pytest.raises(host.InputError, match=message) as error:
        read_labelled(tmp_path)
    assert f"idle.{index}.csv" in str(error.value)


def test_decimal_commas_in_one_file_are_not_read_as_thousands(tmp_path):
    write_files(tmp_path, {"flex.csv": "a,b\n1.5,2.5\n", "idle.csv": "a;b\n9,812;1,250\n"})
    with pytest.raises(host.InputError, match="same separator and decimal mark"):
        read_labelled(tmp_path)


def test_workbook_per_class_joins_by_column_name(tmp_path):
    for name, rows in {"flex": (["a", "b"], [1.5, 2.5]), "idle": (["b", "a"], [4.5, 3.5])}.items():
        book = Workbook()
        for row in rows:
            book.active.append(row)
        book.save(tmp_path / f"{name}.xlsx")
    dataset = read_labelled(tmp_path)
    assert (dataset.x.tolist(), dataset.y.tolist()) == ([[1.5, 2.5], [3.5, 4.5]], ["flex", "idle"])


def test_duplicate_file_is_rejected(tmp_path):
    write_files(tmp_path, {"flex.csv": make_table(0)})
    with pytest.raises(host.InputError, match="2 times"):
        read_labelled([tmp_path, tmp_path / "flex.csv"])


def test_numbered_files_are_unlabelled_data_but_not_classes(tmp_path):
    write_files(tmp_path, {f"{number}.csv": "1.5,2.5\n" for number in range(120)})
    assert read_data(tmp_path, None, LoadOptions(labelled=False)).x.shape == (120, 2)
    with pytest.raises(host.InputError, match="a class of its own"):
        read_labelled(tmp_path)


def test_pipe_and_gzip_join_with_files(tmp_path):
    write_files(tmp_path, {"flex.csv.gz": gzip.compress(make_table(0).encode())})
    os.mkfifo(pipe := tmp_path / "idle")
    Thread(target=pipe.write_text, args=(make_table(1),), daemon=True).start()
    assert read_labelled([tmp_path / "flex.csv.gz", pipe]).y.tolist() == ["flex"] * 12 + ["idle"] * 12


def test_sample_array_pairs_with_label_array(tmp_path):
    x, y = np.arange(8.0).reshape(4, 2), np.array([0, 1, 1, 0])
    for name, array in {"X_train": x, "y_train": y, "X_test": -x, "y_test": 1 - y}.items():
        np.save(tmp_path / name, array)
    for data in (tmp_path, tmp_path / "X_train.npy", [tmp_path / "y_train.npy", tmp_path / "X_train.npy"]):
        dataset = read_labelled(data)
        assert (dataset.x.tolist(), dataset.y.tolist()) == (x.tolist(), y.tolist())


def test_arrays_join_with_labels_from_names_or_contents(tmp_path):
    for index, name in enumerate(("flex", "idle")):
        np.save(tmp_path / name, np.full((2, 3), index))
        np.savez(tmp_path / name, x=np.full((2, 3), index), y=[index, 7])
    assert read_labelled(sorted(tmp_path.glob("*.npy"))).y.tolist() == ["flex", "flex", "idle", "idle"]
    assert read_labelled(sorted(tmp_path.glob("*.npz"))).y.tolist() == [0, 7, 1, 7]
    with pytest.raises(host.InputError, match="differ in format"):
        read_labelled(tmp_path)


def test_images_and_tables_are_told_apart_from_each_others_clutter(tmp_path):
    write_files(tmp_path, {"tables/flex.csv": make_table(0), "tables/idle.csv": make_table(1)})
    write_files(tmp_path, {"images/sizes.csv": make_table(0), "images/cat/README": "", "images/dog/README": ""})
    for name in ("tables/plot.png", "images/cat/0.png", "images/dog/0.png"):
        Image.new("L", (4, 4)).save(tmp_path / name)
    assert set(read_labelled(tmp_path / "tables").y) == {"flex", "idle"}
    assert set(read_labelled(tmp_path / "images").y) == {"cat", "dog"}
    assert read_data(sorted(tmp_path.glob("images/*/*.png")), None, LoadOptions(labelled=False)).x.shape == (2, 4, 4)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.mat", b"", "MATLAB.*loadmat"),
        ("a.dat", b"MATLAB 5.0 MAT-file", "MATLAB"),
        ("a.h5", b"", "HDF5.*h5py"),
        ("a", b"PAR1\x15\x04", "Parquet.*read_parquet"),
        ("a.csv", b"\xd0\xcf\x11\xe0", r"\.xls workbook"),
        ("a.cbor", b"", "CBOR"),
        ("a.wav", b"ID3\x04", "MP3.*ffmpeg"),
        ("a.tar.gz", b"", "unpack"),
    ],
)
def test_unsupported_format_is_named_with_conversion(tmp_path, name, content, message):
    with pytest.raises(host.InputError, match=message):
        read_labelled(write_files(tmp_path, {name: content}) / name)


def test_directory_of_unsupported_files_names_format(tmp_path):
    with pytest.raises(host.InputError, match="MATLAB"):
        read_labelled(write_files(tmp_path, {"flex/0.mat": "", "idle/0.mat": "", "index.csv": "1,2\n"}))
