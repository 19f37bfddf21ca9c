"""Builds solver Programs. The input is an instance and a seed, so one firmware solves every instance of its size."""

from hebbit.codegen.ir import Buffer
from hebbit.codegen.ops.quadratic import QuadraticOp
from hebbit.codegen.ops.search import MAX_PROBLEM_SIZE, SearchOp, compute_input_size
from hebbit.codegen.ops.tour_anneal import TourAnnealOp
from hebbit.codegen.ops.tour_network import MAX_NETWORK_CITIES, MAX_SWEEPS, TourNetworkOp
from hebbit.codegen.program import Program
from hebbit.trainer.core.errors import InputError, format_option
from hebbit.trainer.core.network import INPUT, Signature

METHODS = ("anneal", "network")


def create_tour_solver(size: int, method: str = "anneal") -> Program:
    """Return a travelling-salesman solver for `size` cities. Raises InputError for an unsupported size or method."""
    _check_method(method)
    check_city_count(size)
    op: SearchOp
    outputs = ("tour", "cost")
    if method == "anneal":
        sweeps = 2 * size
        op = TourAnnealOp(inputs=(INPUT,), outputs=outputs, size=size, sweeps=sweeps, cooling=2**16 // 3 // sweeps)
    elif size <= MAX_NETWORK_CITIES:
        op = TourNetworkOp(inputs=(INPUT,), outputs=outputs, size=size, sweeps=MAX_SWEEPS)
    else:
        advice = f"use {format_option('method', 'anneal')}"
        raise InputError(f"there are {size} cities, and the network's limit is {MAX_NETWORK_CITIES}: {advice}")
    return _build_program(op, Signature(input_type="uint16", input_shape=(compute_input_size(size, diagonal=False),)))


def create_quadratic_solver(size: int, method: str = "anneal") -> Program:
    """Return a quadratic-cost solver for `size` bits. Raises InputError for an unsupported size or method."""
    _check_method(method)
    check_problem_size(size, "variables")
    graded = method == "network"
    op = QuadraticOp(inputs=(INPUT,), outputs=("bits", "cost"), size=size, sweeps=96, cooling=4, graded=graded)
    return _build_program(op, Signature(input_type="int16", input_shape=(compute_input_size(size, diagonal=True),)))


def check_problem_size(count: int, unit: str, min_count: int = 1) -> None:
    """Raise InputError unless `count` is in [min_count, MAX_PROBLEM_SIZE]. `unit` names what is counted."""
    if not min_count <= count <= MAX_PROBLEM_SIZE:
        advice = "split the problem" if count > MAX_PROBLEM_SIZE else "check that this is the right file"
        raise InputError(
            f"there are {count:,} {unit}, and Hebbit solves from {min_count} to {MAX_PROBLEM_SIZE}: {advice}"
        )


def check_city_count(count: int) -> None:
    """Raise InputError unless a tour of `count` cities can be solved."""
    check_problem_size(count, "cities", min_count=3)


def _check_method(method: str) -> None:
    if method not in METHODS:
        raise InputError(f"there is no method {method!r}: choose {' or '.join(METHODS)}")


def _build_program(op: SearchOp, signature: Signature) -> Program:
    solution = Buffer(name=op.outputs[0], type="uint8", size=op.size, area="output")
    cost = Buffer(name=op.outputs[1], type="int32", size=1, area="output")
    return Program(signature=signature, buffers=(solution, cost), ops=(op,))
