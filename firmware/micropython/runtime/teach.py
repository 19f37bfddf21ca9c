"""A dense layer whose weights are in the state, and its learning rules. hebbit_trainable.h gives the layout.

With `bits`, the source is a list of bits. Otherwise it is bytes. Viper is given it twice, to read as either.
"""

from typing import Any

import micropython


def hebbit_trainable_dense(bits: int, source: "Any", *rest: "Any") -> None:
    accumulate_blocks(bits, source, source, *rest[:7])  # only C needs the work that may follow


@micropython.viper
def accumulate_blocks(
    bits: int,
    input_list: ptr16,
    values: ptr8,
    weights: ptr16,
    acc: ptr32,
    inputs: int,
    units: int,
    constant: int,
    shift: int,
    bias: ptr32,
) -> None:
    for unit in range(0, units, 4):
        block = unit * (inputs + 1)
        count = input_list[0] if bits else inputs
        a = b = c = d = total = 0
        for i in range(count + 1):
            if i == count:
                x = constant
                offset = block + 4 * inputs
            elif bits:
                x = 1
                offset = block + input_list[i + 1]
            else:
                x = values[i]
                offset = block + 4 * i
            if x:
                total += x
                a += x * (weights[offset + 0] >> shift)
                b += x * (weights[offset + 1] >> shift)
                c += x * (weights[offset + 2] >> shift)
                d += x * (weights[offset + 3] >> shift)
        total *= 32768 >> shift
        acc[unit + 0] = bias[unit + 0] + (a - total)
        acc[unit + 1] = bias[unit + 1] + (b - total)
        acc[unit + 2] = bias[unit + 2] + (c - total)
        acc[unit + 3] = bias[unit + 3] + (d - total)


def hebbit_update_weights(
    bits: int, source: "Any", weights: "Any", winner: "Any", scores: "Any", target: "Any", status: "Any", params: "Any"
) -> None:
    inputs, classes, constant, widrow_hoff, margin, shift = params
    target_class = target[0]
    if not 0 <= target_class < classes:
        status[0] = 3
        return
    if not widrow_hoff and target_class == winner[0]:
        return
    squared_norm = constant * constant + (source[0] if bits else compute_squared_norm(source, inputs))
    while squared_norm:
        squared_norm >>= 1
        shift += 1
    shift = min(max(shift - 32, 0), 30)
    max_other = max(scores[unit] for unit in range(classes) if unit != target_class)
    midpoint = ((scores[target_class] >> 4) + (max_other >> 4)) >> 1
    for unit in range(classes):
        sign = 1 if unit == target_class else -1
        if widrow_hoff:
            error = min(margin + sign * (midpoint - (scores[unit] >> 4)), 1 << 22)
        else:
            error = margin if unit in (target_class, winner[0]) else 0
        if error > 0:
            first = (unit & ~3) * (inputs + 1) + (unit & 3)
            add_to_weights(bits, source, source, weights, first, inputs, constant, error, shift, sign)


@micropython.viper
def compute_squared_norm(values: ptr8, inputs: int) -> int:
    squared_norm = 0
    for i in range(inputs):
        squared_norm += values[i] * values[i]
    return squared_norm


@micropython.viper
def add_to_weights(
    bits: int,
    input_list: ptr16,
    values: ptr8,
    weights: ptr16,
    first: int,
    inputs: int,
    constant: int,
    error: int,
    shift: int,
    sign: int,
) -> None:
    count = input_list[0] if bits else inputs
    for i in range(count + 1):
        if i == count:
            x = constant
            offset = first + 4 * inputs
        elif bits:
            x = 1
            offset = first + input_list[i + 1]
        else:
            x = values[i]
            offset = first + 4 * i
        updated = weights[offset + 0] + sign * ((error * x + ((1 << shift) >> 1)) >> shift)
        weights[offset + 0] = 0 if updated < 0 else 65535 if updated > 65535 else updated
