"""Columns of words and missing values, in CSV files, workbooks and DataFrames."""

import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest

from hebbit.host.data.dataset import LoadOptions
from hebbit.host.data.loader import read_data
from hebbit.host.data.readers.delimited import read_delimited
from hebbit.host.data.readers.frames import read_in_memory
from hebbit.host.data.readers.workbook import read_workbook
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.network import Signature

ROW_COUNT = 30
MASSES = [index * 7 % 11 + 0.5 for index in range(ROW_COUNT)]
LABELS = ["oak", "elm"] * (ROW_COUNT // 2)


@pytest.fixture(params=["csv", "xlsx", "frame"])
def read_columns(request, tmp_path):
    def read_columns(columns, labelled=True, **options):
        rows = [list(columns), *zip(*columns.values(), strict=True)]
        data = tmp_path / f"data.{request.param}"
        if request.param == "csv":
            with data.open("w", newline="") as file:
                csv.writer(file).writerows(rows)
        elif request.param == "xlsx":
            workbook = openpyxl.Workbook()
            for row in rows:
                workbook.active.append(row)
            workbook.save(data)
        options = LoadOptions(labelled=labelled, **options)
        if request.param == "frame":
            return read_in_memory(pd.DataFrame(columns), None, options)
        return (read_delimited if request.param == "csv" else read_workbook)(data, options)

    return read_columns


def make_columns(cells):
    return {"door": (cells * ROW_COUNT)[:ROW_COUNT], "mass": MASSES, "label": LABELS}


def make_signature(words):
    return Signature(input_type="float32", input_shape=(2,), features=("door", "mass"), categories=(words, ()))


@pytest.mark.parametrize(
    ("cells", "words", "codes"),
    [
        (["yes", "No", "YES"], ("no", "yes"), [1, 0, 1]),
        (["on", "off"], ("off", "on"), [1, 0]),
        (["Y", "N"], ("n", "y"), [1, 0]),
        ([True, False], ("false", "true"), [1, 0]),
        (["yes"], ("no", "yes"), [1]),
        (["yes", "none"], ("none", "yes"), [1, 0]),
        (["red", "Blue", "green", "blue"], ("Blue", "green", "red"), [2, 0, 1, 0]),
        (["blue", "green", "Blue", "red"], ("Blue", "green", "red"), [0, 1, 0, 2]),
        (["A12", "A11"], ("A11", "A12"), [1, 0]),
    ],
)
def test_column_of_few_words_is_coded_with_warning(read_columns, caplog, cells, words, codes):
    dataset = read_columns(make_columns(cells))
    assert (dataset.categories, dataset.x[: len(codes), 0].tolist()) == ((words, ()), codes)
    assert f"column 'door' as {words[0]!r}" in caplog.text


def test_later_file_is_coded_by_model_categories(read_columns):
    dataset = read_columns(make_columns(["RED", "green"]), signature=make_signature(("blue", "green", "red")))
    assert dataset.x[:2, 0].tolist() == [2, 1]
    dataset = read_columns(make_columns(["TRUE", "0", "y"]), signature=make_signature(("no", "yes")))
    assert dataset.x[:3, 0].tolist() == [1, 0, 1]


@pytest.mark.parametrize("cell", ["pink", "1"])
def test_unseen_word_is_rejected(read_columns, cell):
    with pytest.raises(InputError, match=f"column 'door' is '{cell}', but the model was trained on only 'blue', 'red'"):
        read_columns(make_columns(["red", cell]), signature=make_signature(("blue", "red")))


@pytest.mark.parametrize(
    ("cells", "message", "advises_ignore"),
    [
        (["1", "2", "1", "l", "2"], "is 'l', not a number", False),
        (["yes", "no"] * 14 + ["yse", "no"], "is 'yse', which occurs only here", False),
        (["tin", "zinc"] * 14 + ["tin", "Total"], "is 'Total', which occurs only here", False),
        (["5 kg", "7 kg"], "without a unit", False),
        (["0x1F", "0x20"], "without a unit", False),
        ([f"part {chr(97 + index % 26)}{index}" for index in range(ROW_COUNT)], "not categorical", True),
    ],
)
def test_non_categorical_text_is_rejected(read_columns, cells, message, advises_ignore):
    with pytest.raises(InputError, match=message) as error:
        read_columns(make_columns(cells))
    assert ("ignore" in str(error.value).rpartition("'")[2]) == advises_ignore


def test_label_named_word_column_before_numeric_last_column_is_ambiguous(read_columns):
    with pytest.raises(InputError, match="could be the column 'gesture' or the last one, 'taps'"):
        read_columns({"gesture": LABELS, "mass": MASSES, "taps": [0, 1, 2] * 10})


@pytest.mark.parametrize("marker", [None, "NaN", "?", "NA", "null", "#N/A"])
def test_rows_with_missing_values_are_skipped_and_listed(read_columns, caplog, marker):
    columns = {name: list(cells) for name, cells in make_columns(["yes", "no"]).items()}
    columns["mass"][0], columns["door"][7], columns["label"][29] = marker, marker, None
    dataset = read_columns(columns)
    assert dataset.skipped_rows == (0, 7, 29) and "3 of 30" in caplog.text
    assert dataset.x[:, 1].tolist() == np.delete(MASSES, [0, 7, 29]).tolist()
    assert dataset.y.tolist() == np.delete(LABELS, [0, 7, 29]).tolist()
    assert np.flatnonzero(np.diff(dataset.rows) > 1).tolist() == [5]
    assert read_columns(columns, labelled=False, signature=make_signature(("no", "yes"))).skipped_rows == (0, 7)


def test_many_missing_values_error_names_columns(read_columns):
    with pytest.raises(InputError, match=r"15 of 30 rows.*15 in column 'door'; 1 in column 'mass'") as error:
        read_columns(make_columns([None, 3]) | {"mass": [None, *MASSES[1:]]})
    assert "ignore" not in str(error.value).rpartition("'")[2]


def test_separate_labels_stay_aligned_with_skipped_rows():
    frame = pd.DataFrame({"mass": [MASSES[0], None, *MASSES[2:]]})
    assert read_data(frame, LABELS, LoadOptions(labelled=True)).y.tolist() == [LABELS[0], *LABELS[2:]]
    with pytest.raises(InputError, match="has 30 samples"):
        read_data(frame, LABELS[1:], LoadOptions(labelled=True))


def test_group_and_clock_columns_are_kept_as_unused_columns(read_columns):
    times = [index / 4 for index in range(ROW_COUNT)]
    columns = {"time": times, "mass": [None, *MASSES[1:]], "label": LABELS, "subject": ["p", "q", "r"] * 10}
    dataset = read_columns(columns, group="subject")
    assert dataset.features == ("mass",)
    assert dataset.unused_columns["time"].tolist() == times[1:]
    assert dataset.unused_columns["subject"].tolist() == columns["subject"][1:]
