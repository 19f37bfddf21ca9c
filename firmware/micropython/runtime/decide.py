"""Argmax of the class scores."""

import micropython


@micropython.viper
def hebbit_argmax(acc: ptr32, winner: ptr32, scores: ptr32, classes: int) -> None:
    """Copy the accumulators to the scores. `winner` is the index of the maximum, and the lowest index on a tie."""
    best = 0
    for i in range(classes):
        score = acc[i + 0]
        score |= (0 - (score >> 31)) << 31  # extends the sign, if the load did not
        scores[i + 0] = score
        if i == 0 or score > best:
            best = score
            winner[0] = i
