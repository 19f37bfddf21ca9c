"""Validates class labels, and converts them to class indices."""

import numpy as np
from numpy.typing import ArrayLike

from hebbit.trainer.core.errors import InputError, format_option
from hebbit.trainer.core.serialization import Array

MAX_CLASSES = 256
MAX_UNCHECKED_CLASSES = 20  # more numeric labels than this may be a measurement, if each is seen only a few times


def validate_labels(y: ArrayLike | None, sample_count: int) -> Array:
    """Return `y` as int64 or text, shape (sample_count,).

    Raises:
        InputError: If the shape is wrong, or a label is missing or fractional.
    """
    labels = np.asarray(y)
    if labels.shape not in ((sample_count,), (sample_count, 1)):
        raise InputError(f"expected one label for each of {sample_count:,} samples, but found the shape {labels.shape}")
    labels = labels.ravel()
    if labels.dtype.kind == "O":
        reject_missing(np.array([label is None or label != label for label in labels]))
        labels = np.array(labels.tolist())
    if labels.dtype.kind not in "buif":
        return labels.astype(str)
    reject_missing(np.isnan(labels))
    with np.errstate(invalid="ignore"):
        integers = labels.astype(np.int64)
    if (integers != labels).any():
        row = (integers != labels).argmax()
        raise InputError(
            f"the label of sample {row + 1} is {labels[row]}, which looks like a measurement and not a class: "
            "check which column is the label, and give classes as integers or text. "
            f"{_format_regression_hint()}"
        )
    return integers


def reject_missing(missing: Array) -> None:
    """Raise InputError if the mask `missing`, shape (samples,), is set anywhere."""
    if missing.any():
        raise InputError(f"sample {missing.argmax() + 1} has no label: fill it in or remove the sample")


def encode_labels(labels: Array) -> tuple[Array, Array]:
    """Return the sorted classes, and each label's class index.

    Raises:
        InputError: If there are fewer than 2 classes or more than MAX_CLASSES, or the labels look continuous.
    """
    classes, indices, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if len(classes) < 2:
        raise InputError(f"every label is {classes[0].item()!r}: give samples of at least two classes")
    # A measurement has many values that occur once or twice, whereas real classes are collected on purpose.
    has_rare_values = (counts <= 2).mean() > (0.1 if labels.dtype.kind == "i" else 0.5)
    if len(classes) > MAX_UNCHECKED_CLASSES and has_rare_values:
        raise InputError(
            f"found {len(classes):,} different labels in {len(labels):,} samples, which looks like a measurement "
            "or an id and not a class: check which column is the label, or give each class three samples or more. "
            f"{_format_regression_hint()}"
        )
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"found {len(classes):,} different labels, but the limit is {MAX_CLASSES} classes: "
            f"check that the label is a class and not a measurement. {_format_regression_hint()}"
        )
    return classes, indices


def compute_sample_weights(targets: Array, balance: float) -> Array:
    """Return float32 weights with a mean of 1. `balance` 0 weights samples equally, and 1 weights classes equally."""
    weights = np.bincount(targets)[targets] ** -float(balance)
    return (weights / weights.mean()).astype(np.float32)


def _format_regression_hint() -> str:
    return f"To estimate a number, add {format_option('regress', True)}"
