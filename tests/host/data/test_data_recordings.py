"""Boundaries, sample rates and groups of recordings, from tables, WAV files and Edge Impulse exports."""

import json
from datetime import datetime, timedelta

import numpy as np
import pytest
import soundfile

from hebbit.host import InputError
from hebbit.host.data.dataset import LoadOptions
from hebbit.host.data.labels import get_class_indices, get_training_labels
from hebbit.host.data.loader import read_data
from hebbit.trainer.core.network import Signature

MIDNIGHT = datetime(2024, 2, 1)


def read_stream(data, **options):
    return read_data(data, None, LoadOptions(**{"labelled": True, "is_stream": True} | options))


def make_signature(sample_rate, input_type="float32"):
    return Signature(
        input_type=input_type, input_shape=(1,), features=("ax",), labels=("a", "b"), sample_rate=sample_rate
    )


def make_tone(sample_rate, frequency=2, seconds=2):
    return np.sin(2 * np.pi * frequency * np.arange(round(sample_rate * seconds)) / sample_rate)


def write_log(path, name, times, values=None):
    values = np.random.default_rng(0).normal(size=len(times)) if values is None else values
    rows = (f"{time},{value:.5f},a\n" for time, value in zip(times, values, strict=True))
    path.write_text(f"{name},ax,label\n" + "".join(rows))
    return path


def format_time(pattern):
    return lambda seconds: (MIDNIGHT + timedelta(seconds=seconds - 1)).strftime(pattern)


@pytest.mark.parametrize(
    ("name", "convert", "expected_rate"),
    [
        ("time_ms", lambda seconds: round(seconds * 1e3), 50),
        ("Time (s)", lambda seconds: f"{seconds:.2f}", 50),
        ("micros", lambda seconds: round(seconds * 1e6), 50),
        ("timestamp", lambda seconds: round((1.7e9 + seconds) * 1e3), 50),
        ("time", format_time("%Y-%m-%dT%H:%M:%S.%f"), 50),
        ("time", format_time("%d/%m/%Y %H:%M:%S.%f"), 50),
        ("time", format_time("%H:%M:%S.%f"), 50),
        ("time", format_time("%I:%M:%S.%f %p"), 50),
        ("time", format_time("%H:%M:%S"), 50),
        ("timestamp", lambda seconds: round(seconds * 1e3), None),
        ("seq", lambda seconds: round(seconds * 50), None),
    ],
)
def test_clock_gives_gaps_restarts_and_rate_only_with_known_unit(tmp_path, name, convert, expected_rate):
    seconds = np.r_[0:300, 900:1200, 400:700] / 50
    recordings = read_stream(write_log(tmp_path / "log.csv", name, list(map(convert, seconds.tolist())))).recordings
    assert recordings.starts.tolist() == [0, 300, 600]
    assert recordings.sample_rate == expected_rate


@pytest.mark.parametrize("seed", range(10))
def test_jitter_and_drift_neither_split_nor_resample(tmp_path, seed):
    rng = np.random.default_rng(seed)
    times = np.arange(200) * 10 * rng.uniform(0.97, 1.03) + rng.uniform(-3, 3, 200)
    dataset = read_stream(write_log(tmp_path / "log.csv", "time_ms", times.round()), signature=make_signature(100))
    assert (len(dataset.x), dataset.recordings.starts.tolist(), dataset.recordings.sample_rate) == (200, [0], 100)


@pytest.mark.parametrize("steps", [(10, 20), (20, 10), (10, 20, 10), (10, 5, 20)])
def test_rate_change_without_gap_is_resampled(tmp_path, steps):
    times = np.cumsum([0, *np.repeat(steps, [6000 // step for step in steps])])[:-1]
    path = write_log(tmp_path / "log.csv", "time_ms", times, np.sin(times / 200))
    dataset = read_stream(path, signature=make_signature(100))
    assert dataset.recordings.starts.tolist() == list(range(0, 600 * len(steps), 600))
    assert dataset.x[:, 0] == pytest.approx(np.sin(np.arange(600 * len(steps)) / 20), abs=0.06)


@pytest.mark.parametrize("burst_size", [1, 8, 32])
@pytest.mark.parametrize("seed", range(5))
def test_long_log_with_jitter_and_bursts_has_one_rate(tmp_path, burst_size, seed):
    indices = np.arange(3000)
    times = indices // burst_size * burst_size * 10.0
    times += np.random.default_rng(seed).uniform(0, 4, len(indices))[indices // burst_size]
    dataset = read_stream(write_log(tmp_path / "log.csv", "time_ms", times.round(1)), signature=make_signature(100))
    assert (len(dataset.x), dataset.recordings.starts.tolist()) == (3000, [0])


@pytest.mark.parametrize("burst_size", [5, 16, 64])
@pytest.mark.parametrize(("name", "unit", "origin"), [("time_s", 1, 0), ("time", 1, 1.7e9), ("time", 1e-6, 1.7e9)])
def test_bursts_on_host_clock_are_continuous_but_dropout_is_gap(tmp_path, burst_size, name, unit, origin):
    indices = np.arange(6400)
    seconds = origin + indices // burst_size * burst_size / 1000 + indices % burst_size * 2e-5 + (indices >= 3200)
    recordings = read_stream(write_log(tmp_path / "log.csv", name, (seconds / unit).round(6))).recordings
    assert (recordings.starts.tolist(), recordings.sample_rate) == ([0, 3200], pytest.approx(1000, rel=0.025))


def test_short_captures_on_board_clock_stay_separate(tmp_path):
    indices = np.arange(640)
    recordings = read_stream(
        write_log(tmp_path / "log.csv", "micros", indices * 100 + indices // 64 * 50_000)
    ).recordings
    assert (recordings.starts.tolist(), recordings.sample_rate) == (list(range(0, 640, 64)), 10_000)


def test_skipped_row_ends_recording(tmp_path):
    values = make_tone(100)
    values[50] = np.nan
    path = write_log(tmp_path / "log.csv", "time_ms", np.arange(200) * 10, values)
    recordings = read_stream(path).recordings
    assert (recordings.starts.tolist(), recordings.sample_rate) == ([0, 50], 100)


@pytest.mark.parametrize("data_rate", [40, 250])
def test_table_at_other_rate_is_resampled_with_its_offset(tmp_path, data_rate):
    values = 1000 + make_tone(data_rate)
    path = write_log(tmp_path / "log.csv", "time_ms", np.arange(len(values)) * 1000 // data_rate, values)
    dataset = read_stream(path, signature=make_signature(100))
    assert dataset.x[:, 0] == pytest.approx(1000 + make_tone(100), abs=0.2)
    assert dataset.x[20:-20, 0] == pytest.approx(1000 + make_tone(100)[20:-20], abs=0.005)
    assert len(dataset.y) == 200


@pytest.mark.parametrize("data_rate", [31, 70, 250, 9000])
@pytest.mark.parametrize("row_count", [1, 7, 70_001])
def test_resampled_ramp_is_exact_in_every_block(data_rate, row_count):
    options = LoadOptions(labelled=False, is_stream=True, signature=make_signature(100), sample_rate=data_rate)
    x = read_data(np.arange(row_count)[:, None] + 0.5, None, options).x[:, 0]
    positions = np.arange(max(1, round(row_count * 100 / data_rate))) * data_rate / 100
    np.testing.assert_allclose(x, np.minimum(positions, row_count - 1) + 0.5)


def test_unitless_clock_is_compared_with_model(tmp_path):
    trained = read_stream(write_log(tmp_path / "train.csv", "timestamp", np.arange(100) * 10))
    path = write_log(tmp_path / "test.csv", "timestamp", np.arange(100) * 20)
    assert len(read_stream(path, signature=make_signature(None), columns=trained.columns).x) == 200
    assert len(read_stream(path, signature=make_signature(50), columns=trained.columns).x) == 100
    with pytest.raises(InputError, match="unknown unit"):
        read_stream(path, signature=make_signature(30))


def test_stated_rate_converts_data_without_clock():
    options = LoadOptions(labelled=False, is_stream=True, signature=make_signature(100), sample_rate=50)
    assert len(read_data(make_tone(50)[:, None], None, options).x) == 200


@pytest.mark.parametrize("sample_rate", [0, -1, float("nan"), float("inf"), "100"])
def test_invalid_sample_rate_is_rejected(sample_rate):
    with pytest.raises(InputError, match="positive number"):
        read_stream([[1.0]], sample_rate=sample_rate)


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"])
def test_wav_has_one_unit_at_every_bit_depth(tmp_path, subtype):
    counts = np.array([[0, 256], [-32768, 32512], [12800, -512]])
    soundfile.write(tmp_path / "a.wav", counts / 32768, 8000, subtype)
    dataset = read_stream(tmp_path, is_stream=False)
    assert np.array_equal(dataset.x, counts)
    assert (dataset.y, dataset.recordings.is_signal, dataset.recordings.sample_rate) == (None, True, 8000)


def test_float_wav_is_rounded_for_integer_model(tmp_path):
    soundfile.write(tmp_path / "a.wav", [1.0, -1.0, 0.1], 8000, "FLOAT")
    assert read_stream(tmp_path, signature=make_signature(8000, "int16")).x[:, 0].tolist() == [32767, -32768, 3277]


def test_wav_files_take_most_common_rate_and_one_label_each(tmp_path):
    for name, sample_rate in {"b.0": 8000, "a.0": 8000, "b.1": 44100}.items():
        soundfile.write(tmp_path / f"{name}.wav", make_tone(sample_rate, 200, 0.1) / 2, sample_rate)
    dataset = read_stream(tmp_path)
    assert (dataset.x.dtype, dataset.recordings.starts.tolist()) == (np.int16, [0, 800, 1600])
    assert dataset.x[1700:2300] == pytest.approx(dataset.x[100:700], abs=10)
    assert get_training_labels(dataset).tolist() == ["a", "b", "b"]
    assert get_class_indices(dataset, ("b", "a")).tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("values", "sample_rate", "options", "message"),
    [
        (np.zeros((9, 2)), 8000, {}, "channel count of 2"),
        ([np.nan], 8000, {}, "NaN"),
        (np.zeros(9), 8, {}, "factor of at most"),
        (np.zeros(9), 8000, {"sample_rate": 4000}, "sampled at 8000 Hz"),
    ],
)
def test_wav_that_model_cannot_take_is_rejected(tmp_path, values, sample_rate, options, message):
    soundfile.write(tmp_path / "a.wav", values, sample_rate, "FLOAT")
    with pytest.raises(InputError, match=message):
        read_stream(tmp_path, signature=make_signature(8000), **options)


def test_corrupt_wav_is_named(tmp_path):
    (tmp_path / "a.wav").write_bytes(b"RIFF1234WAVEfmt ")
    with pytest.raises(InputError, match=r"a\.wav is truncated, corrupt or not a WAV"):
        read_stream(tmp_path)


def test_group_pattern_uses_capture_or_match_and_must_match(tmp_path):
    for name in ("no/ann_1", "no/bob_1", "yes/ann_2"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.csv").write_text("1.5,2.5\n3.5,4.5\n")
    assert read_stream(tmp_path).recordings.groups.tolist() == [0, 1, 2]
    assert read_stream(tmp_path, group=r"^(\w+)_\d").recordings.groups.tolist() == [0, 1, 0]
    assert read_stream(tmp_path, group=r"\d", is_stream=False).groups.tolist() == [0, 0, 0, 0, 1, 1]
    with pytest.raises(InputError, match=r"does not match the file name 'no/bob_1\.csv'"):
        read_stream(tmp_path, group="ann")
    with pytest.raises(InputError, match="nor a regular expression"):
        read_stream(tmp_path, group="(")


def test_group_column_is_no_feature_and_ends_recordings(tmp_path):
    (path := tmp_path / "log.csv").write_text("subject,ax,label\n7,1.5,a\n7,0.5,b\n9,2.5,a\n7,1.5,b\n")
    rows, stream = read_stream(path, group="subject", is_stream=False), read_stream(path, group="subject")
    assert (rows.features, rows.groups.tolist()) == (("ax",), [0, 0, 1, 0])
    assert (stream.recordings.starts.tolist(), stream.recordings.groups.tolist()) == ([0, 2, 3], [0, 1, 0])


def write_edge_impulse_sample(path, names, values, interval_ms=16):
    payload = {"interval_ms": interval_ms, "sensors": [{"name": name} for name in names], "values": values}
    path.write_text(json.dumps({"payload": payload}))


def test_edge_impulse_json_matches_sensors_by_name(tmp_path):
    write_edge_impulse_sample(tmp_path / "idle.1.json", ["ax", "ay"], [[1, 2], [3, 4]])
    write_edge_impulse_sample(tmp_path / "wave.1.json", ["ay", "ax"], [[6, 5]])
    dataset = read_stream(tmp_path)
    assert (dataset.features, dataset.x.tolist()) == (("ax", "ay"), [[1, 2], [3, 4], [5, 6]])
    assert (dataset.recordings.labels.tolist(), dataset.recordings.sample_rate) == (["idle", "wave"], 62.5)


@pytest.mark.parametrize(
    ("values", "interval_ms", "message"),
    [([[1, 2], [3]], 10, "not an Edge Impulse"), ([[1, None]], 10, "'ay' has no finite"), ([[1, 2]], 0, "positive")],
)
def test_malformed_edge_impulse_json_is_rejected(tmp_path, values, interval_ms, message):
    write_edge_impulse_sample(tmp_path / "idle.json", ["ax", "ay"], values, interval_ms)
    with pytest.raises(InputError, match=message):
        read_stream(tmp_path)


def test_edge_impulse_index_gives_labels_and_time_unit(tmp_path):
    (tmp_path / "training").mkdir()
    labels = {"training/s1.csv": "idle", "training/s2.csv": "wave"}
    for name in labels:
        (tmp_path / name).write_text("timestamp,ax\n0,1.5\n10,0.5\n20,2.5\n30,1.5\n")
    files = [{"path": name, "label": {"type": "label", "label": label}} for name, label in labels.items()]
    (tmp_path / "info.labels").write_text(json.dumps({"version": 1, "files": files}))
    recordings = read_stream(tmp_path).recordings
    assert (recordings.labels.tolist(), recordings.sample_rate) == (["idle", "wave"], 100)
