import numpy as np
import pytest

from hebbit.trainer.preprocessing.encoders import compute_extremes, fit_scale, fit_thermometer
from support.datasets import make_strokes


def fit_levels(x, count, *, targets=None, channels=None):
    targets = np.zeros(len(x), int) if targets is None else targets
    return np.sort(fit_thermometer(x, targets, channels, count).levels).tolist()


def test_levels_lie_between_training_values():
    assert fit_levels(np.uint8([[0, 7, 0], [1, 7, 255], [5, 7, 0]]), 4) == [
        [0.5, 3.5],
        [np.inf, np.inf],
        [127.5, np.inf],
    ]
    assert fit_levels(np.float32([[0.25], [0.5], [1.5]]), 4) == [[0.375, 1.0]]


def test_levels_lie_at_quantiles():
    assert fit_levels(np.arange(100)[:, None], 3) == [[24.5, 49.5, 74.5]]


def test_frequent_value_leaves_levels_for_other_values():
    assert len(fit_levels(np.append(np.zeros(900), np.arange(100))[:, None], 8)[0]) >= 6


def test_rare_class_gets_levels():
    x = np.arange(1000)[:, None]
    assert max(fit_levels(x, 4, targets=(x[:, 0] >= 990).astype(int))[0]) > 990


def test_pixel_levels_are_common_and_ignore_hot_pixel():
    x = np.arange(1700).reshape(-1, 4) % 17
    x[0, 0] = 255
    assert fit_levels(x, 2, channels=1) == [[3.5, 11.5]] * 4


def test_scale_has_one_range_per_channel():
    scale = fit_scale(np.uint8([[0, 5, 255, 9], [3, 6, 4, 7]]), channels=2)
    assert (scale.low.tolist(), scale.high.tolist()) == ([0, 5, 0, 5], [255, 9, 255, 9])


def test_thermometer_bits_count_outwards_from_median():
    x = np.arange(100)[:, None]
    bits = fit_thermometer(x, np.zeros(100, int), None, 4).apply(np.array([[0], [30], [50], [70], [99]]))
    assert bits.tolist() == [[1, 1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0], [0, 0, 1, 0], [0, 0, 1, 1]]


@pytest.mark.parametrize("fit", [lambda x, y: fit_scale(x, 1), lambda x, y: fit_thermometer(x, y, 1, 2)])
def test_light_background_is_as_sparse_as_dark(fit):
    images, y = make_strokes(100, side=20)
    dark = images.reshape(100, -1)
    densities = [np.mean(fit(x, y).apply(x) > 0) for x in (dark, 255 - dark)]
    assert densities[1] == pytest.approx(densities[0], abs=0.01) and densities[1] < 0.5


@pytest.mark.parametrize("seed", range(20))
def test_compute_extremes_matches_column_min_and_max(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rng.integers(1, 2 ** rng.integers(1, 12, 2)))
    assert np.array_equal(compute_extremes(x), [x.min(axis=0), x.max(axis=0)])


def test_headroom_extends_each_end_of_the_range():
    scale = fit_scale(np.float32([[10, -1], [20, 0], [30, 1]]), channels=None, headroom=0.5)
    assert (scale.low.tolist(), scale.high.tolist()) == ([0, -2], [40, 2])
