"""Tests of the pytest plugin, in a pytest subprocess, and of its fixture."""

import inspect
import os
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from hebbit import host
from hebbit.codegen.lowering import lower_network
from hebbit.host import pytest_plugin
from hebbit.host.boards.board import Board
from hebbit.host.build.image import build_native
from hebbit.host.build.sources import emit_server_sources
from hebbit.host.errors import BoardError
from hebbit.host.model import Model
from hebbit.host.pytest_plugin.fixture import BoardFixture
from hebbit.trainer.core.errors import InputError
from support.fakes.remote_board import serve_remote_board
from support.programs import make_random_network, make_random_samples

MODEL, OTHER = (Model(network, lower_network(network)) for network in map(make_random_network, (0, 1)))
X = make_random_samples(MODEL.program, 20)
Y = MODEL.predict(X)

BOARD_TEST_SOURCE = """
import os, pathlib, numpy, pytest

@pytest.mark.parametrize("index", range(4))
def test_board(hebbit_board, index):
    x = numpy.zeros((3, 20))
    assert hebbit_board.assert_equal("m.hebbit", x, [0, 1, 2]).board.sample_count == 3
    pathlib.Path(os.environ.get("PYTEST_XDIST_WORKER", "main") + ".port").write_text(hebbit_board.port)
"""


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    return [str(build_native(emit_server_sources(MODEL.program), tmp_path_factory.mktemp("board")))]


@pytest.fixture
def run_pytest(tmp_path):
    def run_pytest(source, *options):
        MODEL.save(tmp_path / "m.hebbit")
        (tmp_path / "test_mine.py").write_text(source)
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        plugins = ["-p", "hebbit.host.pytest_plugin", "-p", "xdist.plugin"]
        process = subprocess.run(
            [sys.executable, "-m", "pytest", "-q", "-rs", *plugins, *options],
            cwd=tmp_path,
            env=environment | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
            capture_output=True,
            text=True,
            timeout=120,
        )
        return process.stdout + process.stderr

    return run_pytest


def test_missing_port_option_skips_tests_without_heavy_imports(run_pytest):
    source = """
import sys
def test_board(hebbit_board): assert False
def test_other(): assert not {"numpy", "serial", "jinja2"} & set(sys.modules)
"""
    output = run_pytest(source)
    assert "1 passed, 1 skipped" in output and "give --hebbit-port" in output


@pytest.mark.parametrize("workers", ["0", "2"])
def test_simulated_port_supports_multiple_workers(run_pytest, workers):
    assert "4 passed" in run_pytest(BOARD_TEST_SOURCE, "--hebbit-port", "native", "-n", workers)


def test_each_worker_gets_its_own_remote_board(run_pytest, command, tmp_path):
    with serve_remote_board(command, "socket") as one, serve_remote_board(command, "rfc2217") as two:
        assert "4 passed" in run_pytest(
            BOARD_TEST_SOURCE, "--hebbit-port", one.url, "--hebbit-port", two.url, "-n", "auto"
        )
    assert {path.read_text() for path in tmp_path.glob("gw*.port")} == {one.url, two.url}
    assert (one.connections, two.connections) == (1, 1)


def test_crashed_worker_releases_board_to_replacement(run_pytest, command):
    source = "import os\ndef test_crash(): os._exit(1)\n" + BOARD_TEST_SOURCE
    with serve_remote_board(command) as remote:
        assert "1 failed, 4 passed" in run_pytest(source, "--hebbit-port", remote.url, "-n", "1")


@pytest.mark.parametrize(
    ("ports", "workers", "message"), [("a", "2", "-n 1"), ("ab", "0", "-n 2"), ("aa", "2", "given twice")]
)
def test_port_count_mismatch_or_duplicate_is_usage_error(run_pytest, ports, workers, message):
    output = run_pytest(BOARD_TEST_SOURCE, *[f"--hebbit-port={port}" for port in ports], "-n", workers)
    assert "ERROR: --hebbit-port" in output and message in output and "INTERNALERROR" not in output


def test_accuracy_and_cycle_assertions_enforce_bounds():
    noisy_labels = Y.copy()
    noisy_labels[:2] = (noisy_labels[:2] + 1) % 5
    with closing(BoardFixture("virtual")) as fixture:
        assert (fixture.predict(MODEL, X) == Y).all()
        cycles_max = fixture.assert_accuracy(MODEL, X, noisy_labels, at_least=0.9).board.cycles_max
        with pytest.raises(AssertionError, match=r"is 0\.9, below 0\.91"):
            fixture.assert_accuracy(MODEL, X, noisy_labels, at_least=0.91)
        with pytest.raises(InputError, match="0 to 1"):
            fixture.assert_accuracy(MODEL, X, Y, at_least=95)
        fixture.assert_cycles(MODEL, X, Y, at_most=cycles_max)
        with pytest.raises(AssertionError, match=f"takes {cycles_max:,} cycles"):
            fixture.assert_cycles(MODEL, X, Y, at_most=cycles_max - 1)


def test_assert_cycles_without_cycle_counter_raises():
    with closing(BoardFixture("native")) as fixture:
        fixture.assert_equal(OTHER, X, Y, stress=True)
        with pytest.raises(InputError, match="cannot count cycles"):
            fixture.assert_cycles(MODEL, X, Y, at_most=10**9)


def test_a_mismatch_fails_every_assertion(monkeypatch):
    run = Board.run
    monkeypatch.setattr(Board, "run", lambda *a: (x._replace(output=x.output[:-1] + b"\x55") for x in run(*a)))
    with closing(BoardFixture("native")) as fixture:
        for check, bound in [("equal", {}), ("accuracy", {"at_least": 0}), ("cycles", {"at_most": 10**9})]:
            with pytest.raises(AssertionError, match="in 20 of 20 samples, first at sample 1, op"):
                getattr(fixture, f"assert_{check}")(MODEL, X, Y, **bound)


def test_a_board_with_another_model_fails_only_that_test(command):
    with serve_remote_board(command) as remote, closing(BoardFixture(remote.url)) as fixture:
        with pytest.raises(BoardError, match="another model"):
            fixture.assert_equal(OTHER, X, Y)
        fixture.assert_equal(MODEL, X, Y)


def test_fixture_annotations_evaluate_on_older_pytest():
    """Before 8.4, pytest evaluates a fixture's annotations, in every run."""
    assert list(inspect.signature(pytest_plugin.hebbit_board).parameters) == ["pytestconfig"]


def test_stream_predictions_and_cycle_budget_are_per_window():
    samples, labels = np.repeat([0, 100], 32)[:, None] + np.arange(64)[:, None] % 3, np.repeat(["a", "b"], 32)
    model = host.train(samples, labels, model="mlp", window=8, hop=4, vote=3)
    windows = samples.reshape(8, 8, 1)[::-1]
    with closing(BoardFixture("virtual")) as fixture:
        for data in (samples, windows):
            assert fixture.predict(model, data).tolist() == model.predict(data).tolist()
        cycles_max = fixture.verify(model, samples, labels).cycles_max
        fixture.assert_cycles(model, samples, labels, at_most=cycles_max)
        with pytest.raises(AssertionError, match=f"hop of 4 samples, takes {cycles_max:,} cycles"):
            fixture.assert_cycles(model, samples, labels, at_most=cycles_max - 1)


@pytest.mark.parametrize("rule", ["one-step", "free"])
def test_time_series_predictions_equal_the_host_and_accuracy_is_rejected(rule, tmp_path):
    inputs, data_path = np.random.default_rng(0).normal(size=80), tmp_path / "series.csv"
    table = np.c_[inputs, np.convolve(inputs, [0, 0.5, 0.3])[:80]]
    np.savetxt(data_path, table, "%.4f", ",", header="u,y", comments="")
    model = host.train(data_path, label="y", model="narx", rule=rule, epochs=2)
    with closing(BoardFixture("native")) as fixture:
        np.testing.assert_array_equal(fixture.predict(model, data_path), model.predict(data_path))
        with pytest.raises(InputError, match="RMSE, not accuracy"):
            fixture.assert_accuracy(model, data_path, at_least=0)
