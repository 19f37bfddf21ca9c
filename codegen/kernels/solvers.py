"""Kernels of the optimization solvers. hebbit_quadratic.h and hebbit_tour.h give the workspace sizes."""

from hebbit.codegen.ir import Buffers
from hebbit.codegen.kernels.call import Arguments, KernelCall, Workspace, get_buffer_refs
from hebbit.codegen.ops.quadratic import QuadraticOp
from hebbit.codegen.ops.tour_anneal import TourAnnealOp
from hebbit.codegen.ops.tour_network import TourNetworkOp


def select_quadratic_kernel(op: QuadraticOp, buffers: Buffers) -> KernelCall:
    work = Workspace(2 * op.size**2 + 5 * op.size)
    arguments: Arguments = (*get_buffer_refs(op), work, op.size, op.sweeps, op.cooling, int(op.graded))
    return KernelCall("quadratic", "quadratic", arguments)


def select_tour_anneal_kernel(op: TourAnnealOp, buffers: Buffers) -> KernelCall:
    work = Workspace(3 * op.size**2 + 6 * op.size + 2)
    return KernelCall("tour", "tour_anneal", (*get_buffer_refs(op), work, op.size, op.sweeps, op.cooling))


def select_tour_network_kernel(op: TourNetworkOp, buffers: Buffers) -> KernelCall:
    work = Workspace(4 * op.size**2 + 13 * op.size)
    return KernelCall("tour", "tour_network", (*get_buffer_refs(op), work, op.size, op.sweeps))
