"""The model file: a zip archive of `model.json` and its `.npy` arrays. See docs/reference/model-file.md."""

import hashlib
import io
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hebbit.codegen.program import Program
from hebbit.host.data.dataset import Columns
from hebbit.host.data.readers.arrays import CORRUPT_FILE_ERRORS, read_array
from hebbit.host.storage.output import write_atomically
from hebbit.host.storage.record_types import RECORD_TYPES, UnknownNameError, check_names, has_type
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.network import Network
from hebbit.trainer.core.serialization import Array, Record, deserialize_record, serialize_record

VERSION = 1
MAX_FILE_BYTES = 256 * 2**20
MAX_JSON_BYTES = 16 * 2**20
_INDEX = "model.json"
_RECORDS = {"network": Network, "program": Program, "columns": Columns}


def write_records(path: Path, records: Mapping[str, Record]) -> None:
    """Atomically write `records` as a model file. Equal records give equal bytes. Raises InputError if too large."""
    members: dict[str, bytes] = {}

    def store_array(array: Array) -> str:
        stream = io.BytesIO()
        np.save(stream, np.asarray(array, order="C"), allow_pickle=False)
        name = _make_member_name(stream.getvalue())
        members[name] = stream.getvalue()
        return name

    serialized = {name: serialize_record(record, store_array) for name, record in records.items()}
    index = {"format": "hebbit", "version": VERSION, "sha256": _compute_digest(serialized), "records": serialized}
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in {_INDEX: json.dumps(index, indent=1).encode(), **members}.items():
            archive.writestr(zipfile.ZipInfo(name), member)  # a bare ZipInfo has a fixed date
    _check_sizes(archive, content.tell(), path)
    write_atomically(path, content.getvalue())


def read_records(path: Path) -> dict[str, Any]:
    """Read a model file's records by name, and validate their digests, types and consistency.

    Raises InputError if the file is missing, corrupt, too large or from a later release.
    """
    if not path.is_file():
        raise InputError(f"there is no model file {path}: make one with `hebbit train`")
    with path.open("rb") as file:
        if file.read(30 + len(_INDEX))[30:] != _INDEX.encode() and not zipfile.is_zipfile(file):
            raise _make_format_error(path)
        try:
            with zipfile.ZipFile(file) as archive:
                return _read_archive(archive, path)
        except InputError:
            raise
        except (*CORRUPT_FILE_ERRORS, LookupError, TypeError, AttributeError, ArithmeticError, AssertionError):
            raise InputError(f"{path} is truncated, corrupt or altered: copy it again, or retrain") from None


def _read_archive(archive: zipfile.ZipFile, path: Path) -> dict[str, Any]:
    if _INDEX not in archive.namelist():
        raise _make_format_error(path)
    _check_sizes(archive, path.stat().st_size, path)
    index = json.loads(archive.read(_INDEX))
    if index.get("format") != "hebbit":
        raise _make_format_error(path)
    if index["version"] > VERSION:
        raise InputError(f"{path} has format version {index['version']}, and this Hebbit reads {VERSION}: upgrade it")
    if index["version"] != VERSION or index["sha256"] != _compute_digest(index["records"]):
        raise ValueError("altered index")

    arrays = {}
    for name in set(archive.namelist()) - {_INDEX}:
        member = archive.read(name)
        if name != _make_member_name(member):
            raise ValueError("altered array")
        arrays[name] = read_array(io.BytesIO(member), len(member), str(path))

    def get_array(name: str) -> Array:
        if name not in arrays:
            raise ValueError("missing array")
        return arrays[name]

    try:
        check_names(list(index["records"].values()))
        records = {
            name: deserialize_record(serialized, get_array, RECORD_TYPES)
            for name, serialized in index["records"].items()
        }
        if not all(has_type(record, _RECORDS.get(name, Record)) for name, record in records.items()):
            raise ValueError("wrong type")
        if {"network", "program"} <= records.keys():
            _check_consistency(records["network"], records["program"], records.get("columns"))
    except UnknownNameError as name:
        raise InputError(
            f"{path} uses something that this Hebbit does not know ({name.args[0]!r}): upgrade it"
        ) from None
    except InputError as error:
        raise InputError(f"{path} holds a model that cannot run ({error}): copy it again, or retrain") from None
    return records


def _check_consistency(network: Network, program: Program, columns: Columns | None) -> None:
    """Raise ValueError if the records are inconsistent. A Program validates its own ops."""
    signature = program.signature
    outputs = {buffer.name: buffer.size for buffer in program.get_buffers("output")}
    written = {name for op in program.ops + program.learning for name in op.outputs}
    tables: list[Array] = []
    serialize_record(program, tables.append)
    is_consistent = (
        all(table.dtype.kind in "biu" for table in tables)
        and min(signature.input_shape, default=0) > 0
        and network.signature.inputs == signature.inputs
        and len(signature.features) in (0, signature.inputs)
        and outputs
        and written.issuperset(outputs)
    )
    if columns:
        used = columns.numeric + (() if columns.label is None else (columns.label,))
        is_consistent = (
            is_consistent and len(set(used)) == len(used) and all(0 <= column < columns.count for column in used)
        )
    if not is_consistent:
        raise ValueError("the records disagree")
    with np.errstate(all="ignore"):
        if len(network.run(np.zeros((1, signature.inputs), signature.input_type))) > 1:
            raise ValueError("a table has an axis too many")


def _check_sizes(archive: zipfile.ZipFile, size: int, path: Path) -> None:
    uncompressed_size = sum(member.file_size for member in archive.infolist())
    if max(size, uncompressed_size) > MAX_FILE_BYTES or archive.getinfo(_INDEX).file_size > MAX_JSON_BYTES:
        raise InputError(
            f"{path} is too large: a model file holds at most {MAX_FILE_BYTES >> 20} MiB, "
            f"of which {MAX_JSON_BYTES >> 20} MiB of JSON"
        )


def _make_format_error(path: Path) -> InputError:
    return InputError(f"{path} is not a Hebbit model: give the file that `hebbit train` wrote, before any data file")


def _make_member_name(member: bytes) -> str:
    return f"{hashlib.sha256(member).hexdigest()}.npy"


def _compute_digest(serialized: object) -> str:
    return hashlib.sha256(json.dumps(serialized, sort_keys=True).encode()).hexdigest()
