"""Memories threshold grey images, in training and in recall."""

import numpy as np
import pytest
from PIL import Image

from hebbit import host
from hebbit.host.data.binarize import binarize_images

BITS = np.random.default_rng(0).integers(0, 2, (4, 8, 8)).repeat(2, axis=1).repeat(2, axis=2)
INDICES = [0, 1, 2, 3]


def make_grey(dark=40, light=210, noise=8):
    return (np.where(BITS, light, dark) + np.random.default_rng(1).integers(-noise, noise + 1, BITS.shape)).astype("u1")


def write_images(directory, images, suffix="png"):
    directory.mkdir()
    for index, image in enumerate(images):
        Image.fromarray(image.astype(np.uint8)).save(directory / f"{index}.{suffix}")
    return directory


@pytest.mark.parametrize(
    "images",
    [
        make_grey(),
        make_grey(10, 22, 2),
        make_grey(200, 206, 0),
        make_grey(20, 60) + np.arange(0, 200, 50)[:, None, None],
        make_grey(20, 70, 4) + np.linspace(0, 170, 16),
        make_grey(120, 230, 4) * np.linspace(0.3, 1, 16)[:, None],
    ],
    ids=["noisy", "dark", "low-contrast", "exposure-per-image", "additive-shading", "multiplicative-shading"],
)
def test_binarize_recovers_bits(images):
    np.testing.assert_array_equal(binarize_images(images.astype(np.uint8), (0, 1)), BITS)


def test_blank_image_with_sensor_noise_is_uniform():
    images = np.concatenate([make_grey(5, 5, 3), make_grey(240, 240, 3)])
    assert binarize_images(images, (-1, 1)).mean(axis=(1, 2)).tolist() == [-1] * 4 + [1] * 4


@pytest.mark.parametrize("values", [(0, 255), (0, 1), (-1, 1)])
def test_grey_jpeg_cues_match_binary_patterns(values, tmp_path):
    model = host.train(np.array(values)[BITS], model="hopfield")
    cues = write_images(tmp_path / "cues", make_grey(), "jpg")
    assert model.run(cues)["match"].ravel().tolist() == INDICES
    assert model.run(cues / "2.jpg")["match"].item() == 2


@pytest.mark.parametrize("model_name", ["hopfield", "associator"])
@pytest.mark.parametrize("source", ["array", "grey", "colour"])
def test_grey_training_images_are_stored_as_black_and_white(model_name, source, tmp_path):
    images = make_grey()[..., None] * [1, 0.8, 0.5] if source == "colour" else make_grey()
    data = images if source == "array" else write_images(tmp_path / "stored", images)
    model = host.train(data, model=model_name)
    np.testing.assert_array_equal(model.predict(write_images(tmp_path / "cues", 255 * BITS)), 255 * BITS)
    assert host.evaluate(model, data).score == 1


def test_bam_thresholds_grey_side_to_values_of_other_side(tmp_path):
    partners = np.random.default_rng(2).integers(0, 2, (4, 64))
    model = host.train(make_grey(), partners, model="bam")
    assert model.run(write_images(tmp_path / "cues", make_grey(90, 150)))["match"].ravel().tolist() == INDICES
    assert host.evaluate(model, make_grey(), partners).score == 1


def test_third_value_in_array_cue_is_unknown():
    cues = np.where(np.arange(16) < 8, 255 * BITS, 200).astype(np.uint8)
    outputs = host.train(255 * BITS, model="hopfield").run(cues)
    assert outputs["match"].ravel().tolist() == INDICES
    assert not outputs["distance"].any()


def test_prediction_table_ends_with_distance():
    model = host.train(BITS, model="hopfield")
    name, values = model.task.make_table(model.program, model.run(BITS ^ np.eye(16, dtype=int)))[-1]
    assert (name, values.tolist()) == ("distance", [16] * 4)


def test_board_stores_and_forgets_grey_images(tmp_path):
    images = write_images(tmp_path / "images", make_grey())
    with host.learn_on(host.train(BITS, model="hopfield", learn=4, empty=True), "virtual") as learner:
        assert learner.store(images).outcomes == ["done"] * 4
        assert learner.forget(images / "0.png").outcomes == ["done"]
        assert learner.as_model().run(BITS)["match"].ravel().tolist() == [-1, 0, 1, 2]
