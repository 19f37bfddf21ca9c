"""The 16-bit ops and the regression output: in worked examples, at their limits, and equal on every target."""

import numpy as np
import pytest

from hebbit.codegen.arithmetic import INT32_MAX
from hebbit.codegen.ir import Buffer
from hebbit.codegen.ops.activate import Relu16Op
from hebbit.codegen.ops.dense import Dense16Op
from hebbit.codegen.ops.encode import Scale16Op
from hebbit.codegen.ops.estimate import RegressionOutputOp
from hebbit.codegen.ops.lookup import Lookup16Op
from hebbit.codegen.program import Program
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.network import Signature
from support.targets import assert_exact


def make_program(input_type, inputs, *steps):
    """Chain ops, each given as its class, output type, output size and fields. Every result is an output."""
    buffers, ops = [], []
    for number, (op, kind, size, fields) in enumerate(steps):
        ops.append(op(inputs=(buffers[-1].name if buffers else "input",), outputs=(f"result{number}",), **fields))
        buffers.append(Buffer(name=f"result{number}", type=kind, size=size, area="output"))
    signature = Signature(input_type=input_type, input_shape=(inputs,))
    return Program(signature=signature, buffers=tuple(buffers), ops=tuple(ops))


def make_dense16_program(weights, bias, shift):
    return Dense16Op, "int32", len(bias), {"weights": np.array(weights), "bias": np.array(bias), "shift": shift}


def make_scale16_program(low, high, multiplier):
    fields = {"low": np.array(low), "high": np.array(high), "multiplier": np.array(multiplier)}
    return Scale16Op, "uint16", len(low), fields


def test_int16_worked_examples_give_expected_outputs():
    program = make_program(
        "int16",
        2,
        make_scale16_program([0, -255], [255, 0], [2**23, -(2**23)]),
        make_dense16_program([[1000, -3], [-1, 2]], [5, 0], shift=9),
        (Relu16Op, "uint16", 2, {"shift": 1}),
        (RegressionOutputOp, "int32", 2, {"scales": (0.5, 1.0), "offsets": (0.0, 0.0)}),
    )
    outputs = assert_exact(program, [[3, -1], [300, -300]])
    assert outputs["result0"].tolist() == [[768, 256], [65280, 65280]]
    assert outputs["result1"].tolist() == [[2004, -4], [127877, -128]]  # 1.5 and 0.5 round up, to 2 and 1
    assert outputs["result3"].tolist() == [[1002, 0], [63939, 0]]


@pytest.mark.parametrize(("inputs", "units"), [(1, 1), (9, 4), (5, 11)])
def test_random_layers_are_exact_on_every_target(inputs, units):
    rng = np.random.default_rng(inputs)
    table = rng.integers(0, 65281, 40)
    program = make_program(
        "uint8",
        inputs,
        make_dense16_program(
            rng.integers(-32767, 32768, (inputs, units)), rng.integers(-(10**6), 10**6, units), shift=0
        ),
        (Relu16Op, "uint16", units, {"shift": 6}),
        make_dense16_program(rng.integers(-32767, 32768, (units, 6)), rng.integers(-(10**6), 10**6, 6), shift=4),
        (Lookup16Op, "uint16", 6, {"low": -(2**26), "shift": 22, "table": table}),
    )
    assert_exact(program, rng.integers(0, 256, (40, inputs)) * (rng.random((40, inputs)) < 0.7))


def test_max_accumulators_are_exact_and_overflow_is_rejected():
    def make_layer_with_bound(excess):
        bias = INT32_MAX - 65280 * 32767 - 255 * 32767 + excess
        layer = make_dense16_program([[32767, -32767]], [bias, -bias], shift=0)
        return make_program(
            "uint8", 1, make_scale16_program([0], [255], [2**23]), layer, (Relu16Op, "uint16", 2, {"shift": 30})
        )

    assert assert_exact(make_layer_with_bound(0), [[255], [0]])["result2"].tolist() == [[2, 0], [0, 0]]
    with pytest.raises(InputError, match="overflow 32 bits"):
        make_layer_with_bound(1)
