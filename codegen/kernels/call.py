"""A call to a runtime kernel, in terms that every emitter understands."""

from dataclasses import dataclass

import numpy as np

from hebbit.codegen.ir import Buffer, Op
from hebbit.trainer.core.serialization import Array


@dataclass(frozen=True, eq=False)
class ConstantTable:
    """Constant data, packed as the kernel reads it. Each row is emitted on a new line."""

    name: str
    values: Array  # of 8, 16 or 32 bits; uint32 holds packed fields and is emitted in hex
    description: str  # a comment in the generated code
    is_parameter: bool = False  # a trained parameter, which counts towards the model's weight bytes
    struct_name: str | None = None  # C declares this struct instead of an array
    field_names: tuple[str, ...] = ()  # of that struct, one for each value


@dataclass(frozen=True)
class BufferRef:
    """A buffer of the Program."""

    name: str
    padded_size: int = 0  # elements to allocate, if the kernel writes past the buffer's size


@dataclass(frozen=True)
class Workspace:
    """Word-aligned scratch memory that is live for one call."""

    bytes: int


Argument = int | ConstantTable | BufferRef | Workspace
Arguments = tuple[Argument, ...]
NULL = 0  # an unused pointer argument


@dataclass(frozen=True)
class Variant:
    """C has a function for each variant, named with `suffix`. MicroPython has one, which takes `arguments` first."""

    suffix: str
    arguments: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class KernelCall:
    """`hebbit_<function>(arguments...)`, declared in the runtime's `hebbit_<module>.h`."""

    module: str
    function: str
    arguments: Arguments
    variant: Variant = Variant("", ())
    can_fail: bool = False  # returns a status, which ends the run unless it is 0


def get_buffer_refs(op: Op) -> tuple[BufferRef, ...]:
    """Return a BufferRef for each input and output, without duplicates."""
    return tuple(BufferRef(name) for name in dict.fromkeys(op.inputs + op.outputs))


def get_dtype_variant(source: Buffer, prefix: str = "") -> Variant:
    """Return the variant that reads the integer type of `source`. MicroPython takes its width and signedness."""
    return Variant(f"{prefix}_{source.type}", (source.dtype.itemsize, int(source.dtype.kind == "i")))


def pack_params(struct_name: str, dtype: type[np.integer], **fields: int) -> ConstantTable:
    """Return a parameter struct of the runtime. `fields` must be in declaration order, and all of type `dtype`."""
    values = np.array(list(fields.values()), dtype)
    return ConstantTable("params", values, "Kernel parameters.", struct_name=struct_name, field_names=tuple(fields))
