"""Lowers associative memories to relax ops."""

from collections.abc import Callable

import numpy as np

from hebbit.codegen.lowering.builder import Builder, QuantizedTensor
from hebbit.codegen.ops.relax import (
    RelaxDenseOp,
    RelaxOp,
    RelaxOverlapsOp,
    RelaxWeightsOp,
    compute_field_usage,
    compute_overlap_usage,
)
from hebbit.trainer.core.quantization import WEIGHT_QMAX, quantize_weights
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.layers.memory import DenseMemoryLayer, MemoryLayer, OverlapMemoryLayer, WeightMemoryLayer

SCALAR_OUTPUTS = ("match", "converged", "sweeps", "energy")


def lower_overlap_memory(layer: OverlapMemoryLayer, builder: Builder, cue: QuantizedTensor) -> QuantizedTensor:
    """Lower a memory that recalls from overlaps, with its mixing matrix quantized to int16."""
    mixing = None
    if layer.mixing is not None:
        mixing = _scale_to_storage(
            (layer.mixing + layer.mixing.T) / 2, lambda table: compute_overlap_usage(layer.patterns, table)
        ).astype(np.int16)
    return _add_relax_op(RelaxOverlapsOp, layer, builder, cue, mixing=mixing)


def lower_weight_memory(layer: WeightMemoryLayer, builder: Builder, cue: QuantizedTensor) -> QuantizedTensor:
    """Lower a memory that recalls from weights, rescaling them if a field could overflow 16 bits."""
    scale = layer.weight_scale or _find_weight_scale(layer.weights, layer.bits)
    offsets = np.zeros(len(layer.weights)) if layer.bias is None else np.floor(layer.bias / scale + 0.5)
    rows = np.column_stack([quantize_weights(layer.weights / scale, layer.bits), offsets])
    if compute_field_usage(rows) > 1:
        rows = _scale_to_storage(rows, compute_field_usage)
    weights, bias = rows[:, :-1].astype(np.int8), None if layer.bias is None else rows[:, -1].astype(np.int16)
    return _add_relax_op(RelaxWeightsOp, layer, builder, cue, weights=weights, bits=layer.bits, bias=bias)


def lower_dense_memory(layer: DenseMemoryLayer, builder: Builder, cue: QuantizedTensor) -> QuantizedTensor:
    """Lower a dense memory, which has no table but its patterns."""
    return _add_relax_op(RelaxDenseOp, layer, builder, cue)


def _add_relax_op(
    op_type: type[RelaxOp], layer: MemoryLayer, builder: Builder, cue: QuantizedTensor, **tables: object
) -> QuantizedTensor:
    state = builder.add_buffer("state", cue.element_type, cue.buffer.size, "output")
    names = (*SCALAR_OUTPUTS, "distance") if layer.recall.min_evidence else SCALAR_OUTPUTS
    outputs = [state, *(builder.add_buffer(name, "int32", 1, "output") for name in names)]
    builder.add_op(op_type, [cue.buffer], outputs, recall=layer.recall, patterns=layer.patterns, **tables)
    return QuantizedTensor(state, shape=cue.shape)


def _scale_to_storage(table: Array, compute_usage: Callable[[Array], float]) -> Array:
    """Scale and round `table` so that `compute_usage` is just within 1. Recall does not depend on the scale."""
    scaled = table / compute_usage(table)
    while compute_usage(quantized := np.floor(scaled + 0.5)) > 1:
        scaled *= 0.97
    rounded: Array = quantized
    return rounded


def _find_weight_scale(weights: Array, bits: int) -> float:
    """Return the scale with the least squared error. With few `bits`, clipping the largest weights can lower it."""
    max_scale = float(np.abs(weights).max()) / WEIGHT_QMAX[bits] or 1.0
    scales = [max_scale * eighths / 8 for eighths in range(8, 1, -1)]
    return min(
        scales, key=lambda scale: float(np.square(quantize_weights(weights / scale, bits) * scale - weights).sum())
    )
