import numpy as np
import pytest

from hebbit.trainer.core.errors import InputError
from hebbit.trainer.memories.hopfield import Hopfield, choose_update_order
from hebbit.trainer.memories.rules import fit_storkey


def fit_memory_layer(patterns, **options):
    return Hopfield(**options).fit(patterns).network_.layers[0]


def test_hebb_weights_match_worked_example():
    memory = fit_memory_layer([[1, 1, 0], [1, 0, 1]], rule="hebb")
    assert memory.weights.tolist() == [[0, 0, 0], [0, 0, -2], [0, -2, 0]]


def test_storkey_weights_match_equation():
    patterns, weights = np.random.default_rng(0).choice([-1, 1], (4, 7)), np.zeros((7, 7))
    for spins in patterns:
        without = (weights @ spins)[:, None] - weights * spins  # unit i's field without unit j
        weights = weights + (np.outer(spins, spins) - spins[:, None] * without.T - without * spins) / 7
        np.fill_diagonal(weights, 0)
    np.testing.assert_allclose(fit_storkey(patterns), weights, atol=1e-12)


@pytest.mark.parametrize("rule", ["storkey", "robust"])
@pytest.mark.parametrize("shape", [(4096, 1), (4096, 2), (4096, 3), (2000, 16), (2, 40)])
def test_weights_stay_finite_at_any_load(rule, shape):
    patterns = np.random.default_rng(0).integers(0, 2, shape)
    assert np.isfinite(fit_memory_layer(patterns, rule=rule).weights).all()


def test_projection_preserves_patterns_except_for_diagonal():
    spins = np.random.default_rng(0).choice([-1, 1], (6, 16))
    projector = np.linalg.pinv(spins) @ spins
    weights = fit_memory_layer(spins, rule="projection").weights
    np.testing.assert_allclose(spins @ weights, spins * (1 - projector.diagonal()), atol=1e-6)


@pytest.mark.parametrize(
    ("off", "on", "input_type"), [(0, 1, "uint8"), (-1, 1, "int8"), (0.0, 255.0, "uint8"), (False, True, "uint8")]
)
def test_recalled_images_keep_original_units(off, on, input_type):
    images = np.random.default_rng(0).choice([off, on], (3, 8, 8))
    cues = images.astype(int)
    cues[:, 0] = 7
    model = Hopfield().fit(images)
    assert model.network_.signature.input_type == input_type
    np.testing.assert_array_equal(model.predict(cues), images)


@pytest.mark.parametrize("units", [1, 2, 7, 30, 256])
def test_update_order_visits_every_unit_once(units):
    for seed in range(10):
        first, stride = choose_update_order(units, seed)
        assert sorted((first + stride * np.arange(units)) % units) == list(range(units))


@pytest.mark.parametrize(
    ("patterns", "options", "message"),
    [
        ([[0, 1, 2]], {}, r"hold 3 \(0, 1, 2\)"),
        ([[1, 1]], {}, "hold 1"),
        ([[0, 0.5]], {}, "fit a byte"),
        ([[-1, 200]], {}, "fit a byte"),
        ([[0, np.nan]], {}, "NaN"),
        ([[0, 1]], {"rule": "oja"}, "rule is 'oja'"),
        ([[0, 1]], {"weight_bits": 2}, "weight_bits is 2"),
        ([[0, 1]], {"rule": "dense", "weight_bits": 4}, "keeps no weights"),
        ([[0, 1]], {"input_type": "int16"}, "input_type is 'int16'"),
        ([[0, 1] * 2049], {}, "at most 4,096"),
    ],
)
def test_invalid_input_raises_input_error(patterns, options, message):
    with pytest.raises(InputError, match=message):
        Hopfield(**options).fit(patterns)
