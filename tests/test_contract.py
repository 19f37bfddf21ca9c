"""The contract of every model: the CLI equals the API, saving is lossless, and every kind of board is exact."""

import csv
import io

import numpy as np
import pytest

from hebbit import host
from hebbit.host.exporters import TARGETS
from hebbit.host.exporters.targets import EXPORTERS
from hebbit.trainer.registry import MODELS
from support.catalogue import CASES, DATA, format_flags, save_data
from support.cli import run_cli_json, run_cli_ok
from support.tools import require_executable


def test_every_model_has_a_case():
    assert {options["model"] for _, options in CASES.values()} == set(MODELS)


def test_every_exporter_has_a_description():
    assert TARGETS.keys() == EXPORTERS.keys()


@pytest.mark.parametrize("case", CASES)
def test_model_trains_verifies_and_exports(case, tmp_path):
    data, path, options = save_data(case, tmp_path / "data.npz"), tmp_path / "net.hebbit", CASES[case][1]
    run_cli_ok("train", data, "-o", path, *format_flags(options))
    trained, loaded = host.train(*DATA[CASES[case][0]], **options), host.load(path)
    trained.save(tmp_path / "again.hebbit")
    assert (tmp_path / "again.hebbit").read_bytes() == path.read_bytes()

    input_path = data
    if CASES[case][0] == "log" and loaded.program.signature.inputs == 2:  # the plant's output is an input too
        np.savez(input_path := tmp_path / "asked.npz", x=np.column_stack(DATA["log"]))
    predictions = trained.predict(input_path)
    np.testing.assert_array_equal(loaded.predict(input_path), predictions)
    assert len(np.unique(predictions.astype(str), axis=0)) > 1
    assert len(list(csv.reader(io.StringIO(run_cli_ok("predict", path, input_path))))) == 1 + len(predictions)
    scores = run_cli_json("eval", path, data, "--html", tmp_path / "report.html")
    assert scores == host.evaluate(trained, data).as_dict()

    for port in ("native", "virtual", "micropython"):
        if port == "micropython":
            require_executable(port)
        limit = ("--limit", 8) if port == "virtual" else ("--stress",)
        result = run_cli_json("verify", path, data, "--port", port, *limit)
        assert result["mismatches"] == 0 and result["patterns"] > 0
        assert port == "virtual" or result[loaded.task.metric] == pytest.approx(scores[loaded.task.metric])

    for target in TARGETS.keys() - {"uf2"}:  # the virtual port has already run the UF2
        run_cli_ok("export", path, "--target", target, "-o", tmp_path / target)
        assert list((tmp_path / target).rglob("net.*"))
