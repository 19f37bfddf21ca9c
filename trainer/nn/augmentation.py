"""Data augmentation: random warps for images, and noise for other data."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from math import prod

import numpy as np

from hebbit.trainer.core.images import ImageShape
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.layers.distance import compute_squared_distances
from hebbit.trainer.layers.encoding import PoolLayer

Augment = Callable[[Array], Array]  # raw samples to augmented ones, in raw units, and pooled if the model pools

# Standard deviations at strength 1.
SHIFT_STD = 0.03  # of the image's side
AFFINE_STD = 0.07  # of each entry of the affine matrix, which rotates, shears and stretches
ELASTIC_STD = 0.02  # of the image's side
NOISE_STD = 0.12  # of the distance from a sample to the nearest of another class
MAX_NOISE_STD = 0.3  # of a feature's standard deviation
BASIS_COUNT = 5  # Gaussian basis functions of the elastic deformation, along each side
PROBE_COUNT = 500


def choose_augment(
    x: Array,
    targets: Array,
    image: ImageShape | None,
    pool: PoolLayer | None,
    strength: float | None,
    rng: np.random.Generator,
) -> Augment | None:
    """Return the augmentation for the shuffled samples `x` of classes `targets`, or None if `strength` is 0.

    If `strength` is None, images are warped only as far as that preserves their labels.
    """
    if strength == 0:
        return None
    if image:
        for candidate in (strength,) if strength else (1, 0.5):
            if strength or is_label_preserving(Warp(image, candidate, rng), x, targets):
                return Warp(image, candidate, rng, pool.size if pool else 1)
    noise = Noise((strength or 1) * estimate_noise_std(x, targets), rng)
    return (lambda samples: pool.apply(noise(samples))) if pool else noise


@dataclass(frozen=True, eq=False)
class Warp:
    """Random affine and elastic deformations of images, which are pooled by `downsample` in the same pass."""

    GROUP_SIZE = 32  # images per deformation: moving a pixel then copies contiguous memory, which is much faster

    image: ImageShape
    strength: float
    rng: np.random.Generator
    downsample: int = 1

    def __call__(self, x: Array) -> Array:
        maps, sides, size = -(-len(x) // self.GROUP_SIZE), np.array(self.image[:2])[:, None], self.downsample
        corners = np.indices(sides[:, 0] // size).reshape(2, -1) * size
        offsets = corners - (sides - size) / 2
        vertical, horizontal = (make_gaussian_basis(np.arange(side // size) * size / side) for side in self.image[:2])
        elastic = vertical @ self.rng.normal(0, ELASTIC_STD, (maps, 2, BASIS_COUNT, BASIS_COUNT)) @ horizontal.T
        displacements = self.rng.normal(0, AFFINE_STD, (maps, 2, 2)) @ offsets
        displacements += (self.rng.normal(0, SHIFT_STD, (maps, 2, 1)) + elastic.reshape(maps, 2, -1)) * sides
        return sample_bilinear(x, self.image, size, corners + self.strength * displacements)


def make_gaussian_basis(positions: Array) -> Array:
    """Return overlapping Gaussians on [0, 1], shape (positions, BASIS_COUNT), normalized to preserve variance."""
    heights = np.exp(-((positions[:, None] * (BASIS_COUNT - 1) - np.arange(BASIS_COUNT)) ** 2))
    scaled: Array = heights / np.linalg.norm(heights, axis=1, keepdims=True)
    return scaled


def sample_bilinear(x: Array, image: ImageShape, size: int, coordinates: Array) -> Array:
    """Return the means of `size` by `size` blocks, interpolated bilinearly, with edge padding.

    `coordinates` holds each block's top row and left column, shape (maps, 2, blocks). Image i uses map i % maps.
    """
    maps, group_size = len(coordinates), -(-len(x) // len(coordinates))
    pixels: Array = np.resize(x, (group_size, maps * prod(image))).T.copy().reshape(maps, *image[:2], -1)
    if size > 1:  # of uint8 pixels
        pixels = sum_sliding_windows(pixels.astype(np.uint16), size)
        pixels = sum_sliding_windows(pixels.swapaxes(1, 2), size).swapaxes(1, 2)
    height, width = pixels.shape[1:3]
    pixels = pixels.reshape(maps * height * width, -1)

    last = np.array([[height - 1], [width - 1]])
    coordinates = coordinates.clip(0, last)
    corners = coordinates.astype(np.intp)
    vertical, horizontal = (coordinates - corners).astype(np.float32).swapaxes(0, 1).reshape(2, -1, 1)
    first = (corners[:, 0] * width + corners[:, 1] + height * width * np.arange(maps)[:, None]).ravel()
    # A neighbor past an edge has zero weight, so its value does not matter.
    a, b, c, d = (pixels.take(first + step, 0, mode="clip").astype(np.float32) for step in (0, 1, width, width + 1))
    means = interpolate(interpolate(a, b, horizontal), interpolate(c, d, horizontal), vertical)
    means /= size**2
    return means.reshape(-1, group_size).T.reshape(group_size * maps, -1)[: len(x)]


def sum_sliding_windows(x: Array, size: int) -> Array:
    """Return the sum of each window of `size` elements along axis 1."""
    return reduce(np.add, (x[:, start : x.shape[1] - size + 1 + start] for start in range(size)))


def interpolate(a: Array, b: Array, fraction: Array) -> Array:
    """Return a + fraction (b - a), overwriting `b`."""
    b -= a
    b *= fraction
    b += a
    return b


def is_label_preserving(warp: Warp, x: Array, targets: Array) -> bool:
    """Return whether warped images stay nearest to their own class. They do not where position is the class."""

    def compute_error_rate(probes: Array) -> float:
        nearest = compute_leave_one_out_distances(probes, x).argmin(axis=1)
        return float(np.mean(targets[nearest] != targets[:PROBE_COUNT]))

    warped_error_rate = float(np.mean([compute_error_rate(warp(x[:PROBE_COUNT])) for _ in range(4)]))
    return warped_error_rate <= 1.25 * compute_error_rate(x[:PROBE_COUNT]) + 0.05


def compute_leave_one_out_distances(probes: Array, others: Array) -> Array:
    """Return the squared distance from each probe to each of `others`, with inf at the probe's own index."""
    center = others.mean(axis=0, dtype=np.float64)
    distances = compute_squared_distances(probes - center, others - center)
    np.fill_diagonal(distances, np.inf)
    return distances


def estimate_noise_std(x: Array, targets: Array) -> Array:
    """Return a standard deviation for each feature that is too small to move many samples into another class."""
    std = np.diff(np.quantile(x.astype(np.float64), [0.025, 0.975], axis=0), axis=0)[0] / 3.5
    scaled = x / np.where(std > 0, std, np.inf)
    distances = compute_leave_one_out_distances(scaled[:PROBE_COUNT], scaled)
    gaps = np.where(targets[:PROBE_COUNT, None] != targets, distances, np.inf).min(axis=1)
    gap = np.sqrt(max(np.quantile(gaps, 0.25, method="lower"), 0))
    deviations: Array = std * min(NOISE_STD * gap, MAX_NOISE_STD)
    return deviations


class Noise:
    """Gaussian noise with a standard deviation for each feature."""

    def __init__(self, deviations: Array, rng: np.random.Generator) -> None:
        self.deviations, self.rng = deviations.astype(np.float32), rng
        self.pool = np.empty(0, np.float32)

    def __call__(self, x: Array) -> Array:
        # Drawing new random numbers would take longer than the training step, so slice a pregenerated pool.
        if len(self.pool) < 2 * x.size:
            self.pool = self.rng.standard_normal(2 * x.size + 2**16, np.float32)
        start = self.rng.integers(len(self.pool) - x.size)
        noisy: Array = self.pool[start : start + x.size].reshape(x.shape) * self.deviations
        noisy += x
        return noisy
