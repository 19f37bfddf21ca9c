"""Small synthetic data sets, as (samples, class indices)."""

import numpy as np


def make_blobs(count, *, class_fractions=(1 / 3, 1 / 3, 1 / 3), std=0.7, seed=0):
    """Return 2-D Gaussian clusters. Both features are needed to separate three classes."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.searchsorted(np.cumsum(class_fractions), (np.arange(count) + 0.5) / count))
    return np.array([[0, 0], [5, 0], [0, 5]])[y] + rng.normal(0, std, (count, 2)), y


def make_strokes(count, *, side=12, seed=0):
    """Return images of a blurred line near the center. The class is the line's orientation."""
    rng = np.random.default_rng(seed)
    y = np.arange(count) % 3
    angle = (y * np.pi / 3 + rng.normal(0, 0.1, count))[:, None, None]
    rows, columns = np.indices((side, side)) - side / 2
    distance = rows * np.cos(angle) + columns * np.sin(angle) + rng.normal(0, side / 6, (count, 1, 1))
    return (255 * np.exp(-(distance**2) / 3)).astype(np.uint8), y


def make_spots(count, *, side=24, seed=0):
    """Return images of a Gaussian spot. The class is which of four adjacent columns holds its center."""
    rng = np.random.default_rng(seed)
    y = np.arange(count) % 4
    rows, columns = np.indices((side, side)) - side // 2
    distance = np.hypot(rows + rng.normal(0, 2, (count, 1, 1)), columns - y[:, None, None])
    return (255 * np.exp(-(distance**2) / 6)).astype(np.uint8), y


TRAITS = ("offsets", "scales", "skew", "glitches", "rare_classes", "correlated", "integers")


def generate_table(seed, traits, row_count):
    """Return features and labels. The classes are regions of a few latent variables; the other features are noise."""
    rng = np.random.default_rng(seed)
    feature_count, class_count = rng.integers(2, 13), rng.integers(2, 6)
    latent = rng.normal(size=(row_count, feature_count))
    informative = latent[:, : rng.integers(2, min(feature_count, 5) + 1)]
    if rng.random() < 0.5:
        centers = rng.normal(size=(3 * class_count, informative.shape[1]))
        labels = np.square(informative[:, None] - centers).sum(axis=2).argmin(axis=1) % class_count
    else:
        labels = (informative > rng.normal(0, 0.5, informative.shape[1])) @ rng.integers(1, 4, informative.shape[1])
        labels = np.unique(
            labels % class_count if class_count > 3 else labels > np.median(labels) - 0.5, return_inverse=True
        )[1]
    x = latent + rng.normal(0, 0.1, latent.shape)
    if "rare_classes" in traits:
        for distance in (40, 90):
            rows = rng.random(row_count) < 0.01
            x[rows, 0] += distance
            labels = np.where(rows, labels.max() + 1, labels)
    if "correlated" in traits:
        x[:, 1] += (common := rng.normal(0, 10 ** rng.uniform(1, 2.5), row_count))
        x = np.column_stack([x, common])
    elif "skew" in traits:
        x[:, 1:] = np.exp(x[:, 1:] * rng.uniform(0.5, 3, feature_count - 1))
    if "scales" in traits:
        x *= 10 ** rng.uniform(-4, 4, x.shape[1])
    if "offsets" in traits:
        x += rng.normal(0, 300, x.shape[1]) * np.median(np.abs(x), axis=0)
    if "integers" in traits:
        x = np.rint(x * 1000 / np.median(np.abs(x - np.median(x, axis=0)), axis=0)).clip(-1e9, 1e9)
    if "glitches" in traits:
        for column in rng.choice(x.shape[1], 2, replace=False):
            rows = rng.random(row_count) < rng.uniform(0.01, 0.08)
            x[rows, column] = rng.choice([-9999, 65535, 10**7], rows.sum())
    return x, labels
