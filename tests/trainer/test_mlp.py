"""The multilayer perceptron's activations, its regressor, and growing and pruning."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose
from sklearn.base import is_regressor
from sklearn.metrics import r2_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hebbit.codegen.lowering import lower_network
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.mlp import MLP, MLPRegressor
from hebbit.trainer.nn.activations import ACTIVATIONS, Activation
from hebbit.trainer.nn.losses import compute_mse_gradient
from hebbit.trainer.nn.multilayer import MLPSequential
from support.targets import count_cycles

ACTIVATION_OPTIONS = [{"activation": name} for name in ("relu", *ACTIVATIONS)] + [{"activation": "sigmoid", "slope": 4}]


def make_ripples(count, seed=0):
    x = np.random.default_rng(seed).uniform(-2, 2, (count, 2))
    return x, np.sin(2 * x[:, 0]) + x[:, 1] ** 2


def make_ring(count, seed=0):
    x = make_ripples(count, seed)[0]
    return x, (np.hypot(*x.T) < 1.5).astype(int)


def make_small_sequential(activation_config=None, bits=8):
    rng = np.random.default_rng(0)
    sequential = MLPSequential(
        rng.random((9, 3), np.float32), [3, 5, 4, 2], bits, 0, rng, activation_config, activity_l2=0
    )
    return sequential, sequential.sample - sequential.center


def test_activations_match_known_values():
    actual = {name: Activation(name, slope=2).forward(np.array(0.25)) for name in ACTIVATIONS}
    expected = {"linear": 0.5, "saturating": 0.5, "sigmoid": 0.62246, "tanh": 0.46212, "arctan": 0.46365}
    assert actual == pytest.approx(expected | {"gaussian": 0.77880}, abs=1e-5)


@pytest.mark.parametrize("activation_config", [None, *((name, 1) for name in ACTIVATIONS), ("sigmoid", 3)])
def test_gradients_match_finite_differences(activation_config):
    sequential, x = make_small_sequential(activation_config)
    rng = np.random.default_rng(1)
    targets = rng.normal(size=(9, 2))
    parameters = [parameter for module in sequential.modules for parameter in module.parameters]
    for parameter in parameters:
        parameter.value = rng.normal(0, 0.7, parameter.value.shape)

    sequential.backward(compute_mse_gradient(sequential.forward(x), targets))

    for parameter in parameters:
        for index in np.ndindex(parameter.value.shape):
            losses = []
            for change in (1e-6, -2e-6, 1e-6):
                parameter.value[index] += change
                losses.append(np.mean((sequential.forward(x) - targets) ** 2) / 2)
            assert parameter.gradient[index] == pytest.approx((losses[0] - losses[1]) / 2e-6, abs=1e-6)


@pytest.mark.parametrize("name", ACTIVATIONS)
@pytest.mark.parametrize("bits", [4, 8])
def test_exported_layers_match_trained_modules(name, bits):
    sequential, x = make_small_sequential((name, 1), bits)
    y = sequential.sample
    for layer in sequential.to_layers():
        y = layer.apply(y)
    assert_allclose(y, sequential.forward(x), atol=2e-3)


@pytest.mark.parametrize("options", ACTIVATION_OPTIONS, ids=str)
def test_every_activation_classifies_after_quantization(options):
    x, y = make_ring(300)
    if options["activation"] == "linear":
        y = (x[:, 0] > x[:, 1]).astype(int)
    network = MLP(hidden=(12,), **options).fit(x[:200], y[:200]).network_
    assert np.mean(lower_network(network).run(x[200:])["winner"][:, 0] == y[200:]) >= 0.9


def test_grow_preserves_outputs():
    sequential, x = make_small_sequential(("tanh", 1))
    before = sequential.forward(x)
    sequential.grow([8, 7])
    assert sequential.sizes == [3, 8, 7, 2]
    assert_allclose(sequential.forward(x), before, atol=1e-6)


def test_prune_removes_constant_unit_and_preserves_outputs():
    sequential, x = make_small_sequential(("tanh", 1))
    linear, _, shift = sequential.groups[0]
    linear.latent_weights.value[:, 2], shift.bias.value[2] = 0, 5
    before = sequential.forward(x)
    sequential.prune([4, 4])
    assert sequential.sizes == [3, 4, 4, 2]
    assert_allclose(sequential.forward(x), before, atol=1e-6)


def test_harder_problem_grows_more_units():
    x, y = make_ripples(400)
    noise = np.random.default_rng(1).normal(0, 0.1, 400)
    easy, hard = (MLPRegressor(hidden=(64,), grow=True, epochs=60).fit(x, t + noise) for t in (x.sum(axis=1), y))
    assert easy.hidden_[0] < hard.hidden_[0] and easy.hidden_[0] <= 8
    assert hard.score(*make_ripples(200, seed=1)) > 0.95


def test_pruning_reduces_cycle_count():
    (x, y), (unseen, targets) = make_ring(400), make_ring(300, seed=1)
    full, pruned = (MLP(hidden=(64,), prune=fraction).fit(x, y) for fraction in (0, 0.75))
    before, after = (count_cycles(lower_network(model.network_), unseen[:5]).mean() for model in (full, pruned))
    assert pruned.hidden_ == (16,) and after < 0.6 * before
    assert pruned.score(unseen, targets) >= full.score(unseen, targets) - 0.02


def make_shaded_page(seed):
    """Return the 5 by 5 window around each pixel of an unevenly illuminated page, and whether that pixel is ink."""
    rng = np.random.default_rng(seed)
    ink = np.zeros((64, 64), bool)
    for row, column, is_vertical in rng.integers([64, 64, 2], size=(70, 3)):
        ink[row : row + (8 if is_vertical else 2), column : column + (2 if is_vertical else 8)] = True
    light = np.linspace(50, 240, 64)[:: 1 if seed % 2 else -1]
    page = (light * np.where(ink, 0.5, 1) + rng.normal(0, 3, ink.shape)).clip(0, 255).astype(np.uint8)
    return sliding_window_view(page, (5, 5)).reshape(-1, 25), ink[2:-2, 2:-2].ravel().astype(int)


def test_mlp_binarizes_shaded_page_better_than_global_threshold():
    program = lower_network(MLP(hidden=(16,), epochs=40).fit(*make_shaded_page(0)).network_)
    windows, ink = make_shaded_page(1)
    best_threshold = min(np.mean((windows[:, 12] < level) != ink) for level in range(257))
    assert np.mean(program.run(windows)["winner"][:, 0] != ink) < best_threshold / 4


def test_mlp_regressor_works_in_scikit_learn():
    x, y = make_ripples(300)
    model = MLPRegressor(hidden=(24,), epochs=100)
    assert is_regressor(model)
    assert cross_val_score(make_pipeline(StandardScaler(), model), x, y, cv=2).min() > 0.9
    both = np.column_stack([y, 1e6 + x[:, 0]])
    assert model.fit(x, both).score(x, both) == pytest.approx(r2_score(both, model.predict(x)))
    assert model.fit(x, y).predict(x).shape == (300,)


def test_few_noisy_samples_select_fewer_epochs():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1100, 5))
    y = x[:, 0] + rng.normal(size=1100)
    chosen, long = (MLPRegressor(epochs=epochs).fit(x[:100], y[:100]) for epochs in (None, 1000))
    assert chosen.score(x[100:], y[100:]) > long.score(x[100:], y[100:]) + 0.1


def test_progress_is_monotonic_and_completes():
    reports = []
    model = MLPRegressor(hidden=(4,), grow=True, prune=0.5, batch_size=8, time=0.5)
    model.fit(*make_ripples(200), progress=lambda done, total: reports.append(done / total))
    assert reports == sorted(reports) and reports[-1] == 1


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"activation": "softplus"}, [1, 2], "choose from relu, linear"),
        ({"slope": 2}, [1, 2], "slope is for the sigmoid"),
        ({"prune": 1}, [1, 2], "from 0 to 0.99"),
        ({"grow": True, "hidden": ()}, [1, 2], "no hidden units"),
        ({"weight_bits": 12}, [1, 2], "weight_bits is 12"),
        ({}, [1, np.nan], "sample 2 is nan"),
        ({}, ["a", "b"], "not all numbers"),
        ({}, [1, 2, 3], "for 2 samples"),
    ],
)
def test_invalid_input_raises_input_error(options, y, message):
    with pytest.raises(InputError, match=message):
        MLPRegressor(**options).fit([[0], [1]], y)
