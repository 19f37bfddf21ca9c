"""The associator and the bidirectional memory."""

import numpy as np
import pytest

from hebbit.codegen.lowering import lower_network
from hebbit.host.checks.memory import make_cues
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.memories.associator import Associator
from hebbit.trainer.memories.bam import BAM
from support.targets import assert_exact

ORTHOGONAL = (-1) ** np.bitwise_count(np.arange(16)[:, None] & np.arange(16)).astype(int)  # Hadamard's matrix


def make_spins(*shape):
    return np.random.default_rng(shape).choice([-1, 1], shape)


def test_hebb_with_forgetting_matches_worked_example():
    model = Associator(rule="hebb", forgetting=0.5).fit([[1, 1], [1, 0]], [[1], [0]])
    assert model.weights_.tolist() == [[0.25 - 0.5], [0.25 + 0.5]]


def test_delta_rule_epoch_equals_sequential_updates():
    keys, targets, weights = make_spins(5, 8), make_spins(5, 3), np.zeros((8, 3))
    for key, target in [*zip(keys, targets, strict=True)] * 2:
        weights += np.outer(key, target - key @ weights) / 8
    np.testing.assert_allclose(Associator(rule="delta", epochs=2).fit(keys, targets).weights_, weights, atol=1e-12)


def test_hebb_is_exact_on_orthogonal_keys():
    targets = make_spins(16, 9)
    model = Associator(rule="hebb").fit(ORTHOGONAL, targets)
    np.testing.assert_allclose(ORTHOGONAL @ model.weights_, targets)
    np.testing.assert_array_equal(assert_exact(lower_network(model.network_), ORTHOGONAL)["partner"], targets)


@pytest.mark.parametrize(("rule", "off", "on"), [("delta", 0, 1), ("pseudo-inverse", 0, 255)])
def test_delta_and_pseudo_inverse_are_exact_on_independent_keys(rule, off, on):
    keys, targets = make_spins(24, 37), make_spins(24, 11)
    assert (Associator(rule="hebb").fit(keys, targets).predict(keys) != targets).any()
    raw_keys, raw_targets = (np.where(side > 0, on, off) for side in (keys, targets))
    model = Associator(rule=rule).fit(raw_keys, raw_targets)
    np.testing.assert_allclose(keys @ model.weights_, targets, atol=2e-3)
    np.testing.assert_array_equal(assert_exact(lower_network(model.network_), raw_keys)["partner"], raw_targets)


def test_forgetting_keeps_latest_pairs():
    keys, targets = make_spins(200, 64), make_spins(200, 32)
    plain, forgetful = (Associator(rule="hebb", forgetting=fraction).fit(keys, targets) for fraction in (0, 0.2))
    assert (plain.predict(keys[-2:]) != targets[-2:]).any()
    assert (forgetful.predict(keys[-2:]) == targets[-2:]).all()
    assert (forgetful.predict(keys[:20]) == targets[:20]).mean() < 0.6


def test_autoassociator_denoises_and_completes_keys():
    keys = make_spins(4, 64)
    cues = make_cues(keys, flip=0.05)[0]
    cues[:, :8] = 0
    np.testing.assert_array_equal(lower_network(Associator().fit(keys).network_).run(cues)["pattern"], keys)


def test_bam_weights_match_worked_example():
    weights = BAM().fit([[1, 0], [1, 1]], [[1], [0]]).network_.layers[0].weights
    assert weights.tolist() == [[0, 0, 0], [0, 0, -2], [0, -2, 0]]


@pytest.mark.parametrize(("off", "bits"), [(-1, 8), (0, 4)])
def test_bam_recalls_either_side_from_the_other(off, bits):
    x, y = (np.maximum(side, off) for side in (make_spins(4, 70), make_spins(4, 50)))
    model = BAM(weight_bits=bits).fit(x, y)
    noisy_x, noisy_y = (make_cues(side, flip=0.1)[0] for side in (x, y))
    for recalled in (model.predict(noisy_x), model.predict(y=noisy_y)):
        np.testing.assert_array_equal(np.hstack(recalled), np.hstack([x, y]))
    join = model.network_.signature.join
    outputs = assert_exact(lower_network(model.network_), np.concatenate([join(noisy_x, None), join(None, noisy_y)]))
    assert outputs["match"].ravel().tolist() == [0, 1, 2, 3] * 2


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (BAM(), None, "stores pairs"),
        (BAM(), [[0, 1]], r"shape \(1, 2\)"),
        (BAM(), [[-1], [1]], "hold 3"),
        (Associator(), ["a", "b"], "row of numbers"),
        (Associator(rule="oja"), None, "rule is 'oja'"),
        (Associator(forgetting=0.1), None, "only the hebb rule"),
    ],
)
def test_invalid_input_raises_input_error(model, y, message):
    with pytest.raises(InputError, match=message):
        model.fit([[0, 1], [1, 1]], y)
