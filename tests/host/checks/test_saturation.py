import numpy as np
import pytest

from hebbit import host
from support.cli import run_cli, run_cli_json, run_cli_ok


def write_table(path, table):
    np.savetxt(path, table, "%d", ",", header="a,b,label", comments="")
    return path


@pytest.fixture
def table():
    features = np.random.default_rng(0).integers(0, 100, (96, 2))
    return np.c_[features, np.repeat([0, 1], 48)]


@pytest.mark.parametrize("options", [("--regress",), ("--window", 8, "--hop", 4)])
def test_eval_and_predict_count_samples_that_saturate_an_input(table, tmp_path, options):
    model_path, clean_path = tmp_path / "model.hebbit", write_table(tmp_path / "clean.csv", table)
    run_cli_ok(
        "train", clean_path, "-o", model_path, "--model", "mlp", "--input-type", "float32", "--epochs", 1, *options
    )
    assert run_cli_json("eval", model_path, clean_path)["out_of_range"] == 0
    assert "out of range" not in run_cli_ok("eval", model_path, clean_path)
    clean_result = run_cli("predict", model_path, clean_path)
    assert clean_result.err == ""

    table[20, 1], table[50, :2] = 10**8, -(10**8)
    data_path = write_table(tmp_path / "extreme.csv", table)
    assert run_cli_json("eval", model_path, data_path)["out_of_range"] == 2
    assert "2 samples saturated" in run_cli_ok("eval", model_path, data_path, "--html", tmp_path / "report.html")
    assert "2 samples saturated" in (tmp_path / "report.html").read_text("utf-8")
    result = run_cli("predict", model_path, data_path)
    assert result.status == 0 and result.out.splitlines()[0] == clean_result.out.splitlines()[0]
    assert "2 of 96 samples" in result.err and "row 22, column 'b': 1e+08 is outside" in result.err


def test_window_array_counts_each_saturated_sample_once(table, tmp_path):
    model = host.train(table[:, :2], table[:, 2], model="mlp", input_type="float32", window=8, hop=3, epochs=1)
    windows = table[:, :2].reshape(12, 8, 2).copy()
    windows[2, 0, 1] = 10**8
    assert host.evaluate(model, windows, table[::8, 2]).out_of_range == 1
    model.save(tmp_path / "model.hebbit")
    np.save(tmp_path / "windows.npy", windows)
    assert (
        "window 3, sample 1, feature 2" in run_cli("predict", tmp_path / "model.hebbit", tmp_path / "windows.npy").err
    )
