import numpy as np
import pytest

from hebbit import host
from hebbit.codegen.lowering import lower_network
from hebbit.host.checks.memory import fit_memory, make_cues, recall_rate
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.memories.hopfield import Hopfield
from support.cli import run_cli_error, run_cli_json, run_cli_ok


def make_random_patterns(count, units):
    return np.random.default_rng(0).integers(0, 2, (count, units))


@pytest.mark.parametrize("values", [(0, 1), (-1, 1), (0, 255), (False, True)])
def test_cues_have_exactly_the_requested_flip_count(values):
    images = np.random.default_rng(0).choice(values, (3, 5, 5))
    cues, expected = make_cues(images, flip=0.15, repeat=2, seed=1)
    np.testing.assert_array_equal(expected, np.tile(images.reshape(3, 25), (2, 1)))
    assert (cues != expected).sum(axis=1).tolist() == [4] * 6
    assert set(cues.flat) == set(values)
    assert (cues[:3] != cues[3:]).any()
    np.testing.assert_array_equal(cues, make_cues(images, flip=0.15, repeat=2, seed=1)[0])


@pytest.mark.parametrize("options", [{"flip": 10}, {"flip": np.nan}, {"flip": 0, "repeat": 0}])
def test_invalid_noise_options_are_rejected(options):
    with pytest.raises(InputError, match=list(options)[-1]):
        make_cues([[0, 1]], **options)


def test_recall_rate_counts_only_exact_states():
    assert recall_rate([[0, 1], [1, 1], [0, 0], [1, 0]], [[0, 1], [1, 0], [1, 1], [1, 1]]) == 0.25


@pytest.mark.parametrize(
    ("count", "rule", "bits"), [(200, "dense", None), (4, "hebb", 4), (22, "storkey", 4), (50, "robust", 4)]
)
def test_fit_memory_selects_cheapest_rule_with_full_recall(count, rule, bits):
    patterns, estimator = make_random_patterns(count, 128), Hopfield(weight_bits=bits)
    network, program, report = fit_memory(estimator, patterns)
    assert (report.rule, report.weight_bits, report.lost) == (rule, bits, ())
    assert f"holds all {count} patterns, and tolerates {report.noise:.0%} noise" in str(report)
    cues, expected = make_cues(patterns, flip=0.1, repeat=10, seed=5)
    assert recall_rate(program.run(cues)["state"], expected) >= 0.95
    assert (estimator.rule, estimator.network_) == (None, network)


@pytest.mark.parametrize(
    ("rule", "bits", "count", "fraction"),
    [("robust", 4, 112, 0.95), ("dense", None, 1000, 0.99), ("storkey", 4, 64, 0.95)],
)
def test_capacity_at_256_units(rule, bits, count, fraction):
    patterns = make_random_patterns(count, 256)
    program = lower_network(Hopfield(rule=rule, weight_bits=bits).fit(patterns).network_)
    cues, expected = make_cues(patterns, flip=0.1, repeat=3)
    assert recall_rate(program.run(cues)["state"], expected) >= fraction


def test_correlated_patterns_are_recalled_with_default_options():
    patterns = np.random.default_rng(1).integers(0, 2, 256) ^ (np.random.default_rng(2).random((95, 256)) < 0.04)
    cues, expected = make_cues(patterns, flip=0.1, repeat=5, seed=7)
    assert recall_rate(fit_memory(Hopfield(), patterns)[1].run(cues)["state"], expected) >= 0.98


def test_unstable_patterns_are_reported():
    patterns = make_random_patterns(14, 64)
    _, program, report = fit_memory(Hopfield(rule="hebb"), patterns)
    assert report.lost == tuple(np.flatnonzero(program.run(patterns)["match"].ravel() != np.arange(14)))
    assert f"LOST {len(report.lost)} of the 14 patterns" in str(report)


def test_memory_without_noise_tolerance_is_reported():
    _, _, report = fit_memory(Hopfield(rule="projection"), make_random_patterns(30, 16))
    assert "does not reliably correct any noise" in str(report)


def test_rule_that_would_overflow_is_rejected():
    alike = np.zeros((530, 2048), np.uint8)
    alike[::2, :8] = 1
    with pytest.raises(InputError, match="energy could overflow"):
        fit_memory(Hopfield(rule="hebb"), alike)


@pytest.mark.parametrize(("model", "cues"), [("associator", 8), ("bam", 16)])
def test_pair_memory_runs_in_every_command(model, cues, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, y = np.hsplit(make_random_patterns(4, 112), [64])
    np.savez("pairs.npz", x=x.reshape(4, 8, 8), y=y)
    np.save("x.npy", x)
    assert "holds all 4 pairs" in run_cli_ok("train", "pairs.npz", "-o", "m.hebbit", "--model", model)
    noisy = ("m.hebbit", "pairs.npz", "--flip", "0.05", "--repeat", "2")
    assert run_cli_json("eval", *noisy) == {"patterns": cues, "accuracy": 1, "float_accuracy": 1, "out_of_range": 0}
    assert run_cli_json("eval", "m.hebbit", "pairs.npz", "--flip", "0.6")["accuracy"] < 0.5
    actual = run_cli_json("verify", *noisy, "--port", "native")
    assert (actual["patterns"], actual["mismatches"], actual["accuracy"]) == (cues, 0, 1)
    header, *rows = (line.split(",") for line in run_cli_ok("predict", "m.hebbit", "x.npy").splitlines())
    np.testing.assert_array_equal(np.array(rows, int)[:, header.index("y_0") : header.index("y_47") + 1], y)
    assert "arrays x and y" in run_cli_error("eval", "m.hebbit", "x.npy")


def test_bam_with_equal_sized_sides_distinguishes_them_by_name(tmp_path):
    pairs = make_random_patterns(3, 96)
    x, y = np.hsplit(pairs, 2)
    model = host.train(x, y, model="bam")
    for side in ({"x": x}, {"y": y}):
        np.savez(tmp_path / "side.npz", **side)
        np.testing.assert_array_equal(model.predict(tmp_path / "side.npz"), pairs)


@pytest.mark.parametrize("model", ["associator", "bam"])
def test_unstable_pairs_are_reported(model):
    assert "of the 40 pairs" in host.train(*np.hsplit(make_random_patterns(40, 24), 2), model=model).report


def test_associator_without_y_stores_its_keys():
    images = make_random_patterns(5, 64).reshape(5, 8, 8)
    model = host.train(images, model="associator")
    np.testing.assert_array_equal(model.predict(images), images)
    assert host.evaluate(model, images, flip=0.05).score == 1


@pytest.mark.parametrize("options", [{"model": "hopfield"}, {"model": "hopfield", "learn": 9}, {"model": "associator"}])
def test_patterns_with_other_values_are_rejected(options):
    spins = np.vstack([np.ones(32, int), np.random.default_rng(0).choice([-1, 1], (2, 32))])
    memory = host.train(spins, **options)
    assert host.evaluate(memory, spins[:1], flip=0.05).score == 1  # though this pattern shows only one value
    with pytest.raises(InputError, match="holds the value 0, but this memory recalls patterns of -1 and 1"):
        host.evaluate(memory, (spins + 1) // 2)


def test_partners_with_other_values_are_rejected():
    x, y = np.random.default_rng(0).choice([-1, 1], (2, 3, 32))
    with pytest.raises(InputError, match="holds the value 0"):
        host.evaluate(host.train(x, y, model="associator"), x, (y + 1) // 2)
