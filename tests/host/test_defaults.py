"""With no options, ordinary sensor data gives a right model, and `train` says how right."""

import subprocess
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hebbit import host
from hebbit.host.checks import validation
from hebbit.host.checks.precision import Quantized, quantize_classifier
from hebbit.trainer.core.network import Network, Signature, connect_layers
from hebbit.trainer.layers.dense import ArgMaxLayer, DenseLayer
from hebbit.trainer.layers.encoding import MinMaxScaleLayer
from hebbit.trainer.optim.training_loop import TrainingLoop
from support.cli import run_cli_error, run_cli_json, run_cli_ok
from support.datasets import TRAITS, generate_table
from support.tools import require_executable

CLASSIFIERS = ("threshold", "mlp", "lvq", "rbf", "perceptron")


def write_table(path, **columns):
    pd.DataFrame(columns).to_csv(path, index=False)
    return path


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(100, 110))
def test_default_model_is_within_three_points_of_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    traits, count = [trait for trait in TRAITS if rng.random() < 0.45], int(rng.choice([400, 1000, 2500]))
    x, y = generate_table(seed, traits, count + 3000)
    peers = (
        RandomForestClassifier(random_state=0),
        make_pipeline(StandardScaler(), MLPClassifier(random_state=0, max_iter=300)),
    )
    best = max(peer.fit(x[:count], y[:count]).score(x[count:], y[count:]) for peer in peers)
    assert host.evaluate(host.train(x[:count], y[:count]), x[count:], y[count:]).score >= best - 0.03


def test_small_difference_of_large_readings_is_learned():
    rng = np.random.default_rng(0)
    x = rng.uniform(100, 900, (1500, 1)) + rng.normal(0, 1, (1500, 2))
    y = x[:, 0] > x[:, 1]
    assert host.evaluate(host.train(x[:1000], y[:1000]), x[1000:], y[1000:]).score >= 0.95


def test_auto_prefers_threshold_and_is_deterministic():
    y = np.arange(200) % 2
    x = np.random.default_rng(0).normal(size=(200, 3)) + 8 * y[:, None]
    first, second = host.train(x, y, seed=3), host.train(x, y, seed=3)
    assert first.summary.as_dict()["model"] == "threshold"
    assert first.program.hash == second.program.hash


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"levels": 4}, "threshold"),
        ({"activation": "tanh"}, "mlp"),
        ({"weight_bits": 4}, "mlp"),
        ({"filters": (4,)}, "conv"),
    ],
)
def test_option_of_one_model_selects_it(options, expected):
    x = np.random.default_rng(0).normal(size=(40, 20))
    assert host.train(x, x[:, 0] > 0, epochs=2, **options).summary.as_dict()["model"] == expected


def test_option_of_several_other_models_asks_for_one():
    with pytest.raises(host.InputError, match="set model= to one of narx, controller"):
        host.train(np.eye(30), np.arange(30), order=2)


@pytest.mark.parametrize("model", CLASSIFIERS)
def test_sentinels_and_glitches_leave_resolution_for_the_readings(model):
    rng = np.random.default_rng(0)
    x = rng.uniform(15, 30, (900, 2))
    y = x[:, 0] > 22
    failed = rng.random(900) < 0.25
    x[failed, 1] = rng.choice([-9999, -127, 65535, 3e38], failed.sum())
    glitched = rng.random(900) < 0.02
    x[glitched, 0] = rng.uniform(1e3, 1e6, glitched.sum())
    result = host.evaluate(host.train(x[:600], y[:600], model=model), x[600:], y[600:])
    assert result.score >= 0.94


@pytest.mark.parametrize("model", CLASSIFIERS)
def test_six_decades_of_range_survive_quantization(model):
    x = 10 ** np.random.default_rng(0).uniform(-1, 5, (900, 1))
    y = np.digitize(x[:, 0], [1, 50, 2000])
    result = host.evaluate(host.train(x[:600], y[:600], model=model), x[600:], y[600:])
    assert result.score >= max(result.float_score - 0.015, 0.88)


@pytest.mark.parametrize("model", ["threshold", "mlp", "lvq", "rbf"])
def test_rare_extreme_classes_stay_distinct(model):
    rng = np.random.default_rng(0)
    y = rng.choice(3, 3000, p=[0.98, 0.01, 0.01])
    x = rng.normal(size=(3000, 2)) + np.array([[20, 0], [400, 0], [800, 0]])[y]
    result = host.evaluate(host.train(x[:1500], y[:1500], model=model), x[1500:], y[1500:])
    assert result.as_dict()["balanced_accuracy"] >= 0.95


def test_glitch_in_a_stream_leaves_resolution_for_the_signal():
    time = np.arange(4000)
    y = time // 500 % 2
    x = np.sin(time * np.where(y, 0.3, 1.1))[:, None]
    x[[700, 1900]] = 1e9
    assert host.evaluate(host.train(x, y, window=32, model="mlp"), x, y).score >= 0.95


def test_stream_of_24_bit_integers_is_exact():
    time = np.arange(2000)
    y = time // 250 % 2
    x = np.rint(4e6 * np.sin(time * np.where(y, 0.3, 1.1)))[:, None]
    verification = host.verify(host.train(x, y, window=32, model="mlp"), x, y, port="native", stress=True)
    assert verification.passed and verification.score >= 0.95


def test_classifier_gets_16_bits_where_8_lose_accuracy():
    rng = np.random.default_rng(0)
    x = (rng.uniform(100, 900, (500, 1)) + rng.normal(0, 1, (500, 2))).astype(np.float32)
    difference = DenseLayer(weights=np.array([[0.0, 1], [0, -1]]), bias=np.zeros(2), bits=8)
    layers = connect_layers(MinMaxScaleLayer(low=np.zeros(2), high=np.full(2, 1000.0)), difference, ArgMaxLayer())
    network = Network(signature=Signature(input_type="float32", input_shape=(2,), labels=(0, 1)), layers=layers)
    y = (x[:, 0] > x[:, 1]).astype(int)
    narrow, wide = (quantize_classifier(network, x, y, may_promote=flag).program for flag in (False, True))
    assert np.mean(narrow.run(x)["winner"][:, 0] == y) < 0.8
    assert np.mean(wide.run(x)["winner"][:, 0] == y) > 0.98


def test_failed_refit_is_replaced_by_the_validated_model():
    x = np.random.default_rng(0).normal(size=(300, 2))
    y = (x[:, 0] > 0).astype(int)
    good, bad = host.train(x, y, model="adaline"), host.train(x, 1 - y, model="adaline")
    validated = good.summary.selection.validations["adaline"]
    kept = validation.replace_failed_refit(Quantized(good.network, good.program), validated, x, y)
    replaced = validation.replace_failed_refit(Quantized(bad.network, bad.program), validated, x, y)
    assert kept.program is good.program
    assert np.mean(replaced.program.run(x)["winner"][:, 0] == y) > 0.9


def test_reading_above_the_training_range_does_not_wrap_in_c(tmp_path):
    adc = np.arange(200).repeat(2)[np.random.default_rng(0).permutation(400)]
    table = write_table(tmp_path / "light.csv", adc=adc, label=np.where(adc > 100, "bright", "dark"))
    host.export_model(host.train(table), tmp_path / "c", target="c", name="light")
    (tmp_path / "main.c").write_text(
        '#include "light.h"\n'
        "int main(void) { int adc = 300; light_input_t x = adc; return light_predict(&x)[0] != 'b'; }\n"
    )
    require_executable("cc")
    sources = [tmp_path / "main.c", *(tmp_path / "c").glob("*.c")]
    subprocess.run(["cc", "-I", tmp_path / "c", *sources, "-o", tmp_path / "main"], check=True)
    assert subprocess.run([tmp_path / "main"]).returncode == 0


@pytest.mark.parametrize("model", CLASSIFIERS)
@pytest.mark.parametrize("offset", [100_000_000, 2**31 - 20, -(2**31)])
def test_large_integers_keep_every_bit(model, offset):
    steps = np.arange(160) % 8
    trained = host.train(offset + steps[:, None], steps > 3, model=model)
    assert trained.program.signature.input_type == "int32"
    assert host.evaluate(trained, offset + steps[:, None], steps > 3).score == 1


def test_images_stay_uint8_and_input_type_narrows():
    images = np.random.default_rng(0).integers(0, 256, (20, 8, 8), np.uint8)
    labels, options = np.arange(20) % 2, {"model": "mlp", "epochs": 1}
    assert host.train(images, labels, **options).program.signature.input_type == "uint8"
    assert host.train(images[:, 0], labels, **options).program.signature.input_type == "int32"
    assert host.train(images[:, 0], labels, input_type="int16", **options).program.signature.input_type == "int16"


def test_regressor_continues_beyond_its_training_range():
    x = np.random.default_rng(0).uniform(0, 50, (200, 1))
    model = host.train(x, 2 * x[:, 0] + 1, regress=True)
    near, far = host.evaluate(model, [[60.0], [-5]], [121, -9]), host.evaluate(model, [[500.0]], [1001])
    assert near.score < 3 and (near.out_of_range, far.out_of_range) == (0, 1)


def test_regressor_keeps_rare_real_extremes_and_ignores_sentinels():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, (1000, 2))
    x[:12, 0] = rng.uniform(200, 500, 12)
    y = 12 * x[:, 0] + 10 * x[:, 1]
    x[100:130, 1], y[100:130] = -99999, 12 * x[100:130, 0]
    model = host.train(x, y, regress=True, model="mlp")
    assert model.predict([[300, 5], [2, 1], [2, 9]]) == pytest.approx([3650, 34, 114], rel=0.05, abs=12)


@pytest.mark.parametrize("model", [*CLASSIFIERS, "adaline", "conv", "som", "pca", "mlp-regress", "anfis"])
@pytest.mark.parametrize("values", [(-3.4e38, 0, 3.4e38), (1e-44, 1e-40, 3e-39)])
def test_extreme_float32_values_train_without_warnings(model, values):
    y = np.arange(60) % 3
    x = np.column_stack([np.take(values, y), np.random.default_rng(0).normal(size=60)])
    name, _, regress = model.partition("-")
    labels = None if name in ("som", "pca") else y
    with warnings.catch_warnings(action="error"):
        trained = host.train(x, labels, model=name, regress=bool(regress))
        assert np.isfinite(host.evaluate(trained, x, labels).score)


def test_train_reports_what_it_read_and_a_validation_score(tmp_path):
    rng = np.random.default_rng(0)
    state = np.where(np.arange(200) % 4, "ok", "fault")
    table = write_table(tmp_path / "pump.csv", flow=rng.integers(50, size=200) + 99 * (state == "ok"), state=state)
    fields = run_cli_json("train", table, "-o", tmp_path / "m.hebbit")
    assert fields == {
        "model": "threshold",
        "label": "state",
        "features": ["flow"],
        "input_type": "int32",
        "validation_accuracy": 1,
        "baseline_accuracy": 0.75,
    }
    text = run_cli_ok("train", table, "-o", tmp_path / "m.hebbit")
    assert all(part in text for part in ("state", "flow", "int32", "100.00%", "75.00%"))


def test_regressor_reports_validation_rmse_beside_the_mean():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 2))
    fields = host.train(x, 3 * x[:, 0] + rng.normal(0, 0.5, 400), regress=True, model="rbf").summary.as_dict()
    assert 0.4 < fields["validation_rmse"] < 0.8 and 2.5 < fields["baseline_rmse"] < 3.6


def test_validation_of_overlapping_windows_does_not_leak():
    """Labels are unrelated to a random walk, so only memorizing a neighboring window could predict them."""
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(12_000, 3)).cumsum(axis=0), rng.permutation(np.arange(60) % 4).repeat(200)
    assert host.train(x, y, window=64, model="mlp", augment=0).summary.as_dict()["validation_accuracy"] < 0.55


@pytest.mark.parametrize(
    ("feature_count", "flags"),
    [(17_000, ()), (6000, ("--levels", 3)), (4, ("--hidden", 4096, "--learn", "perceptron", "--model", "mlp"))],
)
def test_size_limits_are_checked_before_training(tmp_path, monkeypatch, feature_count, flags):
    run_epochs = TrainingLoop.run_epochs

    def run_single_epoch(self, sequential):
        assert self.epochs == 1
        return run_epochs(self, sequential)

    monkeypatch.setattr(TrainingLoop, "run_epochs", run_single_epoch)
    np.savez(tmp_path / "big.npz", x=np.random.default_rng(0).normal(size=(80, feature_count)), y=np.arange(80) % 20)
    assert "limit" in run_cli_error("train", tmp_path / "big.npz", "-o", tmp_path / "m.hebbit", *flags)
