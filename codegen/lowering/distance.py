"""Lowers distances to prototypes, reconstruction errors, and the rejection of unknown inputs."""

from dataclasses import replace
from math import ceil, log2

import numpy as np

from hebbit.codegen.arithmetic import UINT16_MAX, round_half_up
from hebbit.codegen.ir import GUESS
from hebbit.codegen.lowering.activation import compute_min_table_scale
from hebbit.codegen.lowering.builder import Builder, QuantizedTensor, require_finite
from hebbit.codegen.ops.dense import DenseOp
from hebbit.codegen.ops.distance import PROTOTYPE_OFFSET, Distance16Op, DistanceOp
from hebbit.codegen.ops.reject import RejectionOp
from hebbit.trainer.layers.distance import (
    NegativeSquaredDistance16Layer,
    NegativeSquaredDistanceLayer,
    ReconstructionErrorLayer,
    RejectionLayer,
)


def lower_distance(layer: NegativeSquaredDistanceLayer, builder: Builder, source: QuantizedTensor) -> QuantizedTensor:
    """Lower the negated squared distance to each group's nearest prototype. For uint8, a dense op does the products."""
    require_finite(layer, "prototype", layer.prototypes)
    group_count, group_size, feature_count = layer.prototypes.shape
    rows, scale = round_half_up(layer.prototypes.reshape(-1, feature_count) / source.scale), source.scale**2
    if isinstance(layer, NegativeSquaredDistance16Layer):
        min_scale = compute_min_table_scale(builder.get_consumers(layer))
        shift = max(ceil(log2(max(feature_count / 2, min_scale / (4 * scale)))), 0)
        output = builder.add_buffer(layer.output, "int32", group_count)
        prototypes = rows.clip(0, UINT16_MAX).astype(np.uint16)
        builder.add_op(Distance16Op, [source.buffer], [output], prototypes=prototypes, shift=shift, group=group_size)
        return QuantizedTensor(output, 4 * scale * 2**shift)
    weights = (rows - PROTOTYPE_OFFSET).clip(-PROTOTYPE_OFFSET, PROTOTYPE_OFFSET).T
    bias = -(weights * (weights + 2 * PROTOTYPE_OFFSET)).sum(axis=0) // 2  # rounding down adds at most 1 to a distance
    accumulators = builder.add_buffer(f"{layer.output}_sums", "int32", len(rows))
    output = builder.add_buffer(layer.output, "int32", group_count)
    builder.add_op(DenseOp, [source.buffer], [accumulators], weights=weights.astype(np.int8), bias=bias, bits=8)
    builder.add_op(DistanceOp, [source.buffer, accumulators], [output], group=group_size)
    return QuantizedTensor(output, scale)


def lower_reconstruction_error(
    layer: ReconstructionErrorLayer,
    builder: Builder,
    source: QuantizedTensor,
    code: QuantizedTensor,
    reconstruction: QuantizedTensor,
) -> QuantizedTensor:
    """Output the squared distance from `source` to `reconstruction`, and make that and `code` outputs too."""
    exposed = (code.buffer, reconstruction.buffer)
    builder.buffers = [replace(buffer, area="output") if buffer in exposed else buffer for buffer in builder.buffers]
    output = builder.add_buffer(layer.output, "int32", 1, "output")
    builder.add_op(DistanceOp, [source.buffer, reconstruction.buffer], [output])
    return QuantizedTensor(output, source.scale**2)


def lower_rejection(
    layer: RejectionLayer, builder: Builder, features: QuantizedTensor, winner: QuantizedTensor
) -> QuantizedTensor:
    """Move the predicted class to the output GUESS, and let `winner` be unknown."""
    guess = builder.rename_output(winner.buffer, GUESS)
    prototypes = round_half_up(layer.prototypes / features.scale).astype(np.uint8)
    limit = int(layer.limit / features.scale**2)
    builder.add_op(RejectionOp, [features.buffer, guess], [winner.buffer], prototypes=prototypes, limit=limit)
    return winner
