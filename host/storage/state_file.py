"""Files of learned state, in the format that boards save: one or two slots of a header, the state and a CRC-32."""

import struct
from binascii import crc32
from pathlib import Path

import numpy as np

from hebbit.codegen.program import Program
from hebbit.host.storage.output import write_atomically
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.serialization import Array

MAGIC = b"HBS1"
_HEADER = struct.Struct("<4s16sI")  # magic, the model's hash, generation


def save_state(path: Path, program: Program, state: Array) -> None:
    """Atomically write `state`, of `program.state_dtype`, as one slot of generation 0."""
    write_atomically(path, _append_crc(_HEADER.pack(MAGIC, program.hash.encode(), 0) + state.tobytes()))


def read_state(path: Path, program: Program) -> Array:
    """Return the state in the latest valid slot, as `program.state_dtype`.

    Raises InputError if the file is unreadable or corrupt, or belongs to another model.
    """
    size, prefix = _HEADER.size + program.state_dtype.itemsize + 4, MAGIC + program.hash.encode()
    try:
        with path.open("rb") as file:
            slots = [file.read(size), file.read(size)]
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    valid = [slot for slot in slots if len(slot) == size and slot.startswith(prefix) and slot == _append_crc(slot[:-4])]
    if not valid:
        if slots[0].startswith(MAGIC) and not prefix.startswith(slots[0][: len(prefix)]):
            saved_hash = slots[0][len(MAGIC) : len(prefix)].decode("latin-1")
            raise InputError(f"{path} was saved by the model {saved_hash!a}, not {program.hash!a}: use that model")
        problem = "is corrupt or truncated" if slots[0].startswith(MAGIC) else "is not a file of learned state"
        raise InputError(f"{path} {problem}: give one that `hebbit learn` or a board saved")
    first, last = (_HEADER.unpack_from(slot)[2] for slot in (valid[0], valid[-1]))
    latest = valid[-1] if last == (first + 1) % 2**32 else valid[0]
    return np.frombuffer(bytearray(latest[_HEADER.size : -4]), program.state_dtype)


def _append_crc(body: bytes) -> bytes:
    return body + crc32(body).to_bytes(4, "little")
