"""Lookup-table activation functions, from int32 accumulators to uint8 or uint16."""

import micropython


@micropython.viper
def hebbit_lookup_u8(acc: ptr32, output: ptr8, units: int, table: ptr16, low: int, span: int, shift: int) -> None:
    """Interpolate in `table`, whose entry k is 256 times the output at the accumulator low + (k << shift)."""
    sign = -1
    sign <<= 31
    for unit in range(units):
        level = acc[unit + 0]
        if level >> 31:
            level |= sign
        offset = span
        if level < low:
            offset = 0
        elif level < low + span:
            offset = level - low
        entry = offset >> shift
        fraction = ((offset - (entry << shift)) << 8) >> shift
        output[unit] = (table[entry + 0] * (256 - fraction) + table[entry + 1] * fraction + 0x8000) >> 16


@micropython.viper
def hebbit_lookup_u16(acc: ptr32, output: ptr16, units: int, table: ptr16, low: int, span: int, shift: int) -> None:
    for unit in range(units):
        level = acc[unit + 0]
        level |= (0 - (level >> 31)) << 31  # extends the sign, if the load did not
        offset = 0 if level < low else level - low if level < low + span else span
        entry = offset >> shift
        fraction = ((offset - (entry << shift)) << 8) >> shift
        output[unit + 0] = (table[entry + 0] * (256 - fraction) + table[entry + 1] * fraction + 0x80) >> 8
