"""The options of the shared training loop."""

from itertools import count

import numpy as np
import pytest

from hebbit.trainer.core.errors import InputError
from hebbit.trainer.layers.dense import ActivationLayer
from hebbit.trainer.layers.encoding import PoolLayer
from hebbit.trainer.mlp import MLP
from hebbit.trainer.threshold import Threshold
from support.datasets import make_blobs, make_spots, make_strokes

pytestmark = pytest.mark.parametrize("model", [Threshold, MLP])

BAD_OPTIONS = {
    "hidden": [64, "64", (0,), (4097,), (1.5,), (8,) * 9],
    "weight_bits": [3, 32, "2", 2.0, 0],
    "epochs": [0, 2.5, 10**9],
    "time": [0, "soon"],
    "batch_size": [1],
    "seed": [-1, None],
    "input_type": ["int64"],
    "learning_rate": [0, float("nan")],
    "smoothing": [-0.1, 1],
    "activity_penalty": [-1],
    "augment": [-1, "yes"],
    "image_shape": [(2, 2), (1, 2), 2],
    "downsample": [0, 2, 9],
    "balance": [2],
    "validation": [0.9, 0.001],
    "patience": [0],
    "levels": [0, 33],
    "colour": ["red"],
}


@pytest.mark.parametrize(("option", "value"), [(name, value) for name, bad in BAD_OPTIONS.items() for value in bad])
def test_invalid_option_error_names_option(model, option, value):
    with pytest.raises(InputError, match=option):
        model().set_params(**{option: value}).fit(*make_blobs(30))


def test_too_many_weights_raise_input_error(model):
    with pytest.raises(InputError, match="the limit is 16,777,216"):
        model(hidden=(4096, 4096)).fit(*make_blobs(30))


def test_activity_penalty_increases_sparsity(model):
    x, y = make_blobs(300)

    def measure_activity(penalty):
        network = model(activity_penalty=penalty).fit(x, y).network_
        (units,) = (layer for layer in network.layers if isinstance(layer, ActivationLayer))
        return np.mean(network.trace(x)[units.output] > 0)

    assert measure_activity(1) < 0.7 * measure_activity(0)


def test_balance_improves_accuracy_on_rare_class(model):
    x, y = make_blobs(2000, class_fractions=(0.95, 0.05), std=3)
    test, expected = make_blobs(2000, class_fractions=(0.5, 0.5), std=3, seed=1)
    unweighted, balanced = (model(balance=balance, epochs=20).fit(x, y).score(test, expected) for balance in (0, 1))
    assert balanced > unweighted + 0.05


def test_time_limit_compresses_schedule(model, monkeypatch):
    monkeypatch.setattr(
        "hebbit.trainer.optim.training_loop.monotonic", count().__next__
    )  # here, a second for each epoch
    x, y = make_blobs(300)
    reports = []
    estimator = model(epochs=10_000, time=30).fit(x, y, progress=lambda *report: reports.append(report))
    assert estimator.epochs_ == 30 and estimator.score(x, y) > 0.95
    assert reports[14] == (5000, 10_000) and reports[-1] == (10_000, 10_000)


def test_early_stopping_returns_best_epoch(model):
    x, y = make_blobs(90)
    good, bad = (model().fit(x, labels).network_ for labels in (y, (y + 1) % 3))
    estimator = model(patience=2)
    assert estimator.stop_early(iter(range(1, 9)), iter([bad, good, bad, bad]).__next__, x, y) is good


def test_training_stops_after_patience_epochs(model):
    x, y = make_blobs(300, std=3)
    fitted = model(validation=0.3, patience=4, epochs=200).fit(x, y)
    scores = fitted.validation_scores_
    assert fitted.epochs_ == len(scores) == np.argmax(scores) + 1 + 4 < 200


def test_downsample_adds_leading_pool_layer(model):
    fitted = model(downsample=2, epochs=40).fit(*make_strokes(300, side=13))
    pool = fitted.network_.layers[0]
    assert isinstance(pool, PoolLayer)
    assert (pool.height, pool.width, pool.size) == (13, 13, 2)
    assert fitted.score(*make_strokes(300, side=13, seed=1)) > 0.9


def test_flat_images_train_like_shaped_images(model):
    x, y = make_strokes(200)
    flat = x.reshape(len(x), -1)
    shaped, detected, declared = (
        model(epochs=2, image_shape=shape).fit(samples, y).network_.layers[1].weights
        for samples, shape in ((x, None), (flat, None), (flat, x.shape[1:]))
    )
    assert (shaped == detected).all()
    assert (shaped == declared).all()


def test_warping_improves_accuracy_on_few_images(model):
    x, y = make_strokes(45, side=16)
    test = make_strokes(600, side=16, seed=1)
    assert model(augment=2).fit(x, y).score(*test) > model(augment=0).fit(x, y).score(*test) + 0.03


def test_position_dependent_classes_are_learned(model):
    assert model(epochs=30).fit(*make_spots(400)).score(*make_spots(400, seed=1)) > 0.97


def test_color_images_are_learned(model):
    def add_colors(x, y):
        return x[..., None] // np.uint8([1, 2, 8]), y

    assert model(epochs=40).fit(*add_colors(*make_strokes(300))).score(*add_colors(*make_strokes(300, seed=1))) > 0.9
