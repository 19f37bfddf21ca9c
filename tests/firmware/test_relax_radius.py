"""The match radius and the distance: their values in the reference, and equality on every target."""

from dataclasses import replace
from math import comb, log2

import numpy as np
import pytest

from hebbit import host
from hebbit.codegen.lowering import lower_network
from hebbit.host.checks.memory import make_cues
from hebbit.trainer.layers.evidence import compute_evidence, compute_radii
from hebbit.trainer.memories.hopfield import RULES, Hopfield
from support.targets import assert_exact

UNKNOWN = 2


def make_patterns(pattern_count, unit_count, density=0.5, seed=0):
    return (np.random.default_rng(seed).random((pattern_count, unit_count)) < density).astype(np.uint8)


def build_program(patterns, rule="dense"):
    return lower_network(Hopfield(rule=rule).fit(patterns).network_)


def make_boundary_cues(patterns):
    """Return cues from exact to unrelated, complete and partial, so that many are near the radius."""
    rng = np.random.default_rng(1)
    sources = patterns[np.arange(40) % len(patterns)]
    cues = sources ^ (rng.random(sources.shape) < np.linspace(0, 0.55, len(sources))[:, None])
    partial = np.where(rng.random(cues.shape) < rng.random((len(cues), 1)), UNKNOWN, cues)
    return np.concatenate([cues, partial, np.tile([[0], [1], [UNKNOWN]], patterns.shape[1])])


def test_evidence_equals_hypergeometric_log_probability():
    expected = -8 * log2(comb(30, 20) * comb(170, 25) / comb(200, 45))
    assert compute_evidence(*np.array([200, 45, 30, 20]), 256) == pytest.approx(expected, abs=5)


@pytest.mark.parametrize(
    ("pattern_count", "unit_count", "density"),
    [(3, 25, 0.5), (4, 64, 0.5), (500, 256, 0.5), (60, 256, 0.1), (5, 2048, 0.5)],
)
def test_unrelated_cues_rarely_match_and_noisy_cues_match(pattern_count, unit_count, density):
    patterns = make_patterns(pattern_count, unit_count, density)
    program = build_program(patterns)
    for cue_density in {0.5, density}:
        assert (program.run(make_patterns(1000, unit_count, cue_density, seed=1))["match"] >= 0).mean() <= 0.01
    outputs = program.run(make_cues(patterns, flip=0.1)[0])
    assert outputs["match"].ravel().tolist() == list(range(pattern_count))
    assert (outputs["distance"] == round(0.1 * unit_count)).all()


@pytest.mark.parametrize("rule", RULES)
def test_constant_cues_do_not_match_and_distance_is_to_nearest_pattern(rule):
    patterns = make_patterns(4, 96, 0.3)
    outputs = build_program(patterns, rule).run(np.tile([[0], [1], [UNKNOWN]], 96))
    on_counts = patterns.sum(axis=1)
    assert outputs["match"].ravel().tolist() == [-1, -1, -1]
    assert outputs["distance"].ravel().tolist() == [on_counts.min(), 96 - on_counts.max(), 0]


def test_partial_cue_matches_only_with_enough_known_bits():
    patterns = make_patterns(1, 128)
    cues = np.where(np.arange(128) < np.array([[0], [4], [32]]), patterns, UNKNOWN)
    assert build_program(patterns).run(cues)["match"].ravel().tolist() == [-1, -1, 0]


def test_reported_radius_is_max_matching_distance():
    pattern = np.arange(128)[None] % 2
    model = host.train(pattern, model="hopfield")
    radius = compute_radii(pattern, model.program.ops[0].recall.min_evidence)[0]
    assert f"match radius is {radius} of 128 bits" in model.report
    assert model.run(pattern ^ (np.arange(128) < [[radius], [radius + 1]]))["match"].ravel().tolist() == [0, -1]


@pytest.mark.parametrize(
    ("rule", "unit_count", "density"),
    [("dense", 70, 0.15), ("dense", 1100, 0.5), ("hebb", 70, 0.5), ("robust", 40, 0.3)],
)
def test_cues_near_radius_are_exact_on_every_target(rule, unit_count, density):
    patterns = make_patterns(3, unit_count, density)
    outputs = assert_exact(build_program(patterns, rule), make_boundary_cues(patterns))
    assert set(outputs["match"].flat) == {-1, 0, 1, 2}


def test_learning_memory_equals_fixed_memory_of_same_patterns():
    patterns = make_patterns(3, 70)
    cues = make_boundary_cues(patterns)
    actual = assert_exact(host.train(patterns, model="hopfield", learn=200).program, cues)
    expected = build_program(patterns).run(cues)
    for name in ("match", "distance"):
        np.testing.assert_array_equal(actual[name], expected[name])


def test_empty_memory_reports_unit_count_as_distance():
    patterns = make_patterns(2, 40)
    outputs = assert_exact(host.train(patterns, model="hopfield", learn=4, empty=True).program, patterns)
    assert outputs["distance"].ravel().tolist() == [40, 40]


def test_bam_matches_exact_short_side_and_rejects_noise():
    x, y = make_patterns(2, 64), np.array([[0, 1, 0, 1], [0, 0, 1, 1]])
    program = host.train(x, y, model="bam").program
    cues = [program.signature.join(None, y), program.signature.join(make_patterns(20, 64, seed=1), None)]
    assert assert_exact(program, np.concatenate(cues))["match"].ravel().tolist() == [0, 1] + [-1] * 20


@pytest.mark.parametrize("rule", ["dense", "hebb", "storkey"])
def test_memory_without_min_evidence_has_no_radius_or_distance(rule):
    patterns = make_patterns(1, 40)
    network = Hopfield(rule=rule).fit(patterns).network_
    layer = replace(network.layers[0], recall=replace(network.layers[0].recall, min_evidence=0))
    outputs = assert_exact(lower_network(replace(network, layers=(layer,))), make_cues(patterns, flip=0.45)[0])
    assert "distance" not in outputs.dtype.names
    assert outputs["match"].item() == 0
