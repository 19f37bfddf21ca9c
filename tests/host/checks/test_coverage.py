from contextlib import closing
from xml.etree import ElementTree

import numpy as np
import pytest

from hebbit import host
from hebbit.host.checks.coverage import measure_coverage
from hebbit.host.pytest_plugin.fixture import BoardFixture
from support.cli import run_cli_json, run_cli_ok

SORTED_LABELS = np.repeat([0, 1, 2], 100)


@pytest.mark.parametrize(
    ("sample_count", "class_count", "cause"), [(0, 0, "missed"), (100, 1, "missed"), (210, 3, "distributed")]
)
def test_prefix_of_sorted_classes_is_biased(sample_count, class_count, cause):
    coverage = measure_coverage(SORTED_LABELS, sample_count, is_classifier=True)
    assert (coverage.class_count, coverage.total_class_count) == (class_count, 3)
    assert cause in coverage.bias


def test_short_run_is_biased_unless_complete():
    targets = np.tile([0, 1], 10)
    assert "fewer than 30" in measure_coverage(targets, 10, is_classifier=True).bias
    assert measure_coverage(targets, 20, is_classifier=True).bias is None


def test_regression_targets_are_biased_when_sorted_and_rarely_when_shuffled():
    tables = np.random.default_rng(0).normal(size=(200, 500, 2))
    assert all(measure_coverage(np.sort(table, axis=0), 60, is_classifier=False).bias for table in tables)
    assert sum(bool(measure_coverage(table, 60, is_classifier=False).bias) for table in tables) <= 4


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    directory = tmp_path_factory.mktemp("coverage")
    rows = np.c_[50 * SORTED_LABELS + np.arange(300) % 5, SORTED_LABELS]
    for name, table in (("sorted", rows), ("shuffled", np.random.default_rng(0).permutation(rows))):
        np.savetxt(directory / f"{name}.csv", table, "%d", ",", header="x,label", comments="")
    host.train(directory / "shuffled.csv", model="threshold").save(directory / "model.hebbit")
    return directory / "model.hebbit", directory / "sorted.csv", directory / "shuffled.csv"


def test_verify_with_limit_on_sorted_data_reports_coverage_and_no_accuracy(paths, tmp_path):
    command = ("verify", *paths[:2], "--port", "native", "--limit", 50)
    text = run_cli_ok(*command, "--junit", tmp_path / "out.xml", "--html", tmp_path / "out.html")
    for output in (text, (tmp_path / "out.xml").read_text("utf-8"), (tmp_path / "out.html").read_text("utf-8")):
        assert "the first 50 of 300 samples, 1 of 3 classes" in output and "100.00%" not in output
    assert ElementTree.parse(tmp_path / "out.xml").find(".//property[@name='accuracy']") is None
    expected = {"accuracy": None, "covered_samples": 50, "total_samples": 300, "covered_classes": 1, "total_classes": 3}
    assert run_cli_json(*command).items() >= expected.items()


def test_verify_with_limit_on_shuffled_data_reports_accuracy_with_scope(paths):
    text = run_cli_ok("verify", paths[0], paths[2], "--port", "native", "--limit", 50)
    assert "3 of 3 classes" in text and "100.00% on the covered samples" in text


def test_assert_accuracy_with_limit_fails_on_sorted_data_only(paths):
    with closing(BoardFixture("native")) as board:
        board.assert_accuracy(paths[0], paths[2], at_least=0.9, limit=50)
        with pytest.raises(AssertionError, match="50 of 300 samples, 1 of 3 classes"):
            board.assert_accuracy(paths[0], paths[1], at_least=0.9, limit=50)
