"""Kernels that compute distances to prototypes, or consume them."""

import numpy as np

from hebbit.codegen.ir import Buffers
from hebbit.codegen.kernels.call import Arguments, BufferRef, ConstantTable, KernelCall, Workspace, get_buffer_refs
from hebbit.codegen.ops.blend import BLEND_FRACTION_BITS, EXP2_TABLE, HALVING_DISTANCE, WeightedAverageOp
from hebbit.codegen.ops.distance import Distance16Op, DistanceOp
from hebbit.codegen.ops.reject import RejectionOp


def select_distance_kernel(op: DistanceOp, buffers: Buffers) -> KernelCall:
    source, _, output = op.get_operands(buffers)
    if op.group:
        return KernelCall("distance", "negative_distance", (*get_buffer_refs(op), source.size, output.size, op.group))
    return KernelCall("distance", "squared_distance", (*get_buffer_refs(op), source.size))


def select_distance16_kernel(op: Distance16Op, buffers: Buffers) -> KernelCall:
    prototype_count, feature_count = op.prototypes.shape
    table = ConstantTable("prototypes", op.prototypes, "A row per prototype.", is_parameter=True)
    arguments: Arguments = (*get_buffer_refs(op), feature_count, prototype_count // op.group, op.group, table, op.shift)
    return KernelCall("distance", "negative_distance_u16", arguments)


def select_rejection_kernel(op: RejectionOp, buffers: Buffers) -> KernelCall:
    class_count, group_size, feature_count = op.prototypes.shape
    rows = op.prototypes.reshape(-1, feature_count)
    table = ConstantTable("prototypes", rows, f"{group_size} rows per class.", is_parameter=True)
    return KernelCall(
        "reject", "reject", (*get_buffer_refs(op), feature_count, table, class_count, group_size, op.limit)
    )


def select_weighted_average_kernel(op: WeightedAverageOp, buffers: Buffers) -> KernelCall:
    distances, _, output = op.get_operands(buffers)
    table = ConstantTable(
        "exp2", EXP2_TABLE.astype(np.uint16), f"Entry k is 2^({BLEND_FRACTION_BITS} - k / {HALVING_DISTANCE})."
    )
    work = Workspace(4 * distances.size)
    arguments: Arguments = (*map(BufferRef, op.inputs + op.outputs), distances.size, output.size, table, work)
    return KernelCall("weighted_average", "weighted_average", arguments)
