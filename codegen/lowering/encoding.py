"""Lowers the layers that encode raw inputs."""

from dataclasses import replace

import numpy as np

from hebbit.codegen.arithmetic import INT32_MAX, INT32_MIN, round_half_up
from hebbit.codegen.lowering.builder import Builder, QuantizedTensor
from hebbit.codegen.lowering.piecewise import lower_piecewise_linear
from hebbit.codegen.ops.encode import (
    ACTIVATION_FRACTION_BITS,
    FIXED_LIMIT,
    SCALE_SHIFT,
    FloatToFixedOp,
    Scale16Op,
    ScaleOp,
    ThermometerOp,
)
from hebbit.codegen.ops.pool import PoolOp
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.layers.encoding import MinMaxScaleLayer, PiecewiseLinearLayer, PoolLayer, ThermometerLayer

SPAN_BITS = 16  # a wider span would leave ScaleOp's multiplier too few bits
# The error that a ScaleOp may have, as a fraction of its output range. Beyond it, a piecewise-linear op comes first.
SCALE_TOLERANCES = {"uint8": 2.0**-9, "uint16": 2.0**-14}
PIECEWISE_OUTPUT_MAX = 255 << 8


def lower_pool(layer: PoolLayer, builder: Builder, source: QuantizedTensor) -> QuantizedTensor:
    """Lower average pooling, which preserves the scale."""
    shape = layer.height // layer.size, layer.width // layer.size
    output = builder.add_buffer(layer.output, "uint8", shape[0] * shape[1])
    builder.add_op(PoolOp, [source.buffer], [output], height=layer.height, width=layer.width, size=layer.size)
    return QuantizedTensor(output, source.scale, shape=shape)


def lower_min_max_scale(layer: MinMaxScaleLayer, builder: Builder, source: QuantizedTensor) -> QuantizedTensor:
    """Map each feature's range to the full range of the layer's activation type."""
    bounds = np.sort(np.column_stack([layer.low, layer.high]).astype(np.float64))
    direction = np.where(layer.low > layer.high, -1, 1)
    spans = bounds[:, 1] - bounds[:, 0]
    exponents = np.minimum(compute_exponents(np.abs(bounds).max(axis=1), 29), compute_exponents(spans, SPAN_BITS))
    exact_bounds = np.ldexp(bounds.T, exponents) if source.element_type == "float32" else bounds.T / source.scale
    low, high = np.clip(round_half_up(exact_bounds), -FIXED_LIMIT, FIXED_LIMIT)
    # The error at each bound, as a fraction of the output range. A constant feature gives 0 whatever its bounds.
    exact_outputs = (np.stack([low, high]) - exact_bounds[0]) / np.where(spans > 0, np.ptp(exact_bounds, axis=0), 1)
    multiplier_error = np.abs(compute_multipliers(high - low) * (high - low) / (255 << SCALE_SHIFT) - 1)
    error = np.abs(exact_outputs - [[0], [1]]).max(axis=0) + multiplier_error
    output_type = builder.get_activation_type(layer)
    is_inexact = (spans > 0) & (error > SCALE_TOLERANCES[output_type])
    if is_inexact.any() or np.abs(exact_bounds).max() > FIXED_LIMIT:
        values = np.outer(spans > 0, [0, PIECEWISE_OUTPUT_MAX])
        linear = PiecewiseLinearLayer(output=f"{layer.output}_linear", knots=bounds, values=values)
        source, (low, high) = lower_piecewise_linear(linear, builder, source), values.T
    else:
        source = convert_to_integers(source, exponents, builder)
    if source.element_type == "uint8" and (low == 0).all() and (high * direction == 255).all():
        return replace(source, scale=np.array(1 / 255))  # uint8 inputs that need no scaling lose no precision
    multiplier = direction * compute_multipliers(high - low)
    output = builder.add_buffer(layer.output, output_type, len(low))
    op_type = Scale16Op if output_type == "uint16" else ScaleOp
    builder.add_op(op_type, [source.buffer], [output], low=low, high=high, multiplier=multiplier)
    return QuantizedTensor(output, np.array(1 / 255 / 2 ** ACTIVATION_FRACTION_BITS[output_type]), shape=source.shape)


def compute_multipliers(spans: Array) -> Array:
    """Return the multiplier with which ScaleOp maps each integer span to 255, or 0 for an empty span."""
    gain = (255 << SCALE_SHIFT) / np.where(spans > 0, spans, np.inf)
    multipliers: Array = np.minimum(round_half_up(gain), (gain * 255.49 / 255).astype(int))  # stays within uint8
    return multipliers


def lower_thermometer(layer: ThermometerLayer, builder: Builder, source: QuantizedTensor) -> QuantizedTensor:
    """Lower a thermometer code, with integer levels that give the same bits."""
    levels = layer.levels.astype(np.float64)
    source = convert_to_integers(
        source, compute_exponents(np.abs(np.nan_to_num(levels, posinf=0, neginf=0)).max(axis=1), 29), builder
    )
    ceilings = np.ceil(levels / source.scale[..., None])
    ceilings[ceilings == INT32_MAX] -= 1  # the op reserves INT32_MAX for a level that is never reached
    quantized = np.clip(ceilings, INT32_MIN, INT32_MAX).astype(np.int32)
    output = builder.add_buffer(layer.output, "bit", levels.size)
    builder.add_op(ThermometerOp, [source.buffer], [output], levels=quantized, inverted_count=layer.inverted_count)
    return QuantizedTensor(output, shape=levels.shape)


def compute_exponents(magnitudes: Array, bits: int) -> Array:
    """Return the exponent that brings each magnitude just under 2**bits. Zero counts as the smallest float32."""
    exponents: Array = bits - np.frexp(np.maximum(magnitudes, np.finfo(np.float32).smallest_subnormal, dtype=float))[1]
    return exponents


def convert_to_integers(source: QuantizedTensor, exponents: Array, builder: Builder) -> QuantizedTensor:
    """Return an integer `source` unchanged, or convert a float one to fixed point, times 2**exponents."""
    if source.element_type != "float32":
        return source
    fixed = builder.add_buffer(f"fixed{len(builder.ops)}", "int32", source.buffer.size)
    builder.add_op(FloatToFixedOp, [source.buffer], [fixed], exponents=exponents)
    return QuantizedTensor(fixed, np.ldexp(1.0, -exponents), shape=source.shape)
