"""Input encoders over the whole range of their type: accurate, and equal on every target."""

from dataclasses import replace

import numpy as np
import pytest

from hebbit.codegen.arithmetic import INT32_MAX, INT32_MIN
from hebbit.codegen.emit.c import emit_c
from hebbit.codegen.interpreter import ReferenceInterpreter
from hebbit.codegen.lowering import lower_network
from hebbit.codegen.ops.encode import ScaleOp
from hebbit.codegen.probes import generate_stress_samples
from hebbit.host.boards.connect import connect
from hebbit.host.checks.verify import verify
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.network import INPUT, Network, Signature, connect_layers
from hebbit.trainer.layers import dense as layers
from hebbit.trainer.layers.encoding import MinMaxScaleLayer, ThermometerLayer
from hebbit.trainer.layers.stream import SlidingWindowLayer, WindowStatisticsLayer
from support.programs import INT32_EXTREMES, lower_single_layer, make_random_classifier
from support.targets import assert_exact
from support.tools import require_executable

FLOAT32_MAX = float(np.finfo(np.float32).max)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize(
    ("input_type", "low", "high"),
    [
        ("int32", -1000, 1000),
        ("int32", 0, 2**24),
        ("int32", INT32_MAX, INT32_MIN),
        ("int32", INT32_MAX - 7, INT32_MAX),
        ("int32", -0.5, 3.5),
        ("uint8", -25.5, 280.5),
        ("float32", -FLOAT32_MAX, FLOAT32_MAX),
        ("float32", -1.5 * FLOAT32_MAX, 1e38),
        ("float32", 1e6 + 0.01, 1e6 + 0.3),
    ],
)
def test_scale_is_within_rounding_of_its_float_layer(input_type, low, high, wide):
    layer = MinMaxScaleLayer(low=np.array([low, 5.0]), high=np.array([high, 5.0]))
    limits = np.finfo(input_type) if input_type == "float32" else np.iinfo(input_type)
    column = np.append(np.linspace(low, high, 50), INT32_EXTREMES).clip(limits.min, limits.max).astype(input_type)
    samples = np.column_stack([column, column])
    program = lower_single_layer(layer, input_type, 2, wide=wide)
    outputs = (assert_exact(program, samples) if input_type == "int32" else program.run(samples))["result"]
    expected = layer.apply(samples).astype(float) * (65280 if wide else 255)
    assert np.abs(outputs - expected).max() <= (4.5 if wide else 1)


def test_small_integer_range_lowers_to_one_scale_op():
    program = lower_single_layer(MinMaxScaleLayer(low=np.array([0.0]), high=np.array([4095.0])), "int32", 1)
    assert [type(op) for op in program.ops] == [ScaleOp]


@pytest.mark.parametrize("falling", [0, 2])
def test_thermometer_matches_its_float_layer_at_the_int32_limits(falling):
    levels = np.array([[INT32_MIN + 1, -np.inf, 0, 2**30, INT32_MAX - 1, np.inf]])
    levels[0, :2] = levels[0, :2] if falling else np.sort(levels[0, :2])
    thermometer = ThermometerLayer(levels=levels, inverted_count=np.array([falling]))
    identity = layers.DenseLayer(weights=np.eye(6), bias=np.zeros(6), bits=2, weight_scale=np.ones(()))
    signature = Signature(input_type="int32", input_shape=(1,), labels=tuple(range(6)))
    program = lower_network(
        Network(signature=signature, layers=connect_layers(thermometer, identity, layers.ArgMaxLayer()))
    )
    samples = np.repeat(INT32_EXTREMES, 2)[:, None]
    np.testing.assert_array_equal(assert_exact(program, samples)["scores"], thermometer.apply(samples))


def make_window_program(exponent, origin):
    slide = SlidingWindowLayer(
        inputs=(INPUT,), output="slide", length=1, hop=1, exponent=np.array(exponent), origin=np.array(origin)
    )
    summarise = WindowStatisticsLayer(inputs=("slide",), output="result", channels=len(origin))
    program = lower_network(
        Network(signature=Signature(input_type="int32", input_shape=(len(origin),)), layers=(slide, summarise))
    )
    return slide, replace(program, buffers=(*program.buffers[:-1], replace(program.buffers[-1], area="output")))


def test_window_matches_slide_for_any_shift_and_origin():
    slide, program = make_window_program(
        [0, 0, 0, -1, -9, -19, -31], [-1000, INT32_MIN - 32768, INT32_MAX - 5, 2**30 - 100, -32768, -32768, -1]
    )
    rng = np.random.default_rng(0)
    centers = np.ldexp(slide.origin + rng.choice([-1, 0, 1, 7, 32768, 65535, 65536], (60, 7)) + 0.5, -slide.exponent)
    samples = np.vstack([centers, centers - 1, np.tile(INT32_EXTREMES[:, None], 7)]).clip(INT32_MIN, INT32_MAX)
    samples = samples.astype(np.int32)
    np.testing.assert_array_equal(ReferenceInterpreter(program).trace(samples)["window"], slide.quantize(samples))
    np.testing.assert_array_equal(assert_exact(program, samples)["result"][:, ::11], slide.quantize(samples))


def test_unshifted_window_saturates_at_both_ends_for_any_origin():
    slide, program = make_window_program([0, 0, 0, 0], [-1000, INT32_MIN, INT32_MAX - 5, 0])
    assert "hebbit_window_unshifted_int32(" in emit_c(program, "model")["model.c"]
    near_origin = slide.origin + np.array([-1, 0, 1, 65534, 65535, 65536])[:, None]
    samples = np.vstack([near_origin, np.tile(INT32_EXTREMES[:, None], 4)]).clip(INT32_MIN, INT32_MAX).astype(np.int32)
    np.testing.assert_array_equal(assert_exact(program, samples)["result"][:, ::11], slide.quantize(samples))


def test_positive_exponent_on_integer_samples_is_rejected():
    with pytest.raises(InputError, match=r"shift must hold 1 values in \[0, 31\]"):
        make_window_program([1], [0])


@pytest.mark.parametrize("port", ["native", "virtual", "micropython"])
def test_serial_servers_match_the_reference_on_int32_stress_inputs(port):
    if port == "micropython":
        require_executable("micropython")
    program = make_random_classifier(1, inputs=5, kind="mlp", input_type="int32")
    samples = generate_stress_samples(program)[::3]
    with connect(program, port) as board:
        result = verify(program, samples, board)
    assert (result.sample_count, result.mismatches) == (len(samples), 0)
