"""The specification of the relax ops: worked examples, the energy, and validation."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from hebbit.codegen.kernels.call import ConstantTable
from hebbit.codegen.kernels.selection import select_kernel
from hebbit.codegen.lowering import lower_network
from hebbit.codegen.passes.learning import make_memory_writable
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.memories.hopfield import Hopfield
from support.targets import assert_exact


def build_program(patterns, **options):
    return lower_network(Hopfield(**options).fit(patterns).network_)


def build_without_radius(patterns, **options):
    """Return a program that only relaxes. In a memory of a few units, the radius would reject every noisy cue."""
    network = Hopfield(**options).fit(patterns).network_
    layer = replace(network.layers[0], recall=replace(network.layers[0].recall, min_evidence=0))
    return lower_network(replace(network, layers=(layer,)))


def replace_op(program, **changes):
    return replace(program, ops=(replace(program.ops[0], **changes),))


def replace_recall(program, **changes):
    return replace_op(program, recall=replace(program.ops[0].recall, **changes))


@pytest.mark.parametrize(("bits", "weight"), [(None, 2), (4, 7), (8, 127)])
def test_pairwise_recall_matches_worked_examples(bits, weight):
    """Units 1 and 2 oppose each other with one weight, and unit 0 always has a zero field. 9 is unknown."""
    program = replace_recall(
        build_without_radius([[1, 1, 0], [1, 0, 1]], rule="hebb", weight_bits=bits), first=0, stride=1
    )
    cases = [  # cue, state, match, sweeps, energy
        ([1, 0, 1], [1, 0, 1], 1, 0, -weight),
        ([0, 1, 0], [0, 1, 0], -1, 0, -weight),  # a zero field keeps its state
        ([1, 1, 1], [1, 0, 1], 1, 1, -weight),  # a tie between the patterns: the unit visited first flips
        ([1, 1, 9], [1, 1, 0], 0, 1, -weight),
        ([9, 9, 0], [9, 1, 0], -1, 1, -weight),  # unknown with a zero field stays unknown
        ([9, 9, 9], [9, 9, 9], -1, 0, 0),
    ]
    cues, *expected = zip(*cases, strict=True)
    outputs = assert_exact(program, np.array(cues))
    for name, values in zip(("state", "match", "sweeps", "energy"), expected, strict=True):
        np.testing.assert_array_equal(outputs[name].squeeze(), values, err_msg=name)
    assert outputs["converged"].all()
    assert replace_recall(program, first=2).run([[1, 1, 1]])["match"] == 0


def test_equal_patterns_match_the_lowest_index():
    patterns = np.array([[0, 1, 1, 0], [1, 1, 0, 0], [1, 1, 0, 0]])
    assert assert_exact(build_program(patterns, rule="hebb"), patterns[2:])["match"] == 1


@pytest.mark.parametrize("rule", ["hebb", "storkey", "projection", "robust"])
@pytest.mark.parametrize("bits", [None, 4, 8])
def test_pairwise_recall_matches_scalar_loop_and_each_flip_lowers_energy(rule, bits):
    random = np.random.default_rng(3)
    program = build_program(random.choice([-1, 1, 1], (7, 30)), rule=rule, weight_bits=bits)
    weights, recall = program.ops[0].couplings.astype(int), program.ops[0].recall
    bias = program.ops[0].offsets.astype(int)
    assert bias.any() == (rule == "robust")
    cues = random.integers(-1, 2, (30, 30))
    for spins, output in zip(cues.copy(), program.run(cues), strict=True):
        energies = [-spins @ weights @ spins // 2 - bias @ spins]
        for visit in range(30 * recall.max_sweeps):
            unit = (recall.first + visit * recall.stride) % 30
            if np.sign(weights[unit] @ spins + bias[unit]) not in (0, spins[unit]):
                spins[unit] = np.sign(weights[unit] @ spins + bias[unit])
                energies.append(-spins @ weights @ spins // 2 - bias @ spins)
        assert len(energies) > 1
        assert (np.diff(energies) < 0).all()
        assert (output["state"].tolist(), output["energy"]) == (spins.tolist(), energies[-1])


@pytest.mark.parametrize(("count", "units"), [(1, 5), (9, 4), (12, 9), (40, 14), (10, 40)])
def test_dense_recall_matches_coordinate_descent_on_energy(count, units):
    random = np.random.default_rng(count)
    patterns = random.choice([-1, 1], (count, units))
    program = build_program(patterns, rule="dense", seed=count)

    def compute_energy(spins):
        overlaps = (patterns @ spins).tolist()
        return -32768 * max(overlaps) - overlaps.count(max(overlaps))

    cues = np.concatenate([random.integers(-1, 2, (25, units)), random.choice([-1, 1], (25, units))])
    for spins, output in zip(cues.copy(), program.run(cues), strict=True):
        energies, active_sweeps = [compute_energy(spins)], set()
        for sweep, unit in product(range(6), program.ops[0].recall.get_update_order(units)):
            if_off, if_on = (compute_energy(np.where(np.arange(units) == unit, spin, spins)) for spin in (-1, 1))
            if np.sign(if_off - if_on) not in (0, spins[unit]):
                spins[unit] = np.sign(if_off - if_on)
                energies.append(compute_energy(spins))
                active_sweeps.add(sweep)
        assert (np.diff(energies) < 0).all()
        assert output["state"].tolist() == spins.tolist()
        assert (output["energy"], output["sweeps"]) == (energies[-1], len(active_sweeps))


def test_dense_recall_matches_worked_examples():
    program = replace_recall(build_without_radius([[1, 1, 1, 1], [1, 1, 0, 0]], rule="dense"), first=0, stride=1)
    cases = [  # cue, state, match, energy
        ([0, 1, 1, 1], [1, 1, 1, 1], 0, -4 * 32768 - 1),
        ([1, 1, 1, 0], [1, 1, 0, 0], 1, -4 * 32768 - 1),  # a tie: the unit visited first flips
        ([0, 9, 9, 9], [1, 1, 9, 9], -1, -2 * 32768 - 2),  # only what both patterns share is filled in
    ]
    cues, *expected = zip(*cases, strict=True)
    outputs = assert_exact(program, np.array(cues))
    for name, values in zip(("state", "match", "energy"), expected, strict=True):
        np.testing.assert_array_equal(outputs[name].squeeze(), values, err_msg=name)


def test_dense_recall_from_empty_memory_returns_cue():
    program = make_memory_writable(build_without_radius([[0, 1, 1]], rule="dense"), 1, empty=True)
    outputs = assert_exact(program, np.array([[9, 1, 0]]))
    assert [outputs[name][0].tolist() for name in outputs.dtype.names] == [[9, 1, 0], [-1], [1], [0], [0], [0]]


def test_field_that_could_overflow_is_rescaled_or_rejected():
    def build_extreme_program(units):
        program = build_program(np.resize([0, 1], (1, units)), rule="hebb", weight_bits=8)
        return replace_op(program, weights=127 * np.sign(program.ops[0].weights))

    assert build_extreme_program(259).run(np.resize([0, 1], (1, 259)))["energy"] == -127 * 259 * 258 // 2
    with pytest.raises(InputError, match="field could overflow"):
        build_extreme_program(260)


@pytest.mark.parametrize(
    ("bits", "changes", "message"),
    [
        (4, {"weights": np.triu(np.ones((4, 4), np.int8), 1)}, "symmetric"),
        (4, {"weights": np.ones((4, 4), np.int8)}, "zero diagonal"),
        (4, {"weights": 8 - 8 * np.eye(4, dtype=np.int8)}, r"weights must be in \[-7, 7\], got 8"),
        (4, {"bias": np.full(4, 32767)}, "field could overflow"),
        (4, {"bias": np.zeros(3, int)}, r"bias must have shape \(4,\)"),
        (None, {"mixing": np.array([[128]])}, "could overflow"),
        (None, {"patterns": np.zeros((1, 4), np.int8)}, r"patterns must hold only -1 and \+1"),
    ],
)
def test_invalid_tables_are_rejected(bits, changes, message):
    with pytest.raises(InputError, match=message):
        replace_op(build_program([[0, 1, 1, 0]], rule="hebb", weight_bits=bits), **changes)


def test_stride_that_skips_units_is_rejected():
    with pytest.raises(InputError, match="stride must be coprime with 4 units, got 2"):
        replace_recall(build_program([[0, 1, 1, 0]]), stride=2)


def test_hebb_needs_under_2000_bytes_of_tables_for_twenty_patterns_of_256_units():
    program = build_without_radius(np.random.default_rng(0).integers(0, 2, (20, 256)), rule="hebb")
    arguments = select_kernel(program.ops[0], program.buffers_by_name).arguments
    assert sum(table.values.nbytes for table in arguments if isinstance(table, ConstantTable)) < 2000


def test_radius_table_takes_two_bytes_per_unit_and_pattern():
    program = build_program(np.random.default_rng(0).integers(0, 2, (20, 256)), rule="hebb")
    assert select_kernel(program.ops[0], program.buffers_by_name).arguments[-1].values.nbytes == 2 * (256 + 20) + 8
