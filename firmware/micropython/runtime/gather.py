"""Routes 16-bit values: joins and selects them, or shifts a delay line."""

import micropython


@micropython.viper
def hebbit_gather(first: ptr16, second: ptr16, output: ptr16, split: int, count: int, indices: ptr16) -> None:
    """The last is written first, so `second` may alias `output` if its values only move to higher indices."""
    while count:
        count -= 1
        index = indices[count + 0] & 0xFFFF
        value = first[index + 0] if index < split else second[index - split]
        output[count + 0] = value & 0xFFFF
