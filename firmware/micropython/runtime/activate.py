"""Activation functions, from int32 accumulators to sparse bits, uint8, uint16 or a two-valued pattern."""

import micropython


@micropython.viper
def hebbit_step(acc: ptr32, sparse_bits: ptr16, units: int) -> None:
    """List the units whose accumulator is >= 0: a count, then four times each index."""
    set_count = 0
    for unit in range(units):
        if acc[unit + 0] >> 31 == 0:
            set_count += 1
            sparse_bits[set_count + 0] = 4 * unit
    sparse_bits[0] = set_count


@micropython.viper
def hebbit_relu_u8(acc: ptr32, output: ptr8, units: int, shift: int) -> None:
    """Shift each accumulator right, rounding halves up, saturating at 0 and 255."""
    for unit in range(units):
        level = acc[unit + 0]
        if level >> 31:
            level = 0
        elif shift:
            level = (level >> shift) + ((level >> (shift - 1)) & 1)
        output[unit] = level if level < 255 else 255


@micropython.viper
def hebbit_relu_u16(acc: ptr32, output: ptr16, units: int, shift: int) -> None:
    for unit in range(units):
        level = acc[unit + 0]
        if level >> 31:
            level = 0
        elif shift:
            level = (level >> shift) + ((level >> (shift - 1)) & 1)
        output[unit + 0] = level if level < 0xFFFF else 0xFFFF


@micropython.viper
def hebbit_sign(acc: ptr32, pattern: ptr8, count: int, off: int, on: int) -> None:
    for unit in range(count):
        pattern[unit] = off if acc[unit + 0] >> 31 else on
