"""Column roles in training tables: clocks, features, the label, and rows above the header."""

import datetime

import numpy as np
import pytest

from hebbit.host.data.dataset import LoadOptions
from hebbit.host.data.loader import read_data
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.network import Signature

ROW_COUNT = 240
RNG = np.random.default_rng(0)
INDEX = np.arange(ROW_COUNT)
A, B = RNG.normal(size=(2, ROW_COUNT)).round(3)
LABELS = INDEX // 120
CLOCKS = {
    "regular": INDEX * 10,
    "restarts": INDEX % 60 * 10,
    "wraps": (INDEX * 1000 + 60_000) % 65_536,
    "jitter": INDEX * 20 + RNG.integers(0, 5, ROW_COUNT),
    "repeats": INDEX // 4,
    "newest first": INDEX[::-1] * 10,
    "shuffled": RNG.permutation(INDEX * 10),
    "shuffled restarts": RNG.permutation(INDEX % 60),
}


@pytest.fixture
def read_columns(tmp_path):
    def read_columns(header, *columns, labelled=True, **options):
        path = tmp_path / "data.csv"
        rows = [",".join(map(str, row)) for row in zip(*columns, strict=True)]
        path.write_text("\n".join([header, *rows]))
        return read_data(path, None, LoadOptions(labelled=labelled, **options))

    return read_columns


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize(
    "name", ["Time (s)", "millis", "t", "ms", "seconds_elapsed", "Zeit", "packetCounter", "sample"]
)
def test_named_clock_is_dropped_with_warning(read_columns, caplog, name, clock):
    assert read_columns(f"{name},a,label", CLOCKS[clock], A, LABELS).features == ("a",)
    assert f"leaving out column {name!r}" in caplog.text


@pytest.mark.parametrize("header", ["when,a,label", ""])
@pytest.mark.parametrize("template", ["2026-01-02T03:04:{:02}Z", "12:00:{:02}.250", "1/2/2026 3:04:{:02} PM"])
def test_text_timestamp_is_dropped(read_columns, header, template):
    assert read_columns(header, map(template.format, INDEX % 60), A, LABELS).columns.features == (1,)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("angle", INDEX),
        ("frequency", 1e9 + INDEX * 1e6),
        ("reaction_time", np.sort(RNG.lognormal(size=ROW_COUNT))),
        ("duration_ms", RNG.integers(50, 900, ROW_COUNT)),
        ("count", RNG.poisson(40, ROW_COUNT)),
        ("T", (20 + INDEX / 50).round(1)),
        ("co2", 400 + RNG.exponential(size=ROW_COUNT).cumsum()),
    ],
)
def test_swept_or_measured_feature_is_kept(read_columns, name, values):
    assert read_columns(f"{name},a,label", values, A, LABELS).features == (name, "a")


def test_only_feature_of_regressor_is_kept(read_columns):
    assert read_columns("time,out", INDEX, A, numeric=True).features == ("time",)


def test_ambiguous_column_requires_ignore_or_keep(read_columns):
    table = ("time,a,label", RNG.lognormal(size=ROW_COUNT), A, LABELS)
    with pytest.raises(InputError, match=r"ignore='time'.*keep='time'"):
        read_columns(*table)
    assert read_columns(*table, keep=("1",)).features == ("time", "a")
    with pytest.raises(InputError, match="also given to ignore="):
        read_columns(*table, keep=("1",), ignore=("time",))
    with pytest.raises(InputError, match="no column 'clock'"):
        read_columns(*table, keep=("clock",))


@pytest.mark.parametrize("name", ["id", "index", "timestamp"])
def test_keep_overrides_name_rules(read_columns, name):
    assert read_columns(f"{name},a,label", INDEX, A, LABELS, keep=(name,)).features == (name, "a")


def test_kept_unnamed_column_is_matched_in_later_file(read_columns):
    features = read_columns(",a,label", INDEX, A, LABELS, keep=("1",)).features
    signature = Signature(input_type="float32", input_shape=(2,), features=features, labels=(0, 1))
    assert np.array_equal(read_columns(",a,label", INDEX, A, LABELS, signature=signature).x, np.c_[INDEX, A])


def test_headerless_later_file_may_omit_clock_or_label(read_columns):
    clock = CLOCKS["regular"]
    columns = read_columns("", clock, A, B, LABELS, is_stream=True).columns
    signature = Signature(input_type="float32", input_shape=(2,), labels=(0, 1))
    for layout in ((clock, A, B, LABELS), (A, B, LABELS), (clock, A, B), (A, B)):
        dataset = read_columns("", *layout, labelled=False, signature=signature, columns=columns)
        assert np.array_equal(dataset.x, np.c_[A, B])
    swept = read_columns("", INDEX, B, LABELS, labelled=False, signature=signature, columns=columns)
    assert np.array_equal(swept.x, np.c_[INDEX, B])


def test_matrix_and_data_frame_drop_clocks(tmp_path):
    np.save(tmp_path / "data.npy", np.c_[1.7e9 + INDEX, A, LABELS])
    assert read_data(tmp_path / "data.npy", None, LoadOptions(labelled=True)).columns.features == (1,)
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"at": pandas.to_datetime(INDEX, unit="s"), "time": pandas.to_timedelta(INDEX, unit="s")})
    assert read_data(frame.assign(a=A), LABELS, LoadOptions(labelled=True)).features == ("a",)


@pytest.mark.parametrize("header", ["ax,ay,az", "R,G,B", "ch1,ch2,ch3", ""])
@pytest.mark.parametrize(
    "channels",
    [
        RNG.normal(size=(3, ROW_COUNT)).round(2),
        RNG.normal([[0], [0], [256]], 2, (3, ROW_COUNT)).round().astype(int),
        RNG.integers(500, 512, (3, ROW_COUNT)),
        RNG.choice([0, 128, 255], (3, ROW_COUNT)),
    ],
)
def test_sensor_channel_is_rejected_as_implicit_label(read_columns, header, channels):
    with pytest.raises(InputError, match=r"last column.*holds measurements"):
        read_columns(header, *channels)
    assert read_columns(header, *channels, label="3").columns.label == 2


@pytest.mark.parametrize("header", ["a,b,c", ""])
@pytest.mark.parametrize("classes", [range(10), range(26), range(65, 91), (0, 2, 5), range(3, 9), (0.5, 1.0, 1.5)])
def test_class_codes_are_accepted_as_implicit_label(read_columns, header, classes):
    rng = np.random.default_rng(1)
    labels = rng.permutation(np.resize(classes, ROW_COUNT))
    assert read_columns(header, *rng.integers(0, 16, (2, ROW_COUNT)), labels).columns.label == 2


@pytest.mark.parametrize("upper_table", ["a,label\n1,x\n2,y", "label,a\nx,1\ny,2", "p,q\n1,2\n3,4"])
def test_table_above_header_is_rejected_with_row_numbers(read_columns, upper_table):
    with pytest.raises(InputError, match="rows 2 to 3 hold data"):
        read_columns(f"{upper_table}\n\na,b,c,label", A, B, A, LABELS)


@pytest.mark.parametrize("clock_type", [datetime.time, datetime.timedelta, lambda day: datetime.date(2026, 1, day)])
def test_workbook_date_column_is_dropped(tmp_path, clock_type):
    workbook = pytest.importorskip("openpyxl").Workbook()
    for row in [("when", "a", "label"), *((clock_type(day), A[day], day % 2) for day in range(1, 9))]:
        workbook.active.append(row)
    workbook.save(tmp_path / "data.xlsx")
    assert read_data(tmp_path / "data.xlsx", None, LoadOptions(labelled=True)).features == ("a",)
