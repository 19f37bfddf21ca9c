"""Kernels of the activation functions and output ops."""

import numpy as np

from hebbit.codegen.ir import Buffers
from hebbit.codegen.kernels.call import Arguments, ConstantTable, KernelCall, get_buffer_refs, get_dtype_variant
from hebbit.codegen.ops.activate import Relu16Op, ReluOp, SignOp, StepOp
from hebbit.codegen.ops.decide import ArgMaxOp
from hebbit.codegen.ops.estimate import RegressionOutputOp
from hebbit.codegen.ops.lookup import Lookup16Op, LookupOp


def select_step_kernel(op: StepOp, buffers: Buffers) -> KernelCall:
    return KernelCall("activate", "step", (*get_buffer_refs(op), buffers[op.inputs[0]].size))


def select_relu_kernel(op: ReluOp, buffers: Buffers) -> KernelCall:
    module, function = ("int16", "relu_u16") if isinstance(op, Relu16Op) else ("activate", "relu_u8")
    return KernelCall(module, function, (*get_buffer_refs(op), buffers[op.inputs[0]].size, op.shift))


def select_lookup_kernel(op: LookupOp, buffers: Buffers) -> KernelCall:
    module, function = ("int16", "lookup_u16") if isinstance(op, Lookup16Op) else ("lookup", "lookup_u8")
    description = f"256 times the output at accumulators from {op.low}, in steps of {1 << op.shift}."
    # The last entry is repeated, so that interpolation can always read the next one.
    table = ConstantTable("table", np.append(op.table, op.table[-1]).astype(np.uint16), description)
    size, span = buffers[op.inputs[0]].size, (len(op.table) - 1) << op.shift
    return KernelCall(module, function, (*get_buffer_refs(op), size, table, op.low, span, op.shift))


def select_sign_kernel(op: SignOp, buffers: Buffers) -> KernelCall:
    return KernelCall("activate", "sign", (*get_buffer_refs(op), buffers[op.inputs[0]].size, op.off, op.on))


def select_argmax_kernel(op: ArgMaxOp, buffers: Buffers) -> KernelCall:
    return KernelCall("argmax", "argmax", (*get_buffer_refs(op), buffers[op.inputs[0]].size))


def select_regression_output_kernel(op: RegressionOutputOp, buffers: Buffers) -> KernelCall:
    source = buffers[op.inputs[0]]
    arguments: Arguments = (*get_buffer_refs(op), source.size)
    return KernelCall("regression_output", "regression_output", arguments, get_dtype_variant(source))
