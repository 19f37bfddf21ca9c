"""Lowers activation functions, to the element type that their consumers read."""

from math import ceil, floor, log2

import numpy as np

from hebbit.codegen.arithmetic import INT32_MAX, UINT16_MAX, round_half_up
from hebbit.codegen.ir import require
from hebbit.codegen.lowering.builder import Builder, QuantizedTensor
from hebbit.codegen.ops.activate import Relu16Op, ReluOp, SignOp, StepOp
from hebbit.codegen.ops.lookup import MAX_TABLE_ENTRIES, MAX_TABLE_SHIFT, TABLE_BOUND, TABLE_ONE, Lookup16Op, LookupOp
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.network import Layer
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.layers.dense import ActivationLayer, SignLayer
from hebbit.trainer.layers.lookup import LookupLayer

HEADROOM = 3  # new data drives some units well past their calibrated maximum
TABLE_TOLERANCE = 0.25  # of a uint8 quantization step: half of the rounding error
MAX_UINT16_SEGMENTS = 512  # a table with uint16 outputs has between about half of this and this many
FLOAT32_TINY = float(np.finfo(np.float32).tiny)


def lower_activation(layer: ActivationLayer, builder: Builder, source: QuantizedTensor) -> QuantizedTensor:
    """Lower a step function to bits, or a ReLU to the layer's activation type."""
    output_type = "bit" if layer.function == "step" else builder.get_activation_type(layer)
    output = builder.add_buffer(layer.output, output_type, source.buffer.size)
    if output_type == "bit":
        builder.add_op(StepOp, [source.buffer], [output])
        return QuantizedTensor(output)
    require(layer.activation_max is not None, f"{layer.output} needs each unit's calibrated maximum activation")
    max_accumulator = (layer.activation_max / source.scale).max()
    if output_type == "uint16":
        shift = ceil(log2(max(min(HEADROOM * max_accumulator, INT32_MAX) / UINT16_MAX, 1)))
    else:
        # With a per-tensor scale, every unit but the largest already has headroom.
        shift = compute_output_shift(max_accumulator * (HEADROOM if source.scale.ndim else 1))
    builder.add_op(Relu16Op if output_type == "uint16" else ReluOp, [source.buffer], [output], shift=shift)
    return QuantizedTensor(output, source.scale * 2**shift)


def compute_output_shift(max_accumulator: float) -> int:
    """Return the minimum right shift that rounds `max_accumulator` into a uint8."""
    return int(np.clip(np.ceil(np.log2(max(max_accumulator, 1) / 255.4)), 0, 30))


def lower_sign(layer: SignLayer, builder: Builder, source: QuantizedTensor) -> QuantizedTensor:
    """Lower the last layer of an associator, which outputs the two values of the user's patterns."""
    output = builder.add_buffer(layer.output, "int8" if layer.off < 0 else "uint8", source.buffer.size, "output")
    builder.add_op(SignOp, [source.buffer], [output], off=layer.off, on=layer.on)
    return QuantizedTensor(output)


def lower_lookup(layer: LookupLayer, builder: Builder, source: QuantizedTensor) -> QuantizedTensor:
    """Lower a sampled activation function to an interpolated table."""
    input_scale, value_range = source.get_scalar_scale(layer), float(np.ptp(layer.values))
    output = builder.add_buffer(layer.output, builder.get_activation_type(layer), source.buffer.size)
    low, high = layer.low / input_scale, layer.high / input_scale
    if output.type == "uint16":
        op_type: type[LookupOp] = Lookup16Op
        scale = (value_range or 1.0) / (255 * TABLE_ONE)
        shift = ceil(log2(max((layer.high - layer.low) / input_scale / MAX_UINT16_SEGMENTS, 1)))
        accumulators = np.arange(floor(low) >> shift, (ceil(high) >> shift) + 2) << shift
        entries = layer.apply(accumulators * input_scale) / scale
    else:
        op_type, scale = LookupOp, value_range / 255 or 1.0
        shift, accumulators, entries = _find_shortest_table(layer, input_scale, scale)
    table = round_half_up(entries).astype(np.uint16)
    builder.add_op(op_type, [source.buffer], [output], low=int(accumulators[0]), shift=shift, table=table)
    return QuantizedTensor(output, np.array(scale))


def _find_shortest_table(layer: LookupLayer, input_scale: float, output_scale: float) -> tuple[int, Array, Array]:
    """Return the shift, accumulators and entries of the shortest table within TABLE_TOLERANCE, or else the longest."""
    low, high = layer.low / input_scale, layer.high / input_scale
    test_points = np.rint(np.linspace(low, high, len(layer.values)))
    expected = layer.apply(test_points * input_scale) / output_scale
    table = None
    for shift in range(MAX_TABLE_SHIFT, -1, -1):
        first, last = floor(low / 2**shift), ceil(high / 2**shift)  # 0 is an entry, since functions have kinks there
        if last - first >= MAX_TABLE_ENTRIES:
            break
        accumulators = np.arange(first, last + 1) * 2.0**shift
        outputs = layer.apply(accumulators * input_scale) / output_scale
        table = shift, accumulators, outputs * TABLE_ONE
        interpolation_error = np.abs(np.interp(test_points, accumulators, outputs) - expected).max()
        position_error = np.abs(np.diff(outputs)).max() / TABLE_ONE
        if interpolation_error + position_error <= TABLE_TOLERANCE:
            break
    if table is None:
        raise InputError(f"the accumulators that {layer.output} reads do not fit in 32 bits")
    return table


def compute_min_table_scale(consumers: list[Layer]) -> float:
    """Return the minimum accumulator scale at which the range of each lookup table in `consumers` is representable."""
    extents = (max(-layer.low, layer.high) for layer in consumers if isinstance(layer, LookupLayer))
    return max([FLOAT32_TINY, *(4 * extent / TABLE_BOUND for extent in extents)])
