import numpy as np
import pytest

from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.labels import compute_sample_weights, encode_labels, validate_labels
from hebbit.trainer.optim.validation import split_validation


@pytest.mark.parametrize(
    ("y", "labels"),
    [
        ([2.0, 0.0], [2, 0]),
        ([[2], [0]], [2, 0]),
        ([True, False], [1, 0]),
        (np.array([2, 0], object), [2, 0]),
        (np.array(["07", "7"], object), ["07", "7"]),
    ],
)
def test_labels_become_integers_or_stay_text(y, labels):
    assert repr(validate_labels(y, 2).tolist()) == repr(labels)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1, 2], "each of 3 samples"),
        (np.eye(3), r"shape \(3, 3\)"),
        ([1, np.nan, 2], "sample 2 has no label"),
        (["a", "b", None], "sample 3 has no label"),
        ([1, 2, 2.5], "sample 3 is 2.5, which looks like a measurement"),
        ([1, 2, np.inf], "sample 3 is inf"),
    ],
)
def test_invalid_labels_raise_input_error(y, message):
    with pytest.raises(InputError, match=message):
        validate_labels(y, 3)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (np.array(["a", "a"]), "every label is 'a'"),
        (np.random.default_rng(0).normal(100, 20, 1000).astype(np.int64), "looks like a measurement"),
        (np.arange(50).astype(str), "or an id"),
        (np.arange(257).repeat(5), "the limit is 256 classes"),
    ],
)
def test_non_categorical_labels_raise_input_error(labels, message):
    with pytest.raises(InputError, match=message):
        encode_labels(labels)


def test_many_classes_and_singleton_class_are_accepted():
    labels = np.append(np.arange(100).repeat(5), 777)
    classes, targets = encode_labels(labels)
    assert (classes[targets] == labels).all()


def test_sample_weights_match_worked_example():
    targets = np.array([0, 0, 0, 0, 1])
    assert compute_sample_weights(targets, 0).tolist() == [1] * 5
    assert compute_sample_weights(targets, 0.5) == pytest.approx([5 / 6] * 4 + [5 / 3])
    assert compute_sample_weights(targets, 1) == pytest.approx([5 / 8] * 4 + [5 / 2])


def test_validation_split_keeps_every_class_for_training():
    targets = np.repeat([0, 1, 2], [20, 5, 1])
    validation_mask = split_validation(targets, 0.5, None, np.random.default_rng(0))[1]
    assert np.bincount(targets[validation_mask], minlength=3).tolist() == [10, 2, 0]
