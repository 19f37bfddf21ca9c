"""Thresholds grey images to the two values of a memory. Each image gets its own threshold."""

import numpy as np

from hebbit.trainer.core.serialization import Array

BLACK_AND_WHITE = (0, 255)
LUMA_WEIGHTS = (0.299, 0.587, 0.114)
MAX_BLANK_STD = 3.0  # grey levels of sensor or compression noise in an image with no content
MIN_GREY_RANGE = 8  # an array with a smaller range holds codes, such as 0, 1 and 2, and not pixels
MIN_SHADED_SIDE = 8  # a smaller image has too few pixels to separate shading from content
MAX_SHADING_ITERATIONS = 8


def is_grey_image_array(array: Array) -> bool:
    """Return whether `array` is uint8 images, with or without channels, of more than two values."""
    is_image = array.dtype == np.uint8 and array.ndim >= 3 and array.shape[3:] in ((), (1,), (3,))
    return is_image and array.size > 0 and np.ptp(array) >= MIN_GREY_RANGE and len(np.unique(array)) > 2


def binarize_images(images: Array, values: tuple[int, ...], *, keep_channels: bool = False) -> Array:
    """Map dark pixels to `values[0]` and light pixels to `values[1]`.

    `images` is uint8 of shape (images, height, width[, channels]). RGB becomes one channel unless `keep_channels`.
    """
    if images.shape[3:] == (3,) and not keep_channels:
        images = np.rint(images @ LUMA_WEIGHTS).astype(np.uint8)
    off, on = np.array(values, np.int8 if values[0] < 0 else np.uint8)
    # Values such as 0 and 1 are codes. Others are grey levels, and a blank image takes the nearer one.
    are_grey_levels = values[0] >= 0 and values[1] - values[0] >= MIN_GREY_RANGE
    blank_threshold = float(np.mean(values if are_grey_levels else BLACK_AND_WHITE))
    return np.where([_find_light_pixels(image.astype(float), blank_threshold) for image in images], on, off)


def _find_light_pixels(image: Array, blank_threshold: float) -> Array:
    level_count, mask = len(np.unique(image)), _split_by_otsu(image)
    is_flat = level_count != 2 and image.std() <= MAX_BLANK_STD and np.ptp(image) <= 8 * MAX_BLANK_STD
    if is_flat and (level_count == 1 or image[mask].min() - image[~mask].max() <= MAX_BLANK_STD):
        return np.full(image.shape, image.mean() > blank_threshold)
    if level_count == 2 or min(image.shape[:2]) < MIN_SHADED_SIDE or image.shape[2:] == (3,):
        return mask
    return _correct_shading(image.ravel(), mask.ravel(), *image.shape[:2]).reshape(image.shape)


def _split_by_otsu(pixels: Array) -> Array:
    """Return the mask of pixels above the threshold that maximizes the variance between the two classes."""
    levels, counts = np.unique(pixels, return_counts=True)
    if len(levels) == 1:
        return np.zeros(pixels.shape, bool)
    dark_counts = np.cumsum(counts)[:-1]
    dark_sums = np.cumsum(counts * (levels - pixels.mean()))[:-1]
    mask: Array = pixels > levels[np.argmax(dark_sums**2 / (dark_counts * (pixels.size - dark_counts)))]
    return mask


def _correct_shading(pixels: Array, global_mask: Array, height: int, width: int) -> Array:
    """Return the mask under smoothly varying illumination if it halves the squared error, or else `global_mask`."""
    y, x = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j].reshape(2, -1)
    basis = np.column_stack([np.ones_like(x), x, y, x * x, x * y, y * y])

    def fit_surfaces(mask: Array) -> tuple[float, Array]:
        """Fit a quadratic surface midway between the classes and a linear contrast. Return the error and new mask."""
        design = np.hstack([basis, (mask[:, None] - 0.5) * basis[:, :3]])
        coefficients = np.linalg.lstsq(design, pixels)[0]
        return float(np.square(design @ coefficients - pixels).sum()), pixels > basis @ coefficients[:6]

    candidates = [(fit_surfaces(global_mask)[0] / 2, global_mask)]
    for mask in (global_mask, _split_by_otsu(pixels - basis @ np.linalg.lstsq(basis, pixels)[0])):
        for _ in range(MAX_SHADING_ITERATIONS):
            error, next_mask = fit_surfaces(mask)
            candidates.append((error, mask))
            if np.array_equal(next_mask, mask):
                break
            mask = next_mask
    return min(candidates, key=lambda candidate: candidate[0])[1]
