import copy
import json
import zipfile

import numpy as np
import pytest

from hebbit import host
from hebbit.host.storage import model_file

X = np.random.default_rng(0).normal(size=(40, 3))
Y = np.where(X[:, 0] > 0, "up", "down")


def train_small_model(seed=0):
    return host.train(X, Y, hidden=(8,), epochs=2, seed=seed)


@pytest.fixture
def path(tmp_path):
    train_small_model().save(tmp_path / "m.hebbit")
    return tmp_path / "m.hebbit"


def rewrite_archive(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    index = json.loads(members.pop("model.json"))
    change(index, members)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in {"model.json": json.dumps(index), **members}.items():
            archive.writestr(name, member)


@pytest.mark.parametrize("kind", ["threshold", "mlp", "hopfield"])
def test_saved_model_round_trips(tmp_path, kind):
    x = X > 0 if kind == "hopfield" else X
    model = host.train(x, model=kind) if kind == "hopfield" else host.train(x, Y, model=kind, epochs=2)
    model.save(tmp_path / "a")
    loaded = host.load(tmp_path / "a")
    loaded.save(tmp_path / "b")
    assert loaded.program.hash == model.program.hash
    assert np.array_equal(loaded.run(x), model.run(x))
    assert np.array_equal(loaded.network.run(x), model.network.run(x))
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_file_bytes_depend_only_on_seed(path, tmp_path):
    train_small_model().save(tmp_path / "same")
    train_small_model(seed=1).save(tmp_path / "other")
    assert path.read_bytes() == (tmp_path / "same").read_bytes() != (tmp_path / "other").read_bytes()
    assert {member.date_time[0] for member in zipfile.ZipFile(path).infolist()} == {1980}


def test_file_truncated_at_any_length_is_rejected(path):
    original = path.read_bytes()
    for length in range(0, len(original), 97):
        path.write_bytes(original[:length])
        with pytest.raises(host.InputError, match="truncated" if length else "not a Hebbit model"):
            host.load(path)


def test_flipped_bit_is_rejected_or_harmless(path, tmp_path):
    original, rejected_count = path.read_bytes(), 0
    for position in range(0, len(original), 13):
        corrupt = bytearray(original)
        corrupt[position] ^= 1 << position % 8
        path.write_bytes(corrupt)
        try:
            host.load(path).save(tmp_path / "again")
        except host.InputError:
            rejected_count += 1
        else:  # the bit was in unused metadata, such as a date
            assert (tmp_path / "again").read_bytes() == original
    assert rejected_count > len(original) / 13 / 2


def edit_labels(index, members):
    index["records"]["program"]["signature"]["labels"].reverse()


def edit_array(index, members):
    name = next(iter(members))
    members[name] = members[name][:-1] + bytes([members[name][-1] ^ 1])


def make_record_edit(*keys, value):
    """Return an edit of the records that also updates their digest. A `value` of `...` removes the key."""

    def change(index, members):
        parent = index["records"]
        for key in keys[:-1]:
            parent = parent[key]
        if value is ...:
            del parent[keys[-1]]
        else:
            parent[keys[-1]] = copy.deepcopy(value)
        index["sha256"] = model_file._compute_digest(index["records"])

    return change


def add_unknown_op(index, members):
    index["records"]["program"]["ops"][0]["kind"] = "op.later"
    index["sha256"] = model_file._compute_digest(index["records"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (edit_labels, "altered"),
        (edit_array, "altered"),
        (lambda index, members: members.popitem(), "altered"),
        (lambda index, members: index.update(version=2), "format version 2, and this Hebbit reads 1"),
        (add_unknown_op, r"does not know \('op.later'\): upgrade"),
        (make_record_edit("program", "signature", "colour", value=1), r"does not know \('colour'\): upgrade"),
        (make_record_edit("program", "signature", "input_type", value="int64"), r"does not know \('int64'\): upgrade"),
        (make_record_edit("program", "signature", "labels", value=["up"]), "altered"),
        (make_record_edit("program", "signature", "labels", value=[None, 1.5]), "altered"),
        (make_record_edit("network", "layers", 0, "reads", value=["nothing"]), "altered"),
        (lambda index, members: index.update(padding=" " * model_file.MAX_JSON_BYTES), "too large"),
    ],
)
def test_repacked_file_is_rejected_if_it_changed(path, change, message):
    rewrite_archive(path, lambda index, members: None)
    host.load(path)
    rewrite_archive(path, change)
    with pytest.raises(host.InputError, match=message):
        host.load(path)


def iter_key_paths(serialized):
    for key, child in (
        serialized.items()
        if isinstance(serialized, dict)
        else enumerate(serialized if isinstance(serialized, list) else ())
    ):
        yield (key,)
        yield from ((key, *keys) for keys in iter_key_paths(child))


def test_edit_with_valid_digest_is_rejected_or_evaluates(path):
    original, rng, rejected_count = path.read_bytes(), np.random.default_rng(0), 0
    with zipfile.ZipFile(path) as archive:
        key_paths = list(iter_key_paths(json.loads(archive.read("model.json"))["records"]))
        arrays = [{"array": name} for name in archive.namelist()[1:3]]
    values = [..., None, "x", -1, 10**12, 1.5, True, [], [99], {}, *arrays]
    for keys in key_paths:
        for choice in rng.choice(len(values), 3, replace=False):
            path.write_bytes(original)
            rewrite_archive(path, make_record_edit(*keys, value=values[choice]))
            try:
                model = host.load(path)
            except host.InputError:
                rejected_count += 1
            else:
                host.evaluate(model, X, Y)
    assert rejected_count > 2 * len(key_paths)
