"""Minimizes a quadratic cost over bits (QUBO). codegen/ops/quadratic.py is the specification."""

from typing import Any

import micropython

from .common import make_zeros
from .search import compute_negative_log2, get_next_random, unpack_triangle


def hebbit_quadratic(triangle: "Any", bits: "Any", cost: "Any", work: "Any", size: int, *schedule: int) -> None:
    state = unpack_triangle(triangle, work, size, 1)
    fields, units = make_zeros("i", 4 * size), make_zeros("B", size)
    cost[0] = run_quadratic_sweeps(work, fields, units, bits, size, state, *schedule)


@micropython.viper
def run_quadratic_sweeps(
    weights: ptr16,
    fields: ptr32,
    units: ptr8,
    bits: ptr8,
    size: int,
    state: int,
    sweeps: int,
    cooling: int,
    graded: int,
) -> int:
    """Return the cost. A field is stored plus `bias`, so that it is never negative."""
    bias = 0x30000000
    temperature = 0
    cost = 0
    lowest = 0
    for unit in range(size):
        total = 0
        for other in range(size):
            weight = weights[unit * size + other] & 0xFFFF
            total += weight if weight < 0x8000 else 0x10000 - weight
        if total > temperature:
            temperature = total
        bits[unit] = 0
        fields[unit + 0] = bias + 128 * (((weights[unit * size + unit] & 0xFFFF) ^ 0x8000) - 0x8000)
    for sweep in range(sweeps + 32):
        if sweep == sweeps:
            temperature = 0
        changed = 0
        for unit in range(size):
            state = int(get_next_random(state))
            noise = (temperature * int(compute_negative_log2(state >> 14))) >> graded
            if (1 - ((state >> 14) & 1) if graded else units[unit]) != 0:
                noise = 0 - noise
            field = fields[unit + 0] - bias
            value = 128 if noise > field else 0
            if graded != 0 and temperature != 0:
                raised = noise - field + 64 * temperature
                value = 0 if raised <= 0 else 128 if raised >= 128 * temperature else raised // temperature
            change = value - (units[unit] & 255)
            if change != 0:
                row = unit * size
                for other in range(size):
                    weight = ((weights[row + other] & 0xFFFF) ^ 0x8000) - 0x8000
                    fields[other + 0] = fields[other + 0] + change * weight
                fields[unit + 0] = field + bias
                units[unit] = value
                changed = 1
                if graded == 0:
                    cost += (field if value else 0 - field) >> 7
                    if cost < lowest:
                        lowest = cost
                        for other in range(size):
                            bits[other] = (units[other] >> 7) & 1
        if temperature != 0:
            temperature -= (temperature >> cooling) + 1
        elif changed == 0:
            break
    if graded == 0:
        return lowest
    twice_cost = 0
    for unit in range(size):
        if units[unit] != 0:
            bits[unit] = 1
            twice_cost += ((weights[unit * size + unit] & 0xFFFF) ^ 0x8000) - 0x8000 + ((fields[unit + 0] - bias) >> 7)
    return twice_cost >> 1
