"""Finds one threshold unit with small integer weights that separates two sets of binary rows."""

import numpy as np

from hebbit.trainer.core.quantization import WEIGHT_QMAX
from hebbit.trainer.core.serialization import Array

TOLERANCE = 1e-10


def find_separating_weights(on: Array, off: Array) -> Array | None:
    """Return 8-bit weights that give every row of `on` a larger sum than any of `off`, or None if none are found."""
    signed = np.vstack([np.insert(on - 0.5, 0, 1, axis=1), -np.insert(off - 0.5, 0, 1, axis=1)])
    normal = find_min_norm_point(signed)
    if (signed @ normal).min() < TOLERANCE or np.abs(normal[1:]).max() < TOLERANCE:
        return None
    sizes = np.arange(1, WEIGHT_QMAX[8] + 1)[:, None]
    rounded = np.rint(sizes * normal[1:] / np.abs(normal[1:]).max())
    fits = (on @ rounded.T).min(axis=0) > (off @ rounded.T).max(axis=0)
    return rounded[fits.argmax()] if fits.any() else None


def find_min_norm_point(points: Array) -> Array:
    """Return the point of the convex hull nearest to the origin (Wolfe's method): the maximum-margin normal."""
    vertices, coefficients = points[:1], np.ones(1)
    for _ in range(100 * points.shape[1]):
        nearest: Array = coefficients @ vertices
        projections = points @ nearest
        if projections.min() > nearest @ nearest - TOLERANCE:
            break
        vertices, coefficients = np.vstack([vertices, points[projections.argmin()]]), np.append(coefficients, 0)
        while True:
            # Move towards the minimum of the vertices' affine hull, dropping any whose coefficient reaches 0.
            affine_minimum = np.linalg.lstsq(vertices @ vertices.T + 1, np.ones(len(vertices)))[0]
            affine_minimum /= affine_minimum.sum()
            if affine_minimum.min() >= 0:
                coefficients = affine_minimum
                break
            direction, is_negative = affine_minimum - coefficients, affine_minimum < 0
            coefficients += direction * (coefficients[is_negative] / -direction[is_negative]).min()
            vertices, coefficients = vertices[coefficients > TOLERANCE], coefficients[coefficients > TOLERANCE]
    return nearest
