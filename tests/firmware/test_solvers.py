"""The solvers' ops are equal on every target, also on non-Euclidean tables."""

from dataclasses import replace

import numpy as np
import pytest

from hebbit.codegen.ops.search import NEGATIVE_LOG2, NO_TOUR, unpack_triangle
from hebbit.codegen.solvers import METHODS, create_quadratic_solver, create_tour_solver
from hebbit.host.solving.instances import Cities
from hebbit.trainer.core.errors import InputError
from support.targets import assert_exact, count_cycles


def replace_op_fields(program, **fields):
    return replace(program, ops=(replace(program.ops[0], **fields),))


def make_extreme_tables(program):
    """Return random, extreme, tied and constant tables, each with a seed of the same kind."""
    rng, size = np.random.default_rng(0), program.signature.inputs
    low, high = program.buffers_by_name["input"].range
    tables = rng.integers(low, high + 1, size), rng.choice([low, high], size), rng.integers(3, size=size)
    return np.array([*tables, np.full(size, low), np.full(size, high)])


@pytest.mark.parametrize(
    ("method", "size", "sweeps"),
    [("anneal", 3, 6), ("anneal", 13, 26), ("anneal", 180, 4), ("network", 3, 300), ("network", 9, 300)],
)
def test_tours_are_exact_valid_and_have_reported_length(method, size, sweeps):
    program = replace_op_fields(create_tour_solver(size, method), sweeps=sweeps)
    samples = make_extreme_tables(program)
    outputs = assert_exact(program, samples)
    assert (outputs["cost"] != NO_TOUR).sum() >= 3
    for table, (tour, (length,)) in zip(unpack_triangle(samples, size, diagonal=False)[0], outputs, strict=True):
        if length != NO_TOUR:
            assert sorted(tour) == list(range(size))
            assert length == table[tour, np.roll(tour, 1)].sum()


def test_max_size_network_reports_missing_tour():
    program = replace_op_fields(create_tour_solver(64, "network"), sweeps=1)
    outputs = assert_exact(program, make_extreme_tables(program)[[0, 4]])
    assert (outputs["cost"] == NO_TOUR).all() and not outputs["tour"].any()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("size", "sweeps"), [(11, 96), (180, 2)])
def test_quadratic_bits_are_exact_and_have_reported_cost(method, size, sweeps):
    program = replace_op_fields(create_quadratic_solver(size, method), sweeps=sweeps)
    samples = make_extreme_tables(program)
    outputs = assert_exact(program, samples)
    for table, (bits, (cost,)) in zip(unpack_triangle(samples, size, diagonal=True)[0], outputs, strict=True):
        assert set(bits) <= {0, 1} and cost == bits @ np.tril(table).astype(np.int64) @ bits


def test_negative_log2_approximates_logarithm():
    assert NEGATIVE_LOG2[[0xFFFF, 0x8000, 0x7FFF, 0]].tolist() == [0, 15, 16, 255]
    assert np.abs(NEGATIVE_LOG2[16:] + 16 * np.log2(np.arange(16, 2**16) / 2**16)).max() < 2.1


@pytest.mark.parametrize(("method", "fields"), [("anneal", {"cooling": 2**15}), ("network", {"sweeps": 301})])
def test_schedule_that_could_overflow_is_rejected(method, fields):
    with pytest.raises(InputError):
        replace_op_fields(create_tour_solver(5, method), **fields)


def test_annealing_ten_cities_stays_within_cycle_budget():
    cities = Cities.at(np.random.default_rng(0).random((10, 2)))
    assert count_cycles(cities.build_solver(), cities.patterns())[0] < 50_000
