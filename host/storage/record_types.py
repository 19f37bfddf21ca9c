"""The registry of record types, and validation of loaded records against their type annotations."""

from collections.abc import Callable
from dataclasses import fields
from functools import cache
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from hebbit.codegen.ir import Buffer
from hebbit.codegen.ops.registry import OP_TYPES
from hebbit.codegen.program import Program
from hebbit.host.data.dataset import Columns
from hebbit.trainer import registry
from hebbit.trainer.core.serialization import Record, get_stored_fields

_CLASSES: tuple[type[Record], ...] = (*registry.RECORD_TYPES, *OP_TYPES, Buffer, Program, Columns)
RECORD_TYPES = {cls.kind: cls for cls in _CLASSES}
_get_hints: Callable[[type], dict[str, Any]] = cache(get_type_hints)


class UnknownNameError(Exception):
    """A record kind, field or literal value that a later release may have added."""


def check_names(serialized: object) -> None:
    """Raise UnknownNameError if the `serialized` records use a kind, field or literal that is not registered."""
    if isinstance(serialized, list):
        for item in serialized:
            check_names(item)
    elif isinstance(serialized, dict) and "array" not in serialized:
        if serialized["kind"] not in RECORD_TYPES:
            raise UnknownNameError(serialized["kind"])
        record_type = RECORD_TYPES[serialized["kind"]]
        hints = {key: _get_hints(record_type)[field.name] for key, field in get_stored_fields(record_type).items()}
        for name, value in serialized.items():
            if name == "kind":
                continue
            if name not in hints:
                raise UnknownNameError(name)
            if get_origin(hints[name]) is Literal and isinstance(value, str) and value not in get_args(hints[name]):
                raise UnknownNameError(value)
            check_names(value)


def has_type(value: Any, hint: Any) -> bool:
    """Return whether `value` matches the annotation `hint`, recursing into tuples and records."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Union:
        return any(has_type(value, choice) for choice in arguments)
    if origin is Literal:
        return any(type(value) is type(choice) and value == choice for choice in arguments)
    if origin is tuple:
        if not isinstance(value, tuple):
            return False
        items = arguments[:1] * len(value) if arguments[-1] is ... else arguments
        return len(items) == len(value) and all(map(has_type, value, items, strict=True))
    if isinstance(value, Record):
        hints = _get_hints(type(value))
        field_checks = (has_type(getattr(value, field.name), hints[field.name]) for field in fields(value))
        return isinstance(hint, type) and isinstance(value, hint) and all(field_checks)
    if isinstance(value, np.ndarray):
        return origin is NDArray and value.dtype.kind in "buif"
    return type(value) is hint or (hint is float and type(value) is int)
