"""Rejection: predicts "unknown" for an input that is far from every prototype."""

import micropython


@micropython.viper
def hebbit_reject(
    source: ptr8,
    prediction: ptr32,
    winner: ptr32,
    features: int,
    prototypes: ptr8,
    classes: int,
    group_size: int,
    limit: int,
) -> None:
    """Set `winner` to `prediction` if any prototype is within the squared distance `limit`, and otherwise -1."""
    winner[0] = -1
    row = prediction[0] * group_size if 0 <= prediction[0] < classes else 0
    for _ in range(classes * group_size):
        start = row * features
        budget = limit
        i = 0
        while i < features and budget >= 0:
            difference = source[i] - prototypes[start + i]
            budget -= difference * difference
            i += 1
        if budget >= 0:
            winner[0] = prediction[0]
            break
        row = row + 1 if row + 1 < classes * group_size else 0
