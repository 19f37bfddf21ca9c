"""Serializes records, the frozen dataclasses that Networks and Programs consist of."""

from collections.abc import Callable, Mapping
from dataclasses import Field, dataclass, fields
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True, kw_only=True, eq=False)
class Record:
    """A record's `kind` and the stored keys of its fields are part of the model file format. Python names are not.

    A field's stored key is its name, unless declared as `field(metadata={"key": ...})`.
    """

    kind: ClassVar[str]


def get_stored_fields(record_type: type[Record]) -> dict[str, Field[Any]]:
    """Return the fields of `record_type` by their stored keys."""
    return {field.metadata.get("key", field.name): field for field in fields(record_type)}


def serialize_record(value: Any, store: Callable[[Array], Any]) -> Any:
    """Return `value` as JSON-compatible data, with each array replaced by `store(array)`."""
    if isinstance(value, Record):
        # Leaving defaults out keeps hashes the same when a record gains an optional field.
        items = ((key, f.default, getattr(value, f.name)) for key, f in get_stored_fields(type(value)).items())
        changed = {key: item for key, default, item in items if isinstance(item, np.ndarray) or item != default}
        return {"kind": value.kind} | {name: serialize_record(item, store) for name, item in changed.items()}
    if isinstance(value, np.ndarray):
        return {"array": store(value)}
    if isinstance(value, tuple):
        return [serialize_record(item, store) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def deserialize_record(value: Any, fetch: Callable[[Any], Array], record_types: Mapping[str, type[Record]]) -> Any:
    """Invert `serialize_record`. `fetch` inverts its `store`, and `record_types` maps each kind to its class."""
    if isinstance(value, list):
        return tuple(deserialize_record(item, fetch, record_types) for item in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return fetch(value["array"])
    record_type = record_types[value["kind"]]
    stored_fields = get_stored_fields(record_type)
    items = {stored_fields[key].name: item for key, item in value.items() if key != "kind"}
    return record_type(**{name: deserialize_record(item, fetch, record_types) for name, item in items.items()})
