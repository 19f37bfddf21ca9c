"""Lowers recurrent layers and fuzzy rules, whose values are normalized to [0, 1] and stored as uint16."""

from dataclasses import replace
from itertools import product

import numpy as np

from hebbit.codegen.arithmetic import INT16_MAX, INT32_MAX, UINT16_MAX, round_half_up
from hebbit.codegen.ir import Buffer, require
from hebbit.codegen.lowering.builder import Builder, QuantizedTensor, require_finite
from hebbit.codegen.ops.activate import Relu16Op
from hebbit.codegen.ops.blend import WeightedAverageOp
from hebbit.codegen.ops.dense import Dense16Op, compute_accumulator_bounds
from hebbit.codegen.ops.encode import ACTIVATION_FRACTION_BITS, SCALE_SHIFT, Scale16Op
from hebbit.codegen.ops.gather import GatherOp
from hebbit.codegen.ops.lookup import TABLE_ONE, Lookup16Op
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.layers.recurrent import SAMPLE, BoundedDenseLayer, GatherLayer, RecurrentLayer, WeightedAverageLayer

NORMALIZED_ONE = 255 << ACTIVATION_FRACTION_BITS["uint16"]
NORMALIZED_SCALE = np.array(1 / NORMALIZED_ONE)
IDENTITY_MULTIPLIER = 1 << (SCALE_SHIFT - ACTIVATION_FRACTION_BITS["uint16"])  # with this, a Scale16Op only clips
MAX_INPUT_SHIFT = 3  # the bits of precision that the inputs may trade to the weights
TANH_ENTRIES, TANH_SHIFT = 384, 10  # entries on each side of zero, 2**10 quantization steps apart: that covers ±6
TANH_FRACTION_BITS = 10  # at most, or the table's range would overflow


def _get_normalized_buffers(*sources: QuantizedTensor) -> list[Buffer]:
    for source in sources:
        is_normalized = np.allclose(source.scale / NORMALIZED_SCALE, 1)
        require(is_normalized, f"{source.buffer.name} must have the scale 1/{NORMALIZED_ONE}, got {source.scale}")
    return [source.buffer for source in sources]


def _choose_precision(layer: BoundedDenseLayer) -> tuple[int, int]:
    """Return as many fraction bits as the weights need and can have, and the minimum input shift that allows them."""
    bound = compute_accumulator_bounds(layer.weights, layer.bias * NORMALIZED_ONE, UINT16_MAX + 1).max()
    rounding_error = (len(layer.weights) + 1) * UINT16_MAX
    exact_bits = (
        b for b in range(TANH_FRACTION_BITS, 20) if np.abs((layer.weights * 2**b + 0.5) % 1 - 0.5).max() < 1e-3
    )
    for bits, shift in product(range(next(exact_bits, 20), -1, -1), range(MAX_INPUT_SHIFT + 1)):
        is_int16 = np.abs(layer.weights).max() * 2**bits < INT16_MAX - 1
        is_bounded = bound * 2**bits + rounding_error + 2**20 < INT32_MAX << shift
        if is_int16 and is_bounded and 0 <= bits - shift <= (TANH_FRACTION_BITS if layer.tanh else bits):
            return bits, shift
    raise InputError(f"{layer.output} has weights too large for 16 bits: train a smaller model")


def lower_bounded_dense(layer: BoundedDenseLayer, builder: Builder, source: QuantizedTensor) -> QuantizedTensor:
    """Lower with exact scales and unbiased rounding, since slow feedback amplifies a constant error by thousands."""
    require_finite(layer, "weight", layer.weights)
    bits, shift = _choose_precision(layer)
    exact, fraction_bits, size = layer.weights * 2.0**bits, bits - shift, len(layer.bias)
    # Adjacent values in a delay line are nearly equal, so each weight absorbs the previous one's rounding error.
    weights = np.diff(round_half_up(exact.cumsum(axis=0)), axis=0, prepend=0)
    # The bias cancels the residual error at mid-range, and that of rounding the inputs' ties up.
    residual = (exact - weights).sum(axis=0) * NORMALIZED_ONE / 2 - bool(shift) * exact.sum(axis=0) / 2
    bias = round_half_up(layer.bias * NORMALIZED_ONE * 2.0**fraction_bits + residual / 2**shift)
    accumulators = builder.add_buffer(f"{layer.output}_sums", "int32", size)
    builder.add_op(Dense16Op, _get_normalized_buffers(source), [accumulators], weights=weights, bias=bias, shift=shift)
    if layer.tanh:
        output, shift = builder.add_buffer(layer.output, "uint16", size), TANH_SHIFT + fraction_bits
        builder.add_op(
            Lookup16Op, [accumulators], [output], low=-(TANH_ENTRIES << shift), shift=shift, table=_make_tanh_table()
        )
    else:
        shifted = builder.add_buffer(f"{layer.output}_shifted", "uint16", size)
        output = builder.add_buffer(layer.output, "uint16", size)
        builder.add_op(Relu16Op, [accumulators], [shifted], shift=fraction_bits)
        low, high, multiplier = (np.full(size, value) for value in (0, NORMALIZED_ONE, IDENTITY_MULTIPLIER))
        builder.add_op(Scale16Op, [shifted], [output], low=low, high=high, multiplier=multiplier)
    return QuantizedTensor(output, NORMALIZED_SCALE)


def _make_tanh_table() -> Array:
    """Return the table, offset so that neither linear interpolation nor truncating the position biases it."""
    step = 2**TANH_SHIFT / NORMALIZED_ONE
    y = np.tanh(step * (np.arange(-TANH_ENTRIES, TANH_ENTRIES + 1) + 0.5 / TABLE_ONE))
    return round_half_up((y + step**2 / 6 * y * (1 - y**2) + 1) / 2 * NORMALIZED_ONE).astype(np.uint16)


def lower_gather(layer: GatherLayer, builder: Builder, *sources: QuantizedTensor) -> QuantizedTensor:
    """Lower a gather. One with an initial value is a delay line, whose state buffer `lower_recurrent` has declared."""
    if layer.initial is None:
        output = builder.add_buffer(layer.output, "uint16", len(layer.indices))
    else:
        output = builder.tensors[layer.output].buffer
    builder.add_op(GatherOp, _get_normalized_buffers(*sources), [output], indices=layer.indices)
    return QuantizedTensor(output, NORMALIZED_SCALE)


def lower_recurrent(layer: RecurrentLayer, builder: Builder, source: QuantizedTensor) -> QuantizedTensor:
    """Declare the delay lines as state, and lower the layers of one time step to uint16."""
    inner = Builder(replace(builder.network, layers=layer.steps), builder.rules, "uint16")
    inner.buffers, inner.ops, inner.tensors = builder.buffers, builder.ops, {SAMPLE: source}
    for name, initial in layer.delay_lines.items():
        state = inner.add_buffer(name, "uint16", len(initial), "state", round_half_up(initial * NORMALIZED_ONE))
        inner.tensors[name] = QuantizedTensor(state, NORMALIZED_SCALE)
    inner.lower_layers()
    return inner.tensors[layer.result_buffer]


def lower_weighted_average(
    layer: WeightedAverageLayer, builder: Builder, distances: QuantizedTensor, values: QuantizedTensor
) -> QuantizedTensor:
    """Lower the average of the fuzzy rules' `values`, weighted by their `distances`."""
    output = builder.add_buffer(layer.output, "uint16", values.buffer.size // distances.buffer.size)
    builder.add_op(WeightedAverageOp, _get_normalized_buffers(distances, values), [output])
    return QuantizedTensor(output, NORMALIZED_SCALE)
