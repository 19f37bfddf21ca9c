"""Squared distances."""

import micropython


@micropython.viper
def hebbit_squared_distance(source: ptr8, other: ptr8, distance: ptr32, features: int) -> None:
    total = 0
    for i in range(features):
        difference = source[i] - other[i]
        total += difference * difference
    distance[0] = total


@micropython.viper
def hebbit_negative_distance(
    source: ptr8, acc: ptr32, scores: ptr32, features: int, groups: int, group_size: int
) -> None:
    """Compute each group's maximum of 2 * acc - |source - 127|^2. An accumulator saturates at +-2^29."""
    norm = 0
    for i in range(features):
        difference = source[i] - 127
        norm += difference * difference
    limit = 1 << 29
    for group in range(groups):
        best = 0 - limit
        for i in range(group_size):
            value = acc[group * group_size + i]
            value |= (0 - (value >> 31)) << 31  # extends the sign, if the load did not
            if value > best:
                best = value
        if best > limit:
            best = limit
        scores[group + 0] = 2 * best - norm


@micropython.viper
def hebbit_negative_distance_u16(
    source: ptr16, scores: ptr32, features: int, group_count: int, group_size: int, prototypes: ptr16, shift: int
) -> None:
    for group in range(group_count):
        best = 0
        for member in range(group_size):
            total = 0
            row = (group * group_size + member) * features
            for i in range(features):
                difference = (source[i + 0] & 0xFFFF) - (prototypes[row + i] & 0xFFFF)
                total -= (
                    (difference >> 1) * (difference - (difference >> 1))
                ) >> shift  # a quarter of its square, which would not fit
            if member == 0 or total > best:
                best = total
        scores[group + 0] = best
