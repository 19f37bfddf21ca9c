"""Acceptance tests for the pump monitor, which run on the board."""

from pathlib import Path

import pytest

DIRECTORY = Path(__file__).parent
MODEL, DATA = DIRECTORY / "pump.hebbit", DIRECTORY / "test.csv"
CYCLES_PER_MILLISECOND = 125_000


def test_board_equals_reference_on_extreme_inputs(hebbit_board):
    hebbit_board.assert_equal(MODEL, DATA, stress=True)


def test_accuracy_is_at_least_95_percent(hebbit_board):
    hebbit_board.assert_accuracy(MODEL, DATA, at_least=0.95)


def test_inference_latency_is_within_one_millisecond(hebbit_board):
    hebbit_board.assert_cycles(MODEL, DATA, at_most=CYCLES_PER_MILLISECOND)


@pytest.mark.parametrize(("readings", "label"), [([450, 0, 250], "dry"), ([1500, 4000, 150], "blocked")])
def test_severe_fault_is_detected(hebbit_board, readings, label):
    assert list(hebbit_board.predict(MODEL, [readings])) == [label]
