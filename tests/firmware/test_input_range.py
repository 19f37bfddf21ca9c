"""Saturated inputs: the bounds, and the same count on the host, in C and in MicroPython."""

import subprocess

import numpy as np
import pytest

from hebbit.codegen.emit.c import emit_c
from hebbit.codegen.emit.micropython import emit_portable
from hebbit.codegen.input_range import count_saturated_inputs, get_input_range
from hebbit.codegen.lowering import lower_network
from hebbit.trainer.compose.rejection import add_rejection
from hebbit.trainer.core.inputs import INPUT_TYPES
from hebbit.trainer.core.network import INPUT, Network, Signature, connect_layers
from hebbit.trainer.layers.encoding import MinMaxScaleLayer, PiecewiseLinearLayer
from hebbit.trainer.layers.stream import SlidingWindowLayer
from support.emulators.desktop_micropython import run_micropython
from support.programs import (
    lower_single_layer,
    make_boundary_samples,
    make_random_classifier,
    make_random_network,
    make_random_values,
)
from support.targets import compile_with_runtime

C_MAIN = """
#include <stdio.h>
#include "model.h"

int main(void)
{
    model_input_t input[MODEL_INPUTS];
    FILE *file = fopen("inputs", "rb");
    while (fread(input, sizeof input, 1, file)) printf("%u\\n", model_out_of_range(input));
    return 0;
}
"""
MICROPYTHON_MAIN = """
from array import array
import model
values = list(array(model.TYPECODE, open("inputs", "rb").read()))
for start in range(0, len(values), model.INPUTS):
    print(model.out_of_range(values[start : start + model.INPUTS]))
"""


def assert_counts_on_every_target(program, samples, expected, directory):
    assert count_saturated_inputs(program, samples).tolist() == expected
    program.signature.raw(samples).tofile(directory / "inputs")
    flags = ["-std=c99", "-O1", "-fsanitize=undefined", "-fsanitize-trap=undefined"]
    compile_with_runtime(emit_c(program, "model") | {"main.c": C_MAIN}, flags, directory / "model.exe")
    outputs = [subprocess.check_output([directory / "model.exe"], cwd=directory)]
    for viper in (True, False):
        (directory / "model.py").write_text(emit_portable(program, viper=viper), "utf-8")
        outputs.append(run_micropython(MICROPYTHON_MAIN, directory))
    assert [list(map(int, output.split())) for output in outputs] == [expected] * 3


def get_bounds(program):
    return np.column_stack(get_input_range(program)).tolist()


@pytest.mark.parametrize("input_type", INPUT_TYPES)
@pytest.mark.parametrize("lows", [[3, 3], [3, 50]])
def test_inputs_one_step_beyond_the_bounds_are_counted(tmp_path, input_type, lows):
    offset = 0 if input_type.startswith("u") else -60
    layer = MinMaxScaleLayer(low=np.add(lows, float(offset)), high=np.full(2, 100.0))
    program = lower_single_layer(layer, input_type, 2)
    tolerance = (layer.high - layer.low).max() / 2**16 if input_type == "float32" else 0  # half a fixed-point step
    np.testing.assert_allclose(get_input_range(program), [layer.low, layer.high], rtol=0, atol=tolerance)
    assert_counts_on_every_target(program, make_boundary_samples(program), [2, 0, 0, 0, 0, 2], tmp_path)


@pytest.mark.parametrize("input_type", ["int32", "float32"])
def test_piecewise_bounds_are_the_outer_knots(tmp_path, input_type):
    layer = PiecewiseLinearLayer(knots=np.array([[-2e9, 0, 1.5e9]]), values=np.array([[0, 5, 9]]))
    program = lower_single_layer(layer, input_type, 1)
    assert get_bounds(program) == [[-2e9, 1.5e9]]
    assert_counts_on_every_target(program, make_boundary_samples(program), [1, 0, 0, 0, 0, 1], tmp_path)


def test_scale_after_piecewise_narrows_the_bounds():
    piecewise = PiecewiseLinearLayer(knots=np.array([[0.0, 100]]), values=np.array([[0, 1000]]))
    stack = connect_layers(piecewise, MinMaxScaleLayer(low=np.array([200.0]), high=np.array([705.0])))
    network = Network(signature=Signature(input_type="int32", input_shape=(1,)), layers=stack)
    assert get_bounds(lower_network(network)) == [[20, 70]]


def test_window_bounds_are_the_samples_that_fit_16_bits():
    slide = SlidingWindowLayer(
        inputs=(INPUT,), output="slide", length=2, hop=1, exponent=np.array([0, -4]), origin=np.array([-5, 1])
    )
    network = Network(signature=Signature(input_type="int32", input_shape=(2,)), layers=(slide,))
    assert get_bounds(lower_network(network)) == [[-5, 65530], [8, 65536 * 16 + 7]]


@pytest.mark.parametrize(("input_type", "limits"), [("int32", [-(2**31), 2**31 - 1]), ("float32", [-np.inf, np.inf])])
def test_thermometer_with_or_without_rejection_never_saturates(input_type, limits):
    network = make_random_network(0, inputs=3, input_type=input_type)
    rejecting = add_rejection(network, make_random_values(np.random.default_rng(0), input_type, (200, 3)), 0.1)
    assert get_bounds(lower_network(network)) == get_bounds(lower_network(rejecting)) == [limits] * 3


def test_no_samples_give_no_counts():
    assert count_saturated_inputs(make_random_classifier(0, kind="mlp"), np.zeros((0, 20), np.uint8)).shape == (0,)
