"""Detects image data from the correlation between neighboring values."""

from math import isqrt

import numpy as np

from hebbit.trainer.core.serialization import Array

ImageShape = tuple[int, int, int]  # height, width, channels
MIN_IMAGE_SIDE = 6
MAX_CHANNELS = 4
DETECTION_SAMPLES = 500  # the number of samples that are inspected


def add_channel_axis(shape: tuple[int, ...]) -> ImageShape:
    """Return `shape` as (height, width, channels), with one channel if it has two axes."""
    return shape[0], shape[1], shape[2] if len(shape) > 2 else 1


def find_image_shape(x: Array, shape: tuple[int, ...]) -> ImageShape | None:
    """Return the image shape of the samples `x` of this `shape`, or None for a table or a signal.

    A flat sample may be a square image.
    """
    if len(shape) == 1 and isqrt(shape[0]) ** 2 == shape[0]:
        shape = (isqrt(shape[0]),) * 2
    if len(shape) not in (2, 3):
        return None
    image = add_channel_axis(shape)
    if min(image[:2]) < MIN_IMAGE_SIDE or image[2] > MAX_CHANNELS:
        return None
    pixels = x[:DETECTION_SAMPLES].reshape(-1, *image).astype(np.float64)
    pixels -= pixels.mean(axis=0)
    # Correlation must fall with distance along both axes. In a reshaped signal or a table it does along one at most.
    for view in (pixels, pixels.swapaxes(1, 2)):
        adjacent = compute_correlation(view[:, :-1], view[:, 1:])
        distant = (
            compute_correlation(view[:, :-2], view[:, 2:]),
            compute_correlation(view[:, :-1, :-1], view[:, 1:, 1:]),
            compute_correlation(view[:, :-1, 1:], view[:, 1:, :-1]),
        )
        if adjacent < 0.25 or 1 - max(distant) < 1.1 * (1 - adjacent):
            return None
    return image


def is_image_data(x: Array) -> bool:
    """Return whether the samples `x`, shape (samples, ...), are images, by their type and shape or by their values."""
    if x.dtype == np.uint8 and x.ndim > 2:
        return True
    return x.ndim > 1 and find_image_shape(x[:: len(x) // DETECTION_SAMPLES + 1], x.shape[1:]) is not None


def compute_correlation(a: Array, b: Array) -> float:
    """Return the correlation coefficient of two zero-mean arrays, or 0 if either is constant."""
    norm = np.sqrt((a * a).sum() * (b * b).sum())
    return float((a * b).sum() / norm) if norm else 0.0
