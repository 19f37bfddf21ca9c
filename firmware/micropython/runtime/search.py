"""Helpers of the solvers. Their tables are unpacked into the start of `work`."""

import micropython


@micropython.viper
def unpack_triangle(triangle: ptr16, table: ptr16, size: int, diagonal: int) -> int:
    """Fill a symmetric table from its lower triangle. Return the generator's first state."""
    index = 0
    for i in range(size):
        table[i * size + i] = 0
        for j in range(i + diagonal):
            value = triangle[index + 0] & 0xFFFF
            table[i * size + j] = value
            table[j * size + i] = value
            index += 1
    return ((triangle[index + 0] & 0xFFFF) * 0x2545F491) & 0x3FFFFFFF


@micropython.viper
def get_next_random(state: int) -> int:
    """Return the generator's next state, whose top 16 bits are the random ones."""
    return (state * 1664525 + 1013904223) & 0x3FFFFFFF


@micropython.viper
def compute_negative_log2(bits: int) -> int:
    """Return about -16 log2(bits / 2^16)."""
    integer_part = 31
    bits |= 1
    while bits < 0x8000:
        bits <<= 1
        integer_part += 16
    return integer_part - (bits >> 11)
