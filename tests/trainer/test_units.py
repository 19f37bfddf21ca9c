import numpy as np
import pytest
from sklearn.datasets import load_digits, load_wine

from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.serialization import serialize_record
from hebbit.trainer.units import Adaline, Madaline, Perceptron
from hebbit.trainer.units.normalizer import InputNormalizer
from support.datasets import make_blobs

XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
every_model = pytest.mark.parametrize("model", [Perceptron, Adaline, Madaline])


def compute_sums(model, x):
    return model.network_.trace(x)["dense1"]


def rescale_features(x, y):
    return np.column_stack([1000 + x[:, 0] / 5, 0.001 + x[:, 1] / 1e5, np.full(len(x), 7.0)]), np.array(list("cab"))[y]


@every_model
def test_raw_units_with_outlier_are_learned(model):
    x, y = rescale_features(*make_blobs(300))
    x[0, :2] = 1e9
    assert model().fit(x, y).score(*rescale_features(*make_blobs(500, seed=1))) > 0.95


@every_model
def test_network_depends_only_on_seed(model):
    def fit_and_serialize(fitted):
        return serialize_record(fitted.fit(*make_blobs(60)).network_, np.ndarray.tolist)

    again = model(epochs=3, seed=1).fit(*make_blobs(40, seed=2))
    assert (
        fit_and_serialize(again)
        == fit_and_serialize(model(epochs=3, seed=1))
        != fit_and_serialize(model(epochs=3, seed=2))
    )


def test_perceptron_update_matches_worked_example():
    model = Perceptron()
    model.weights_ = np.float32([[1, 0], [0, 0], [0, 1]])
    x, d = np.float32([[3, 1], [-2, 1]]), np.float32([[0, 0], [1, 0], [0, 1]])
    # The first sample goes to unit 0 in place of unit 1. The second is right by the margin, once unit 2 is stronger.
    assert model.compute_update(x[:1], d[:, :1]).tolist() == [[-3, -1], [3, 1], [0, 0]]
    model.weights_[2, 1] = 2
    assert not model.compute_update(x[1:], d[:, 1:]).any()


@pytest.mark.parametrize(("sample_count", "features", "classes"), [(40, 2, 2), (500, 2, 2), (1000, 10, 2), (500, 5, 4)])
@pytest.mark.parametrize("seed", range(3))
def test_perceptron_converges_on_separable_data(sample_count, features, classes, seed, caplog):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (sample_count, features))
    scores = x @ rng.normal(size=(features, classes))
    has_margin = np.diff(np.sort(scores))[:, -1] > 0.05 * scores.std()
    x, y = x[has_margin], scores[has_margin].argmax(axis=1)
    model = Perceptron().fit(x, y)
    assert model.converged_ and model.score(x, y) == 1 and not caplog.text


def test_unconverged_perceptron_warns_and_keeps_best_weights(caplog):
    model = Perceptron().fit(*XOR)
    assert (model.converged_, model.errors_, model.score(*XOR)) == (False, 1, 0.75)
    assert "has not converged" in caplog.text and "1 of 4" in caplog.text
    x, y = make_blobs(200, std=2.5)
    scores = [Perceptron(epochs=epochs).fit(x, y).score(x, y) for epochs in range(1, 25)]
    assert scores == sorted(scores) and scores[0] < scores[-1]


@pytest.mark.parametrize(("options", "tolerance"), [({}, 0.002), ({"epochs": 1000}, 0.02)])
def test_adaline_reaches_least_squares(options, tolerance):
    x, y = load_wine(return_X_y=True)
    ones = np.column_stack([x, np.ones(len(x))])
    best = ones @ np.linalg.lstsq(ones, 2 * np.eye(3)[y] - 1)[0]
    assert np.abs(compute_sums(Adaline(**options).fit(x, y), x) - best).max() < tolerance


def test_adaline_step_removes_learning_rate_fraction_of_error():
    model = Adaline(learning_rate=0.25).partial_fit([[3, 4]], [1], classes=[0, 1])
    assert compute_sums(model, [[3, 4]]).tolist() == [[-0.25, 0.25]]


@pytest.mark.parametrize(("rule", "hidden"), [("and", 2), ("or", 2), ("majority", 3), ("majority", 5)])
def test_madaline_learns_xor(rule, hidden):
    for seed in range(10):
        model = Madaline(rule=rule, hidden=hidden, seed=seed).fit(*XOR)
        votes = (compute_sums(model, XOR[0]) >= 0).sum(axis=1)
        fired = {"and": votes == hidden, "or": votes > 0, "majority": votes > hidden / 2}[rule]
        assert model.converged_ and model.predict(XOR[0]).tolist() == fired.tolist() == XOR[1]


@pytest.mark.parametrize(("rule", "expected"), [("or", [0, 0, 0]), ("majority", [0, 0, 1]), ("and", [2, 0, 1])])
def test_madaline_updates_only_adalines_nearest_to_flipping(rule, expected):
    model = Madaline(rule=rule, hidden=3)
    model.weights_ = np.float32([[-3], [2], [-1]])
    assert model.compute_update(np.float32([[1]]), np.float32([[0], [1]])).ravel().tolist() == expected


@every_model
def test_partial_fit_learns_from_single_samples(model):
    estimator, (x, y) = model(), rescale_features(*make_blobs(300))
    for row in range(len(x)):
        assert estimator.partial_fit(x[[row]], y[[row]], classes=list("abc")) is estimator
    assert estimator.score(*rescale_features(*make_blobs(500, seed=1))) > 0.93


@every_model
def test_partial_fit_continues_from_fit(model):
    x, y = load_digits(return_X_y=True)
    estimator = model().fit(x[:1000], y[:1000]).partial_fit(x[1000:1010], y[1000:1010])
    assert estimator.score(x[1010:], y[1010:]) > 0.85


def test_partial_fit_widens_inferred_input_type():
    model = Perceptron().partial_fit([[200]], [0], classes=[0, 1])
    types = [model.partial_fit([[value]], [1]).network_.signature.input_type for value in (3, -4, 3, 0.5, 3)]
    assert types == ["int32", "int32", "int32", "float32", "float32"]
    with pytest.raises(InputError, match="uint8 cannot hold"):
        Perceptron(input_type="uint8").fit([[0], [1]], [0, 1]).partial_fit([[-4]], [1])


def test_merged_normalizer_preserves_sums():
    rng = np.random.default_rng(0)
    x, weights = rng.random((50, 4), np.float32), rng.normal(size=(2, 5))
    x[:, 0], x[:20, 1] = 7, 1  # a constant feature, and one whose range is inverted
    old = InputNormalizer.from_samples(x, (4,))
    new = old.merge(InputNormalizer.from_samples(rng.normal(0, 9, (30, 4)).astype(np.float32), (4,)))
    weights[:, 0] = 0
    assert np.allclose(new.transform(x) @ new.convert_weights(weights, old).T, old.transform(x) @ weights.T, atol=1e-4)


@every_model
def test_invalid_batch_raises_and_leaves_weights_unchanged(model):
    with pytest.raises(InputError, match="give classes="):
        model().partial_fit(*XOR)
    estimator = model().partial_fit(*XOR, classes=[0, 1])
    before = estimator.weights_.copy()
    for arguments, message in [
        (([[0, 9]], [2]), "not among the classes"),
        (([[0, 9, 1]], [1]), "takes 2 features"),
        (([[0, np.nan]], [1]), "NaN"),
        (([[0, 9]], [1], [0, 1, 2]), "call fit to start again"),
    ]:
        with pytest.raises(InputError, match=message):
            estimator.partial_fit(*arguments)
    assert (estimator.weights_ == before).all()


@pytest.mark.parametrize(
    "model",
    [
        Perceptron(epochs=0),
        Perceptron(patience=0),
        Adaline(learning_rate=2),
        Madaline(rule="x"),
        Madaline(hidden=(2, 2)),
    ],
)
def test_invalid_options_raise_input_error(model):
    with pytest.raises(InputError, match=r"give|choose"):
        model.fit(*XOR)
