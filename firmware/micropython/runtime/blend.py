"""A weighted average, with weights that decay exponentially with distance."""

import micropython


@micropython.viper
def hebbit_weighted_average(
    distances: ptr16, values: ptr16, means: ptr16, rules: int, columns: int, exp2_table: ptr16, weights: ptr32
) -> None:
    """Average the rows, halving a weight for each 256 of distance. The weights total 2**15, so sums fit 31 bits."""
    nearest = 0
    min_distance = 0x10000
    for rule in range(rules):
        distance = distances[rule + 0] & 0xFFFF
        if distance < min_distance:
            nearest = rule
            min_distance = distance
    total = 0
    for rule in range(rules):
        excess = (distances[rule + 0] & 0xFFFF) - min_distance
        weight = (exp2_table[excess & 255] & 0xFFFF) >> (excess >> 8) if excess < 0x1000 else 0
        weights[rule + 0] = weight
        total += weight
    reciprocal = 0
    remainder = 0x8000
    for _ in range(16):
        reciprocal <<= 1
        if remainder >= total:
            remainder -= total
            reciprocal += 1
        remainder <<= 1
    residual = 0x8000
    for rule in range(rules):
        normalized = (weights[rule + 0] * reciprocal) >> 15
        weights[rule + 0] = normalized
        residual -= normalized
    weights[nearest + 0] = weights[nearest + 0] + residual
    for column in range(columns):
        total = 0x4000
        for rule in range(rules):
            total += weights[rule + 0] * (values[rule * columns + column] & 0xFFFF)
        means[column + 0] = total >> 15
