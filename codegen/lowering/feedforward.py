"""Lowers dense and convolution layers, and the output layers of classifiers and regressors."""

from math import log2, prod

import numpy as np

from hebbit.codegen.arithmetic import INT16_MAX, INT32_MAX, round_half_up
from hebbit.codegen.lowering.activation import FLOAT32_TINY, HEADROOM, compute_min_table_scale, compute_output_shift
from hebbit.codegen.lowering.builder import Builder, QuantizedTensor, require_finite
from hebbit.codegen.ops.conv import ConvOp
from hebbit.codegen.ops.decide import ArgMaxOp
from hebbit.codegen.ops.dense import Dense16Op, DenseOp, compute_accumulator_bounds
from hebbit.codegen.ops.estimate import COUNTS, RegressionOutputOp
from hebbit.trainer.core.network import Layer
from hebbit.trainer.core.quantization import INT8_BITS, INT16_BITS, WEIGHT_QMAX, quantize_weights
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.layers.conv import ConvLayer
from hebbit.trainer.layers.dense import ActivationLayer, ArgMaxLayer, DenseLayer, RegressionOutputLayer
from hebbit.trainer.layers.encoding import MinMaxScaleLayer, PiecewiseLinearLayer

MAX_SCALED_SPAN = 2**21
MAX_BIAS = 2**30  # leaves the other half of the int32 range to the products


def lower_dense(layer: DenseLayer, builder: Builder, source: QuantizedTensor) -> QuantizedTensor:
    """Lower a dense layer to int32 accumulators. A 16-bit layer that reads bits takes 8-bit weights."""
    weights, bias = layer.weights.astype(np.float64), layer.bias.astype(np.float64)
    require_finite(layer, "weight", weights, bias)
    scaled_weights, consumers = weights * source.scale[..., None], builder.get_consumers(layer)
    output = builder.add_buffer(layer.output, "int32", len(bias))
    bias = bias - source.zero_point * scaled_weights.sum(axis=0)
    if layer.bits == INT16_BITS and source.element_type != "bit":
        quantized, scale, shift = _quantize_int16_weights(scaled_weights, bias, source, consumers, builder)
        builder.add_op(
            Dense16Op, [source.buffer], [output], weights=quantized, bias=round_half_up(bias / scale), shift=shift
        )
        return QuantizedTensor(output, scale)
    bits = INT8_BITS if layer.bits == INT16_BITS else layer.bits
    if layer.weight_scale is None:
        scale = choose_weight_scale(scaled_weights, bias, bits, consumers, builder)
        quantized = round_with_error_compensation(scaled_weights / scale, bits)
    else:
        scale = layer.weight_scale.astype(np.float64) * source.get_scalar_scale(layer)
        quantized = quantize_weights(weights / layer.weight_scale, bits)
    bias = bias / scale
    if all(_is_activation(consumer, "step") for consumer in consumers):
        # Only the sign matters, and flooring preserves it. The epsilon absorbs float error in an integer threshold.
        bias = np.clip(np.floor(bias + 1e-4), -MAX_BIAS, MAX_BIAS)
    builder.add_op(
        DenseOp, [source.buffer], [output], weights=quantized.astype(np.int8), bias=round_half_up(bias), bits=bits
    )
    return QuantizedTensor(output, scale)


def _quantize_int16_weights(
    weights: Array, bias: Array, source: QuantizedTensor, consumers: list[Layer], builder: Builder
) -> tuple[Array, Array, int]:
    """Return int16 weights, the accumulator scale and the input shift, such that no accumulator can overflow."""
    # The accumulator bits that the fan-in leaves are split about evenly between an input and a weight.
    shift = 0 if source.element_type == "uint8" else 1 + round(log2(len(weights)) / 4)
    max_input = (source.buffer.range[1] >> shift) + 1
    weights = weights * 2**shift
    limit = INT32_MAX - max_input * len(weights) - 1  # rounding moves no weight by more than 1
    bounds = compute_accumulator_bounds(weights, bias, max_input)
    scale = np.maximum(np.abs(weights).max(axis=0) / (INT16_MAX - 1), bounds / limit)
    scale = np.maximum(scale, compute_min_table_scale(consumers))
    if not all(accepts_per_channel_scale(consumer, builder) for consumer in consumers):
        scale = np.array(scale.max())
    # Only the fractional parts are rounded, so the 8-bit range does not clip them.
    floors = np.floor(weights / scale)
    return (floors + round_with_error_compensation(weights / scale - floors, INT8_BITS)).astype(np.int16), scale, shift


def choose_weight_scale(weights: Array, bias: Array, bits: int, consumers: list[Layer], builder: Builder) -> Array:
    """Return the accumulator scale for post-training quantization: per unit if `consumers` allow it, else shape ()."""
    scale: Array = np.maximum(np.abs(weights).max(axis=0) / WEIGHT_QMAX[bits], np.abs(bias) / MAX_BIAS)
    scale = np.maximum(scale, FLOAT32_TINY)
    if not all(accepts_per_channel_scale(consumer, builder) for consumer in consumers):
        return np.array(scale.max())
    for layer in consumers:
        if isinstance(layer, ActivationLayer) and layer.activation_max is not None:
            # The layer has one shift. Units that would saturate under the median one take a coarser scale.
            bounds = HEADROOM * layer.activation_max.astype(np.float64)
            shift = compute_output_shift(np.median((bounds / scale)[bounds > 0])) if bounds.any() else 0
            scale = np.maximum(scale, bounds / (255 << shift))
        elif isinstance(layer, MinMaxScaleLayer):
            # A unit with tiny weights would span too many accumulator values for the scale op's multiplier.
            scale = np.maximum(scale, np.abs(layer.high - layer.low) / MAX_SCALED_SPAN)
    return scale


def round_with_error_compensation(weights: Array, bits: int) -> Array:
    """Quantize `weights`, of shape (inputs, units) and in quantization steps, so that each unit's errors cancel.

    The weights nearest to a tie are rounded the other way. Inputs are never negative, so they share a large offset,
    which would multiply any residual error.
    """
    quantized = quantize_weights(weights, bits)
    if bits == 1:
        return quantized
    errors = weights - quantized
    residual = np.rint(errors.sum(axis=0))
    ranks = np.argsort(-errors * np.sign(residual), axis=0, kind="stable").argsort(axis=0)
    return quantize_weights(quantized + np.sign(residual) * (ranks < np.abs(residual)), bits)


def accepts_per_channel_scale(layer: Layer, builder: Builder) -> bool:
    """Return whether each input of `layer` may have its own scale.

    A step function ignores the scale, an encoder has parameters per feature, and a ReLU passes it to later weights.
    """
    is_absorbed = all(
        isinstance(later, DenseLayer) and later.weight_scale is None for later in builder.get_consumers(layer)
    )
    is_encoder = isinstance(layer, MinMaxScaleLayer | PiecewiseLinearLayer)
    return is_encoder or _is_activation(layer, "step") or (_is_activation(layer, "relu") and is_absorbed)


def _is_activation(layer: Layer, function: str) -> bool:
    return isinstance(layer, ActivationLayer) and layer.function == function


def lower_conv(layer: ConvLayer, builder: Builder, source: QuantizedTensor) -> QuantizedTensor:
    """Lower a convolution with a per-tensor scale, which a consumer trained with quantization requires."""
    weights, bias = layer.weights.astype(np.float64), layer.bias.astype(np.float64)
    require_finite(layer, "weight", weights, bias)
    input_scale = source.get_scalar_scale(layer)
    if layer.weight_scale is None:
        min_scale = np.abs(bias).max() * prod(layer.geometry.pool) / (MAX_BIAS * input_scale)
        weight_scale = max(np.abs(weights).max() / WEIGHT_QMAX[layer.bits], min_scale, FLOAT32_TINY)
        quantized = round_with_error_compensation(weights / weight_scale, layer.bits)
    else:
        weight_scale = float(layer.weight_scale)
        quantized = quantize_weights(weights / weight_scale, layer.bits)
    scale, shape = np.float64(weight_scale * input_scale), (*layer.geometry.pooled_shape, len(bias))
    shift = compute_output_shift(layer.activation_max.max() / scale)
    output = builder.add_buffer(layer.output, "uint8", prod(shape))
    tables = {"weights": quantized.astype(np.int8), "bias": round_half_up(bias / scale)}
    builder.add_op(ConvOp, [source.buffer], [output], geometry=layer.geometry, bits=layer.bits, shift=shift, **tables)
    return QuantizedTensor(output, np.array(scale * 2**shift), shape=shape)


def lower_argmax(layer: ArgMaxLayer, builder: Builder, source: QuantizedTensor) -> QuantizedTensor:
    """Add a classifier's outputs, `winner` and `scores`."""
    source.get_scalar_scale(layer)  # scores are comparable only under one scale
    winner = builder.add_buffer("winner", "int32", 1, "output")
    scores = builder.add_buffer("scores", "int32", source.buffer.size, "output")
    builder.add_op(ArgMaxOp, [source.buffer], [winner, scores])
    return QuantizedTensor(winner)


def lower_regression_output(layer: RegressionOutputLayer, builder: Builder, source: QuantizedTensor) -> QuantizedTensor:
    """Add a regressor's integer output, with the scales and offsets that convert it to the targets' units."""
    output = builder.add_buffer(COUNTS, "int32", source.buffer.size, "output")
    scale = layer.scale.astype(np.float64) * source.scale
    scales, offsets = tuple(scale.tolist()), tuple(layer.offset.astype(np.float64).tolist())
    builder.add_op(RegressionOutputOp, [source.buffer], [output], scales=scales, offsets=offsets, names=layer.names)
    return QuantizedTensor(output, scale)
