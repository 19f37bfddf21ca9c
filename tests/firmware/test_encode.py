"""Raw units to integers, and pooling."""

from dataclasses import replace

import numpy as np
import pytest

from hebbit.codegen.ops.encode import FIXED_LIMIT, FloatToFixedOp, ScaleOp, ThermometerOp
from hebbit.codegen.ops.pool import MAX_POOL_SIZE, PoolOp
from hebbit.trainer.core.inputs import INPUT_TYPES
from support.emulators.cpu import StrictArm, read_segments
from support.programs import (
    make_random_classifier,
    make_random_samples,
    make_single_layer_program,
    make_single_op_program,
)
from support.targets import assert_exact, build_bare_metal_elf

OPERANDS = {"inputs": ("input",), "outputs": ("result",)}


def make_float_to_fixed_program(exponents):
    return make_single_op_program(
        FloatToFixedOp(**OPERANDS, exponents=np.array(exponents)), "float32", len(exponents), "int32", len(exponents)
    )


def test_float_to_fixed_worked_example_gives_expected_values():
    cases = [
        (1.5, 0, 2),
        (-1.5, 0, -1),
        (-1.75, 0, -2),
        (0.49999997, 0, 0),
        (-0.0, 40, 0),
        (1000.25, 2, 4001),
        (2.0**-149, 151, 4),
        (-(2.0**-126), 130, -16),
        (2.0**30 - 64, 0, 2**30 - 64),
        (2.0**30, 0, FIXED_LIMIT),
        (-3e38, 255, -FIXED_LIMIT),
        (3e38, -255, 0),
    ]
    values, exponents, expected = zip(*cases, strict=True)
    assert assert_exact(make_float_to_fixed_program(exponents), [values])["result"].tolist() == [list(expected)]


def test_any_finite_float_is_exact():
    rng = np.random.default_rng(0)
    floats = rng.integers(0, 2**32, (400, 64), np.uint32).view(np.float32)
    assert_exact(make_float_to_fixed_program(rng.integers(-130, 180, 64)), np.where(np.isfinite(floats), floats, 0))


@pytest.mark.parametrize(
    ("word", "status", "fixed"),
    [(0x7FC00000, 1, None), (0xFF800001, 1, None), (0x7F800000, 0, FIXED_LIMIT), (0xFF800000, 0, -FIXED_LIMIT)],
)
def test_float_to_fixed_rejects_nan_and_saturates_infinity(word, status, fixed):
    elf, arm = build_bare_metal_elf(make_float_to_fixed_program([-200])), StrictArm()
    arm.load(read_segments(elf))
    source, target = arm.allocate(4), arm.allocate(4)
    arm.cpu.mem_write(source, word.to_bytes(4, "little"))
    assert arm.call(elf["e_entry"], source, target, 0, 0) == status
    assert fixed in (None, int.from_bytes(arm.cpu.mem_read(target, 4), "little", signed=True))


def test_values_beyond_the_trained_range_saturate():
    op = ScaleOp(**OPERANDS, low=np.array([-100, 7]), high=np.array([410, 7]), multiplier=np.array([2**22, 0]))
    samples = [[-32768, -5], [-100, 7], [-99, 8], [-98, 9], [409, 0], [410, 0], [32767, 32767]]
    result = assert_exact(make_single_op_program(op, "int16", 2, "uint8", 2), samples)["result"]
    assert result.T.tolist() == [[0, 0, 1, 1, 255, 255, 255], [0] * 7]


def test_negative_multiplier_inverts_scale():
    op = ScaleOp(**OPERANDS, low=np.array([-100]), high=np.array([410]), multiplier=np.array([-(2**22)]))
    result = assert_exact(
        make_single_op_program(op, "int16", 1, "uint8", 1), [[-32768], [-100], [-98], [409], [410], [999]]
    )["result"]
    assert result.ravel().tolist() == [255, 255, 254, 1, 0, 0]


def compute_thermometer_bits(levels, falling, samples):
    program = make_single_layer_program(np.eye(np.size(levels)), np.zeros(np.size(levels)), 2, bit_inputs=True)
    op = ThermometerOp(inputs=("input",), outputs=("bits",), levels=np.array(levels), inverted_count=np.array(falling))
    signature = replace(program.signature, input_shape=(len(levels),))
    return assert_exact(replace(program, signature=signature, ops=(op, *program.ops[1:])), samples)["scores"]


def test_inverted_bits_are_set_below_their_level():
    found = compute_thermometer_bits(
        [[20, 10, 30], [9, 5, 1], [1, 5, 9]], [2, 3, 0], [[9, 0, 0], [10, 5, 5], [20, 8, 9], [30, 9, 1]]
    )
    assert ["".join(map(str, row)) for row in found] == ["110111000", "100100110", "000100111", "001000100"]


@pytest.mark.parametrize("level", [1, 100, 255])
def test_inverted_threshold_selects_dark_pixels(level):
    rng = np.random.default_rng(level)
    images = np.where(rng.random((21, 43)) < 0.2, rng.choice([0, level - 1, level, 127], (21, 43)), 255)
    np.testing.assert_array_equal(compute_thermometer_bits([[level]] * 43, [1] * 43, images), images < level)


@pytest.mark.parametrize("kind", ["threshold", "mlp"])
@pytest.mark.parametrize("input_type", INPUT_TYPES)
def test_every_input_type_is_exact_at_any_address(kind, input_type):
    program = make_random_classifier(2, inputs=13, hidden=(19, 9), kind=kind, input_type=input_type)
    assert len(set(assert_exact(program, make_random_samples(program, 60))["winner"].ravel())) > 1


@pytest.mark.parametrize("inputs", [1, 7, 8, 9, 15, 16, 23, 40])
def test_threshold_skips_only_background_pixels(inputs):
    program = make_single_layer_program(np.eye(inputs), np.zeros(inputs), 2, bit_inputs=True)
    cancelling = np.resize([0, 0, 0, 128], (7, inputs))  # two such words add up to zero
    samples = np.vstack([make_random_samples(program, 70), cancelling, np.repeat(np.eye(inputs), 7, axis=0)])
    np.testing.assert_array_equal(assert_exact(program, samples)["scores"], samples > 0)


@pytest.mark.parametrize(("height", "width", "size"), [(28, 28, 2), (5, 8, 2), (6, 7, 2), (10, 11, 3), (9, 17, 8)])
def test_pooling_gives_the_rounded_mean(height, width, size):
    op = PoolOp(**OPERANDS, height=height, width=width, size=size)
    program = make_single_op_program(op, "uint8", height * width, "uint8", op.output_size)
    images = make_random_samples(program, 21)
    rows, columns = height // size, width // size
    squares = images.reshape(-1, height, width)[:, : rows * size, : columns * size].reshape(
        -1, rows, size, columns, size
    )
    means = np.floor(squares.mean(axis=(2, 4)) + 0.5).reshape(21, -1)
    np.testing.assert_array_equal(assert_exact(program, images)["result"], means)


@pytest.mark.parametrize("size", range(1, MAX_POOL_SIZE + 1))
def test_the_reciprocal_divides_every_sum_exactly(size):
    sums, area = np.arange(255 * size**2 + 1), size**2
    squares = (sums[:, None] + np.arange(area)) // area
    (means,) = PoolOp(**OPERANDS, height=size, width=size, size=size).evaluate(squares.astype(np.uint8))
    np.testing.assert_array_equal(means[:, 0], (2 * sums + area) // (2 * area))
