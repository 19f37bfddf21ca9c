"""The piecewise-linear input encoding: close to its float layer, and equal on every target."""

from dataclasses import replace

import numpy as np
import pytest

from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.inputs import INPUT_TYPES
from hebbit.trainer.layers.encoding import PiecewiseLinearLayer
from support.emulators.cpu import StrictArm, read_segments
from support.programs import lower_single_layer, make_piecewise_case
from support.targets import assert_exact, build_bare_metal_elf


def lower_knots(input_type, knots, values):
    layer = PiecewiseLinearLayer(knots=np.array([knots], float), values=np.array([values]))
    return lower_single_layer(layer, input_type, 1)


def test_adjacent_and_extreme_int32_knots_give_their_values():
    knots, values = [-(2**31), 0, 10, 100000003, 100000004, 2**31 - 1], [0, 100, 200, 300, 60000, 65535]
    outputs = assert_exact(lower_knots("int32", knots, values), np.array([*knots, 5])[:, None])["result"]
    assert outputs.ravel().tolist() == [*values, 150]


@pytest.mark.parametrize("input_type", INPUT_TYPES)
def test_random_knots_are_exact_on_every_target(input_type):
    layer, samples = make_piecewise_case(0, input_type)
    assert_exact(lower_single_layer(layer, input_type, samples.shape[1]), samples)


@pytest.mark.parametrize("input_type", INPUT_TYPES)
def test_random_knots_give_monotonic_outputs_within_two_of_the_float_layer(input_type):
    for seed in range(20):
        layer, samples = make_piecewise_case(seed, input_type)
        outputs = lower_single_layer(layer, input_type, samples.shape[1]).run(samples)["result"].astype(int)
        assert np.abs(outputs - layer.apply(samples)).max() <= 2
        assert (np.diff(outputs, axis=0) >= 0).all()


@pytest.mark.parametrize("input_type", ["int32", "float32"])
def test_knots_between_adjacent_inputs_give_a_step(input_type):
    program = lower_knots(input_type, [2**23 + 0.25, 2**23 + 0.75], [7, 9])
    assert assert_exact(program, [[2**23], [2**23 + 1]])["result"].tolist() == [[7], [9]]


@pytest.mark.parametrize("input_type", ["int32", "float32"])
def test_invert_recovers_inputs_to_one_output_step(input_type):
    program = lower_knots(input_type, [-1e6, 0, 1e9], [0, 1000, 2000])
    samples = np.array([[-1e6], [-5e5], [0], [2.5e8], [1e9]])
    np.testing.assert_allclose(program.ops[0].invert(program.run(samples)["result"]), samples, rtol=0.002, atol=1000)


@pytest.mark.parametrize(("value", "status", "expected"), [(np.nan, 1, None), (np.inf, 0, 9), (-np.inf, 0, 7)])
def test_nan_is_an_error_and_infinity_saturates(value, status, expected):
    elf, arm = build_bare_metal_elf(lower_knots("float32", [-1e39, 1e39], [7, 9])), StrictArm()
    arm.load(read_segments(elf))
    source, target = arm.allocate(4), arm.allocate(4)
    arm.cpu.mem_write(source, np.float32(value).tobytes())
    assert arm.call(elf["e_entry"], source, target, 0, 0) == status
    assert expected in (None, int.from_bytes(arm.cpu.mem_read(target, 2), "little"))


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [("multiplier", 2**31, "overflow"), ("origin", 1, "overflow"), ("last_key", 9, "high_key"), ("shift", 17, "shift")],
)
def test_invalid_segment_is_rejected(field, value, message):
    program = lower_knots("int32", [0, 10], [0, 65535])
    with pytest.raises(InputError, match=message):
        replace(program, ops=(replace(program.ops[0], **{field: np.array([value])}),))
