import runpy
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from hebbit import host
from hebbit.codegen.interpreter import ReferenceInterpreter
from support.cli import run_cli_error, run_cli_ok
from support.targets import assert_exact

EXAMPLE = Path(__file__).parents[3] / "examples" / "control"
PLANT = runpy.run_path(EXAMPLE / "plant.py")
LOG, LATER = PLANT["record"](400), PLANT["record"](200, seed=1)
RULES = ("inverse", "feed-forward", "model-reference", "internal-model")


@cache
def train_model(model, rule, **options):
    return host.train(LOG[:, :1], LOG[:, 1], model=model, rule=rule, epochs=20, **options)


def evaluate_on_test_series(model):
    return host.evaluate(model, LATER[:, :1], LATER[:, 1])


def save(path, rows, header="pump,level"):
    np.savetxt(path, rows, "%.4f", ",", header=header, comments="")
    return path


@pytest.mark.parametrize("rule", ["one-step", "free"])
@pytest.mark.parametrize("model", ["narx", "elman"])
def test_series_model_beats_linear_baseline_and_is_bit_exact(model, rule):
    actual = evaluate_on_test_series(train_model(model, rule))
    assert actual.score < 0.8 * evaluate_on_test_series(train_model("narx", rule, hidden=())).score
    assert actual.score == pytest.approx(actual.float_score, rel=0.02)
    assert_exact(
        train_model(model, rule).program,
        np.vstack([actual.evaluation_set.samples[:30], actual.evaluation_set.samples[:5] * -1e9]),
    )


def test_anfis_beats_linear_fit_and_is_bit_exact():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, (500, 2))
    y = np.column_stack([np.sin(2 * x[:, 0]) + x[:, 1], x.prod(axis=1)]) + rng.normal(0, 0.05, (500, 2))
    model, terms = host.train(x[:400], y[:400], model="anfis"), np.column_stack([x, np.ones(500)])
    linear = terms[400:] @ np.linalg.lstsq(terms[:400], y[:400])[0] - y[400:]
    actual = host.evaluate(model, x[400:], y[400:])
    assert actual.score < 0.2 * linear.std()
    assert actual.score == pytest.approx(actual.float_score, rel=0.02)
    assert_exact(model.program, np.vstack([x[:30], 100 * x[:10]]))


def run_closed_loop(model, setpoint, leak=0):
    """The levels and the pump's voltages."""
    reference, tank, history = ReferenceInterpreter(model.program), PLANT["Tank"](), []
    for _ in range(120):
        (pump,) = model.task.answers(model.program, reference.run([[setpoint, tank.level]]))
        history.append((tank.step(pump, leak), pump))
    return np.transpose(history)


@pytest.mark.parametrize("rule", RULES)
def test_controller_converges_to_setpoint_and_is_bit_exact(rule):
    model = train_model("controller", rule)
    assert np.abs(run_closed_loop(model, 4)[0][-20:] - 4).max() < 0.05
    assert_exact(model.program, evaluate_on_test_series(model).evaluation_set.samples[:30])


def test_model_reference_control_follows_its_model():
    levels, _ = run_closed_loop(train_model("controller", "model-reference", pole=0.9), 4)
    assert np.abs(levels - (4 + (LOG[0, 1] - 4) * 0.9 ** np.arange(1, 121)))[3:].max() < 0.03


def test_internal_model_control_removes_a_constant_disturbance():
    left = {rule: abs(run_closed_loop(train_model("controller", rule), 3, leak=0.5)[0][-1] - 3) for rule in RULES}
    assert left["internal-model"] < 0.01 < 0.05 < left["inverse"] < 0.5 < left["feed-forward"]


def test_controller_keeps_within_its_limits():
    model = train_model("controller", "internal-model", limits=(1, 3.5))
    pumps = np.concatenate([run_closed_loop(model, setpoint)[1] for setpoint in (-1e6, 1e6)])
    assert (pumps.min(), pumps.max()) == pytest.approx((1, 3.5), abs=1e-12)


def test_series_model_accepts_integer_inputs_and_multiple_signals():
    u = np.random.default_rng(0).integers(0, 100, (200, 2))
    y = np.vstack([[0, 0], u[:-1] @ [[2, 1], [-1, 3]]])
    for options in ({"model": "narx"}, {"model": "narx", "rule": "free"}, {"model": "controller", "rule": "inverse"}):
        assert host.evaluate(host.train(u, y, hidden=(), order=1, **options), u, y).score < 0.1


@pytest.mark.parametrize("options", ["narx", "elman --rule free", "anfis", "controller"])
def test_series_model_trained_from_file_verifies_on_board(options, tmp_path):
    log, model = save(tmp_path / "log.csv", LOG[:100]), tmp_path / "m.hebbit"
    run_cli_ok("train", log, "-o", model, "--epochs", "3", "--model", *options.split())
    turned = save(tmp_path / "turned.csv", LOG[:100, ::-1], "level,pump")
    if options == "controller":
        assert "laid out as a time series" in run_cli_error("predict", model, log)
    else:
        assert run_cli_ok("predict", model, log) == run_cli_ok("predict", model, turned)
        assert run_cli_ok("eval", model, log, "--json") == run_cli_ok("eval", model, turned, "--json")
    assert '"mismatches": 0' in run_cli_ok("verify", model, log, "--port", "native", "--json")


def test_one_step_predictor_reads_measurements_from_npz(tmp_path):
    np.savez(tmp_path / "log.npz", x_test=LATER[:, :1], y_test=LATER[:, 1])
    model = train_model("narx", "one-step")
    assert model.predict(tmp_path / "log.npz").tolist() == model.predict(LATER).tolist()


def test_example_closes_the_loop_over_serial(tmp_path):
    pytest.importorskip("matplotlib")
    train_model("controller", "internal-model").save(tmp_path / "tank.hebbit")
    command = [sys.executable, EXAMPLE / "close_the_loop.py", "tank.hebbit", "--port", "virtual"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True, timeout=300).stdout
    errors = [float(word) for word in printed.split() if word[0] in "+-"]
    assert errors == pytest.approx([0, 0], abs=0.01)
    assert (tmp_path / "loop.png").stat().st_size
