"""Model files saved by earlier releases open whole, and give the answers that they gave then."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from hebbit import host
from hebbit.host.storage.model_file import VERSION
from hebbit.host.storage.record_types import RECORD_TYPES

SAVED = sorted(Path(__file__).parent.glob("*/*.hebbit"))


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_saved_model_is_unchanged(path, tmp_path):
    model = host.load(path)
    with np.load(path.with_suffix(".npz")) as then:
        assert model.program.hash == then["hash"]
        assert (model.program.run(then["patterns"]) == then["outputs"]).all()
        np.testing.assert_allclose(model.network.run(then["patterns"]), then["floats"], rtol=1e-3, atol=1e-4)
    if path.parent.name == str(VERSION):
        model.save(tmp_path / "again.hebbit")
        assert index_of(tmp_path / "again.hebbit") == index_of(path)


def index_of(path):
    with zipfile.ZipFile(path) as archive:
        return archive.read("model.json")


def test_every_kind_of_record_is_in_a_saved_model():
    seen = set()
    for path in SAVED:
        json.loads(index_of(path), object_hook=lambda record: seen.add(record.get("kind")))
    kinds = RECORD_TYPES.keys()
    assert kinds - seen == set(), "add a case to support/catalogue.py, and run formats/freeze.py"
