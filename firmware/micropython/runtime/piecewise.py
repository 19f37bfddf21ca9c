"""Raw inputs to uint16, through a piecewise-linear function for each feature. hebbit_piecewise.h gives the table."""

from array import array
from typing import Any

import micropython

from .encode import convert_to_words, get_float_keys, hebbit_float_to_fixed


def hebbit_piecewise_linear(
    width: int, signed: int, source: "Any", outputs: "Any", feature_count: int, table: "Any"
) -> None:
    keys = convert_to_words(width, signed, source, feature_count)
    rows: Any = array("i", bytes(4 * feature_count))
    find_segments(keys, outputs, feature_count, table, rows)
    interpolate_segments(keys, outputs, feature_count, table, rows)


def hebbit_piecewise_linear_float32(source: "Any", outputs: "Any", feature_count: int, table: "Any") -> int:
    """Return 1 if an input is NaN, and otherwise 0."""
    words = get_float_keys(source)  # the keys, and then the positions
    rows: Any = array("i", bytes(4 * feature_count))
    exponents: Any = array("h", bytes(2 * feature_count))
    find_segments(words, outputs, feature_count, table, rows)
    unpack_exponents(exponents, feature_count, table, rows)
    if hebbit_float_to_fixed(source, words, feature_count, exponents):
        return 1
    interpolate_segments(words, outputs, feature_count, table, rows)
    return 0


@micropython.viper
def find_segments(keys: ptr32, outputs: ptr16, feature_count: int, table: ptr32, rows: ptr32) -> None:
    """Store the table index of each feature's segment in `rows`. For a saturated feature, store its output."""
    header = 0
    for i in range(feature_count):
        key = keys[i + 0]
        key |= (0 - (key >> 31)) << 31  # extends the sign, if the load did not
        low = table[header + 0]
        high = table[header + 1]
        if key < low | (0 - (low >> 31)) << 31:
            outputs[i + 0] = table[header + 2]
        elif key > high | (0 - (high >> 31)) << 31:
            outputs[i + 0] = table[header + 3]
        else:
            row = header + 5
            last = table[row + 0]
            while key > last | (0 - (last >> 31)) << 31:
                row += 5
                last = table[row + 0]
            rows[i + 0] = row
        header += 5 + 5 * table[header + 4]


@micropython.viper
def unpack_exponents(exponents: ptr16, feature_count: int, table: ptr32, rows: ptr32) -> None:
    for i in range(feature_count):
        row = rows[i + 0]
        if row:
            exponents[i + 0] = (table[row + 2] >> 8) - 256


@micropython.viper
def interpolate_segments(positions: ptr32, outputs: ptr16, feature_count: int, table: ptr32, rows: ptr32) -> None:
    """Only the low 32 bits of each intermediate value are used, so sign extension does not matter."""
    for i in range(feature_count):
        row = rows[i + 0]
        if row:
            steps = ((positions[i + 0] - table[row + 1]) >> (table[row + 2] & 0xFF)) & 0xFFFF
            outputs[i + 0] = ((table[row + 4] + steps * table[row + 3]) >> 16) & 0xFFFF
