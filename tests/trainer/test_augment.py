import numpy as np
import pytest
from numpy.testing import assert_allclose

from hebbit.trainer.core.images import find_image_shape
from hebbit.trainer.layers.encoding import PoolLayer
from hebbit.trainer.nn.augmentation import Noise, Warp, choose_augment, estimate_noise_std, sample_bilinear
from support.datasets import make_blobs, make_spots, make_strokes


def flatten(x):
    return x.reshape(len(x), -1)


def test_sample_bilinear_half_pixel_shift_matches_worked_example():
    coordinates = np.indices((2, 3)).reshape(1, 2, -1) + np.array([[0], [0.5]])
    moved = sample_bilinear(np.uint8([[0, 10, 30, 100, 100, 200]]), (2, 3, 1), 1, coordinates)
    assert moved.tolist() == [[5, 20, 30, 100, 150, 200]]


def test_sample_bilinear_keeps_image_order_and_channels():
    images = np.random.default_rng(0).integers(0, 256, (7, 4, 4, 3))
    rows, columns = np.indices((4, 4)).reshape(2, -1)
    coordinates = np.array([[rows, columns], [columns, 3 - rows]], float)
    moved = sample_bilinear(flatten(images), (4, 4, 3), 1, coordinates).reshape(images.shape)
    assert_allclose(moved[::2], images[::2])
    assert_allclose(moved[1::2], np.rot90(images[1::2], axes=(1, 2)))


@pytest.mark.parametrize("size", [2, 3, 7])
def test_warp_of_zero_strength_equals_pool_layer(size):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 256, (70, 7 * 11), np.uint8)
    assert_allclose(Warp((7, 11, 1), 0, rng, size)(x), PoolLayer(height=7, width=11, size=size).apply(x), rtol=1e-6)


def test_warp_elastic_deformation_is_smooth():
    ramp = np.tile(np.arange(40.0), (320, 40))  # each pixel holds its column, so it shows where it was read
    columns_read = Warp((40, 40, 1), 1, np.random.default_rng(0))(ramp).reshape(-1, 40, 40)[:, 10:30, 10:30]
    curvature = np.abs(np.diff(columns_read, 2, axis=1))  # an affine map has none
    assert curvature.mean() > 0.002 and curvature.max() < 0.1


def test_noise_has_feature_std_and_differs_between_calls():
    noise, x = Noise(np.array([0, 0.001, 5]), np.random.default_rng(0)), np.zeros((5000, 3), np.int16)
    assert_allclose(noise(x).std(axis=0), [0, 0.001, 5], rtol=0.05)
    assert (noise(x) != noise(x)).any()


def test_noise_std_is_smaller_for_interleaved_classes():
    x = np.random.default_rng(0).random((2000, 2))
    coarse, fine = (estimate_noise_std(x, (x * squares).astype(int).sum(axis=1) % 2) for squares in (2, 10))
    assert (fine < coarse / 2).all()


@pytest.mark.parametrize(("data", "kind"), [(make_strokes, Warp), (make_spots, Noise), (make_blobs, Noise)])
def test_choose_augment_warps_only_when_labels_are_preserved(data, kind):
    x, y = data(400)
    image = find_image_shape(flatten(x), x.shape[1:])
    assert (image is None) == (data is make_blobs)
    assert isinstance(choose_augment(flatten(x), y, image, None, None, np.random.default_rng(0)), kind)


def test_find_image_shape_detects_flat_images_unless_shuffled():
    x = flatten(make_strokes(200)[0])
    assert find_image_shape(x, (144,)) == (12, 12, 1)
    assert find_image_shape(np.random.default_rng(0).permutation(x, axis=1), (144,)) is None


@pytest.mark.parametrize("shape", [(144,), (12, 12), (48, 3), (24, 6)])
def test_find_image_shape_returns_none_for_signals_and_tables(shape):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(300, 144))
    channels = noise.reshape(300, *shape).cumsum(axis=1)
    shared_cause = noise + 3 * rng.normal(size=(300, 1))
    for x in (noise, noise.cumsum(axis=1), flatten(channels), shared_cause, 0 * noise):
        assert find_image_shape(x, shape) is None
