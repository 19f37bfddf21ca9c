"""Numeric answers, from a file to every kind of board."""

import ast
import io
import subprocess
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose

from hebbit import host
from hebbit.codegen.emit.c import emit_c
from hebbit.codegen.emit.micropython import emit_portable
from hebbit.codegen.lowering import LOWERING_RULES
from hebbit.codegen.lowering.builder import QuantizedTensor
from hebbit.codegen.ops.dense import Dense16Op
from hebbit.codegen.ops.estimate import RegressionOutputOp
from hebbit.trainer.core.network import Layer
from hebbit.trainer.layers.dense import DenseLayer
from hebbit.trainer.nn.activations import ACTIVATIONS
from hebbit.trainer.preprocessing.encoders import fit_scale
from hebbit.trainer.registry import MODELS
from hebbit.trainer.regression import Regressor
from support.cli import run_cli_error, run_cli_json, run_cli_ok
from support.emulators.arduino import Sketchbook, build_simulator, start_simulator
from support.emulators.desktop_micropython import run_micropython
from support.examples import export_example
from support.targets import assert_exact, compile_with_runtime
from support.tools import require_executable

NAMES = "pressure */ Pa", "gap"
QUICK = {"regress": True, "hidden": (12,), "epochs": 60}


def make_readings(count, noise=0.0):
    """Two targets of very different sizes."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (count, 3)).astype(np.float32)
    y = np.column_stack([np.abs(x[:, 0]) + x[:, 1], x[:, 2]]) + rng.normal(0, noise, (count, 2))
    return x, y * [500, 0.001] + [101_000, 0]


def has_int16_weights(model):
    return any(isinstance(op, Dense16Op) for op in model.program.ops)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    data, model = (tmp_path_factory.mktemp("regression") / name for name in ("data.csv", "model.hebbit"))
    np.savetxt(data, np.hstack(make_readings(200, 0.02)), delimiter=",", header=f"a,b,c,{','.join(NAMES)}", comments="")
    run_cli_ok("train", data, "-o", model, "--regress", "--label", ",".join(NAMES), "--hidden", 12, "--epochs", 150)
    return model, data


def test_predict_prints_values_in_original_units_under_target_names(files):
    header, body = run_cli_ok("predict", *files).split("\n", 1)
    printed, expected = np.loadtxt(io.StringIO(body), delimiter=","), make_readings(200, 0.02)[1]
    assert header == ",".join(NAMES)
    assert (np.abs(printed - expected).mean(axis=0) < 0.1 * expected.std(axis=0)).all()
    scores = run_cli_json("eval", *files)
    assert scores["rmse"] == pytest.approx(np.sqrt(np.mean((printed - expected) ** 2)), rel=1e-3)
    assert scores["rmse"] == pytest.approx(scores["float_rmse"], rel=0.02)


@pytest.mark.parametrize("port", ["native", "virtual", "micropython"])
def test_boards_equal_the_reference(files, port):
    if port == "micropython":
        require_executable(port)
    actual = run_cli_json("verify", *files, "--port", port, "--limit", 30)
    x, y = make_readings(200, 0.02)
    assert actual["mismatches"] == 0
    assert actual["rmse"] == pytest.approx(host.evaluate(host.load(files[0]), x[:30], y[:30]).score)


def test_c_and_micropython_predict_what_python_does(files, tmp_path):
    model, pattern = host.load(files[0]), [0.5, -0.25, 0.75]
    main = """#include <stdio.h>
    #include "model.h"
    int main(void) {
        float input[] = {0.5f, -0.25f, 0.75f}, values[MODEL_TARGETS];
        return model_predict(input, values) || printf("%.9g, %.9g", values[0], values[1]) < 0;
    }"""
    compile_with_runtime(emit_c(model.program, "model") | {"main.c": main}, ["-std=c99"], tmp_path / "main.exe")
    in_c = subprocess.run([tmp_path / "main.exe"], check=True, capture_output=True, text=True).stdout
    assert_allclose(ast.literal_eval(in_c), model.predict([pattern])[0], rtol=1e-6)
    (tmp_path / "model.py").write_text(emit_portable(model.program), "utf-8")
    names, values = ast.literal_eval(
        run_micropython(f"import model; print((model.TARGETS, model.predict({pattern})))", tmp_path)
    )
    assert names == NAMES
    assert_allclose(values, model.predict([pattern])[0], rtol=1e-6)


def test_int16_is_selected_only_if_int8_exceeds_tolerance(caplog):
    assert not has_int16_weights(host.train(*make_readings(300, noise=0.5), **QUICK))
    assert has_int16_weights(host.train(*make_readings(300, noise=0.5), weight_bits=16, **QUICK))
    assert has_int16_weights(host.train(*make_readings(300), **QUICK))
    x, y = make_readings(300)
    assert not has_int16_weights(host.train(x, y[:, 1], regress=True, hidden=(), epochs=100, weight_bits=8))
    assert "Quantization raised the RMSE" in caplog.text


@pytest.mark.parametrize("activation", ["relu", *ACTIVATIONS])
def test_integers_are_within_two_percent_on_unseen_data(activation):
    x, y = make_readings(600, noise=0.01)
    result = host.evaluate(host.train(x[:300], y[:300], activation=activation, **QUICK), x[300:], y[300:])
    assert result.score == pytest.approx(result.float_score, rel=0.02)


@pytest.mark.parametrize("bits", [4, 16])
def test_table_activation_is_exact_on_every_target(bits):
    x, y = make_readings(100)
    assert_exact(host.train(x, y, activation="tanh", weight_bits=bits, **QUICK).program, x[:20] * 1.2)


def test_constant_target_is_predicted_exactly():
    x, _ = make_readings(50)
    assert host.train(x, np.full(50, 2.5), **QUICK).predict(x).tolist() == [2.5] * 50


@dataclass(frozen=True, kw_only=True, eq=False)
class Previous(Layer):
    """The row before, or zero."""

    kind = "layer.previous"
    is_stateful = True

    def apply(self, x, /):
        return np.vstack([np.zeros_like(x[:1]), x[:-1]])


def lower_previous(layer: Previous, builder, source):
    kept, earlier = builder.add_buffer("kept", "int32", 1, "state"), builder.add_buffer("earlier", "int32", 1)
    for start, end in ((kept, earlier), (source.buffer, kept)):  # an Estimate is also a plain copy
        builder.ops.append(RegressionOutputOp(inputs=(start.name,), outputs=(end.name,), scales=(1.0,), offsets=(0.0,)))
    return QuantizedTensor(earlier, source.scale)


LOWERING_RULES[Previous] = lower_previous


class Echo(Regressor):
    def learn_values(self, x, targets, signature, progress):
        scale = fit_scale(x, None)
        solution = np.linalg.lstsq(np.column_stack([scale.apply(x), np.ones(len(x))])[:-1], targets[1:])[0]
        return [scale, DenseLayer(weights=solution[:-1], bias=solution[-1], bits=8), Previous()]


def test_regressor_may_have_state(monkeypatch):
    monkeypatch.setitem(MODELS, "echo", Echo)
    x, _ = make_readings(5000)
    y = np.append(0, x[:-1] @ [3, -2, 1]) + np.random.default_rng(1).normal(0, 0.01, 5000)
    model = host.train(x, y, model="echo")
    result = host.evaluate(model, x[:500], y[:500])
    assert has_int16_weights(model) and result.score < 0.02
    assert result.score == pytest.approx(result.float_score, rel=0.02)
    assert_exact(model.program, x[:9])


def test_invalid_regression_input_error_names_next_step(files, tmp_path):
    train = "train", files[1], "-o", tmp_path / "new.hebbit"
    assert "add --regress" in run_cli_error(*train)
    assert "does not support --regress: choose from mlp" in run_cli_error(*train, "--regress", "--model", "hopfield")
    assert "for classifiers" in run_cli_error(*train, "--regress", "--reject", 0.1)
    assert "regressor" in run_cli_error("eval", *files, "--flip", 0.1)


def test_arduino_prints_the_values(files, tmp_path):
    model, book = host.load(files[0]), Sketchbook(tmp_path, tmp_path)
    export_example(model.program, book.libraries / "net", "arduino", "net")
    with start_simulator(build_simulator(tmp_path), book.build(book.get_example_path("net", "Predict"))) as transport:
        text = next(filter(None, (transport.read() for _ in range(10_000))))
    assert_allclose(np.array(text.split()[:2], float), model.predict([[0, 0, 0]])[0], rtol=1e-6, atol=1e-4)


def test_targets_named_in_another_order_are_matched_by_name(files):
    assert run_cli_json("eval", *files, "--label", ",".join(NAMES[::-1])) == run_cli_json("eval", *files)


def test_info_names_the_targets(files):
    assert run_cli_json("info", files[0])["targets"] == list(NAMES)
    assert "'pressure */ Pa', 'gap'" in run_cli_ok("info", files[0])


def test_rbf_keeps_12_bit_resolution_and_uses_uint8_for_noisy_data():
    rng = np.random.default_rng(0)
    counts = rng.integers(300, 3800, (1000, 1))
    celsius = 1 / (1 / 298.15 + np.log(counts / (4095 - counts)) / 3950) - 273.15  # a thermistor
    for noise, kind in ((0, "op.wide_distance"), (5, "op.distance")):
        y = celsius + noise * rng.normal(size=celsius.shape)
        model = host.train(counts[:700], y[:700], model="rbf", regress=True)
        actual = host.evaluate(model, counts[700:], y[700:])
        assert actual.score <= 1.02 * actual.float_score
        assert kind in [op.kind for op in model.program.ops]
