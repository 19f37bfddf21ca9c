import numpy as np
import pytest

from hebbit.codegen.ir import Buffer
from hebbit.codegen.lowering import lower_network
from hebbit.codegen.ops.reject import RejectionOp
from hebbit.codegen.program import Program
from hebbit.trainer.compose.rejection import add_rejection
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.layers.distance import UNKNOWN
from hebbit.trainer.mlp import MLP
from hebbit.trainer.optim.kmeans import fit_kmeans
from support.programs import make_single_layer_program
from support.targets import assert_exact


def test_rejection_op_accepts_distances_up_to_limit():
    """The guess is always class 1. A distance of exactly the limit is accepted, also to another class's prototype."""
    base = make_single_layer_program(np.zeros((5, 2)), [0, 1], 8)
    prototypes = np.array([[[0] * 5, [100] * 5], [[200] * 5, [255] * 5]], np.uint8)
    op = RejectionOp(inputs=("input", "winner"), outputs=("final",), prototypes=prototypes, limit=25)
    final = Buffer(name="final", type="int32", size=1, area="output")
    program = Program(signature=base.signature, buffers=(*base.buffers, final), ops=(*base.ops, op))
    samples = [[3, 0, 0, 0, 4], [3, 1, 0, 0, 4], [255] * 5, [100, 100, 100, 95, 100], [200, 200, 200, 200, 206]]
    assert assert_exact(program, samples)["final"].ravel().tolist() == [1, UNKNOWN, 1, 1, UNKNOWN]


def make_blobs(seed, count):
    """Return three clusters and their labels, in features of very different magnitudes, one of them constant."""
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=count)
    return ((np.eye(3, 5)[y] * 6 + rng.normal(size=(count, 5))) * [1, 1e-4, 300, 1, 0] + [1000, 0, 0, 0, 7]), y


def test_rejection_rate_holds_on_new_samples_and_outliers_are_unknown():
    x, y = make_blobs(0, 2000)
    network = add_rejection(MLP(hidden=(8,), epochs=5).fit(x, y).network_, x, 0.05)
    program, (new, _) = lower_network(network), make_blobs(1, 4000)
    outputs = program.run(new)
    assert 0.03 < (outputs["winner"] == UNKNOWN).mean() < 0.07
    assert (outputs["winner"] == network.run(new)).mean() > 0.98
    known = outputs["winner"] != UNKNOWN
    np.testing.assert_array_equal(outputs["winner"][known], outputs["guess"][known])
    outliers = new[:5] + np.diag([50, -1, 1e6, 20, 3])  # one sensor each
    assert (assert_exact(program, np.vstack([outliers, new[:20]]))["winner"][:5] == UNKNOWN).all()


def test_image_classifier_rejects_noise():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=300)
    x = (np.stack([np.eye(24), np.eye(24)[::-1]])[y] * rng.integers(128, 256, (300, 24, 24))).astype(np.uint8)
    program = lower_network(add_rejection(MLP(hidden=(4,), epochs=2, augment=0).fit(x, y).network_, x, 0.02))
    winners = assert_exact(program, np.vstack([x[:30], rng.integers(0, 256, (10, 24, 24))]))["winner"].ravel()
    assert (winners[:30] != UNKNOWN).mean() > 0.9 and (winners[30:] == UNKNOWN).all()


@pytest.mark.parametrize(("rate", "message"), [(0, "such as 0.02"), (2, "such as 0.02"), (0.001, "at least 1,000")])
def test_rate_that_cannot_be_calibrated_is_rejected(rate, message):
    x, y = make_blobs(0, 60)
    with pytest.raises(InputError, match=message):
        add_rejection(MLP(epochs=1).fit(x, y).network_, x, rate)


def test_kmeans_matches_worked_examples():
    x = np.array([[0.0], [1], [2], [50], [52]])
    assert fit_kmeans(x, 2, np.random.default_rng(0)).tolist() == [[1], [51]]
    assert fit_kmeans(np.ones((4, 1)), 3, np.random.default_rng(0)).tolist() == [[1]]
