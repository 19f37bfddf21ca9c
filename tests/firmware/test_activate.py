"""Rounding, thresholds and ties, in worked examples."""

import numpy as np
import pytest

from hebbit.codegen.arithmetic import INT32_MAX
from support.programs import make_single_layer_program
from support.targets import assert_exact


def compute_outputs(sums, then, shift=0):
    """Run with zero weights, so that the accumulators equal the bias."""
    program = make_single_layer_program(np.zeros((1, len(sums))), sums, 8, final_op=then, shift=shift)
    return assert_exact(program, [[1]])[0]


@pytest.mark.parametrize("shift", range(1, 31))
def test_relu_shift_rounds_halves_up(shift):
    half = 1 << shift - 1
    sums = [-half - 1, -half, -half + 1, half - 1, half, half + 1, 3 * half - 1, 3 * half, -INT32_MAX]
    assert compute_outputs(sums, "relu", shift)["result"].tolist() == [0, 0, 0, 0, 1, 1, 1, 2, 0]


@pytest.mark.parametrize(
    ("shift", "sums", "expected"),
    [
        (0, [-1, 0, 1, 254, 255, 256, INT32_MAX], [0, 0, 1, 254, 255, 255, 255]),
        (4, [4071, 4072, 4087, 4088, INT32_MAX], [254, 255, 255, 255, 255]),
        (24, [INT32_MAX, 2**31 - 2**23 - 1], [128, 127]),
    ],
)
def test_relu_saturates_at_uint8_limits(shift, sums, expected):
    assert compute_outputs(sums, "relu", shift)["result"].tolist() == expected


@pytest.mark.parametrize("units", [1, 3, 4, 5, 11])
def test_step_sets_bit_when_accumulator_equals_threshold(units):
    sums, fired = [0, -1, 1, INT32_MAX, -INT32_MAX] * 3, [1, 0, 1, 1, 0] * 3
    assert compute_outputs(sums[:units], "step")["scores"].tolist() == fired[:units]


@pytest.mark.parametrize(("sums", "winner"), [([3, 7, 7, 2], 1), ([-INT32_MAX] * 3, 0), ([-5, -9, -4], 2), ([6], 0)])
def test_argmax_tie_selects_lowest_index(sums, winner):
    assert compute_outputs(sums, "argmax")["winner"] == winner
