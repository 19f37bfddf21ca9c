"""UF2, the file format that a BOOTSEL drive accepts."""

import struct

from hebbit.host.chips.chip import Chip
from hebbit.host.chips.rp2040 import RP2040
from hebbit.trainer.core.errors import InputError

_PAGE_BYTES = 256
_BLOCK = struct.Struct("<8sIIIIII476s4s")  # magic, flags, address, size, index, count, family, data, magic
_START_MAGIC, _END_MAGIC = b"UF2\nWQ]\x9e", b"0o\xb1\n"
_NOT_MAIN_FLASH, _HAS_FAMILY = 0x1, 0x2000


def to_uf2(flash: bytes, chip: Chip = RP2040) -> bytes:
    """Encode a flash image that begins at `chip.flash_start`.

    Blank pages are included, since the boot ROM erases incorrectly around a gap in a sector (erratum RP2040-E14).
    """
    offsets = range(0, len(flash), _PAGE_BYTES)
    return b"".join(
        _BLOCK.pack(
            *(_START_MAGIC, _HAS_FAMILY, chip.flash_start + offset, _PAGE_BYTES, index, len(offsets), chip.uf2_family),
            *(flash[offset : offset + _PAGE_BYTES], _END_MAGIC),
        )
        for index, offset in enumerate(offsets)
    )


def from_uf2(uf2: bytes, chip: Chip = RP2040) -> bytes:
    """Return the contents of `chip`'s erased flash after `uf2` is written to it, from `chip.flash_start`.

    Raises InputError if the file is truncated or has no block for this chip.
    """
    if not uf2.startswith(_START_MAGIC) or len(uf2) % _BLOCK.size:
        raise InputError("the firmware is not a complete UF2 file: export or download it again")
    flash, indices, block_count = bytearray(), set(), 0
    for start_magic, flags, address, size, index, count, family, data, end_magic in _BLOCK.iter_unpack(uf2):
        offset = address - chip.flash_start
        is_for_chip = flags & (_HAS_FAMILY | _NOT_MAIN_FLASH) == _HAS_FAMILY and family == chip.uf2_family
        is_valid = (start_magic, end_magic, size) == (_START_MAGIC, _END_MAGIC, _PAGE_BYTES)
        if is_for_chip and is_valid and 0 <= offset < chip.max_flash_bytes:
            flash += b"\xff" * (offset - len(flash))
            flash[offset : offset + _PAGE_BYTES] = data[:_PAGE_BYTES]
            indices.add(index)
            block_count = count
    if not indices:
        raise InputError(f"the firmware has no block for an {chip.part_number}'s flash: use a UF2 built for that chip")
    if len(indices) < block_count:
        raise InputError(f"the firmware has {len(indices)} of its {block_count} blocks: export or download it again")
    return bytes(flash)
