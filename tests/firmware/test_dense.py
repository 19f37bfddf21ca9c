"""The dense kernels: portable C under UBSan and assembly on a strict Cortex-M0, against the reference."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hebbit.codegen.arithmetic import INT32_MAX
from hebbit.codegen.ir import MAX_BUFFER_SIZE
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.quantization import WEIGHT_QMAX
from support.programs import make_random_samples, make_random_weights, make_single_layer_program
from support.targets import assert_exact

pytestmark = [pytest.mark.parametrize("bits", WEIGHT_QMAX), pytest.mark.parametrize("bit_inputs", [False, True])]


@settings(max_examples=6, deadline=None, derandomize=True, database=None)
@given(inputs=st.integers(1, 700), units=st.integers(1, 70), seed=st.integers(0, 2**16))
def test_random_shapes_are_exact(bits, bit_inputs, inputs, units, seed):
    rng = np.random.default_rng(seed)
    bias = rng.integers(-(2**30), 2**30, units)
    program = make_single_layer_program(
        make_random_weights(rng, inputs, units, bits), bias, bits, bit_inputs=bit_inputs
    )
    assert_exact(program, make_random_samples(program, 30, seed))


@pytest.mark.parametrize(("inputs", "units"), [(1, 33), (7, 32), (8, 31), (9, 9), (31, 8), (32, 7), (33, 1)])
def test_one_hot_inputs_return_weight_rows(bits, bit_inputs, inputs, units):
    weights = make_random_weights(np.random.default_rng(inputs), inputs, units, bits)
    program = make_single_layer_program(weights, np.zeros(units), bits, bit_inputs=bit_inputs)
    np.testing.assert_array_equal(assert_exact(program, np.eye(inputs))["scores"], weights)


def test_lanes_do_not_carry_for_any_nonzero_input_count(bits, bit_inputs):
    """Every field is at its maximum, or adjacent to one that is, for every list length up to two chunks."""
    signs = np.array([[1 if unit >> lane & 1 else -1 for lane in range(4)] for unit in range(16)]).ravel()
    weights = np.tile(np.concatenate([np.ones(32), signs]) * WEIGHT_QMAX[bits], (520, 1))
    program = make_single_layer_program(weights, np.zeros(96), bits, bit_inputs=bit_inputs)
    scores = assert_exact(program, np.tri(521, 520, -1) * 255)["scores"]
    np.testing.assert_array_equal(scores, np.outer(np.arange(521), weights[0]) * (1 if bit_inputs else 255))


def test_max_size_layer_is_exact_at_int32_limit_and_rejected_beyond(bits, bit_inputs):
    step = WEIGHT_QMAX[bits] * (1 if bit_inputs else 255)

    def make_layer(inputs, bias):
        weights = np.tile([WEIGHT_QMAX[bits], -WEIGHT_QMAX[bits]], (inputs, 1))
        return make_single_layer_program(weights, [bias, -bias], bits, bit_inputs=bit_inputs)

    program = make_layer(MAX_BUFFER_SIZE, INT32_MAX - MAX_BUFFER_SIZE * step)
    assert assert_exact(program, np.full((2, MAX_BUFFER_SIZE), 255))["scores"].tolist() == [[INT32_MAX, -INT32_MAX]] * 2
    with pytest.raises(InputError, match="too large"):
        make_layer(MAX_BUFFER_SIZE + 1, 0)
    make_layer(100, INT32_MAX - 100 * step)
    with pytest.raises(InputError, match="overflow 32 bits"):
        make_layer(101, INT32_MAX - 100 * step)
