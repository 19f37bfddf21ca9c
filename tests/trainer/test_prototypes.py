import numpy as np
import pytest
from sklearn.datasets import load_digits

from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.serialization import serialize_record
from hebbit.trainer.layers.distance import compute_squared_distances
from hebbit.trainer.prototypes.autoencoder import Autoencoder
from hebbit.trainer.prototypes.competitive import Competitive, compute_hebb_update, compute_instar_update, select_winner
from hebbit.trainer.prototypes.lvq import LVQ, compute_lvq_update
from hebbit.trainer.prototypes.outstar import Outstar, compute_outstar_update
from hebbit.trainer.prototypes.pca import PCA
from hebbit.trainer.prototypes.rbf import RBF, RBFRegressor
from hebbit.trainer.prototypes.som import SOM, compute_topographic_error
from hebbit.trainer.registry import MODELS
from support.datasets import make_blobs

X, Y = load_digits(return_X_y=True)  # a part of optdigits
PROTOTYPE_MODELS = [model for model in MODELS.values() if ".prototypes." in model.__module__]
TEST_MASK = np.arange(len(X)) % 4 == 0


def test_competitive_rules_match_worked_example():
    w, x = np.array([[0.0, 0.0], [1.0, 1.0]]), np.array([0.8, 0.6])
    y = select_winner(w, x)
    assert y.tolist() == [False, True]
    np.testing.assert_allclose(compute_instar_update(w, x, y, 0.5), [[0, 0], [-0.1, -0.2]])
    np.testing.assert_allclose(compute_hebb_update(w + 1, x, y, 0.5, 0.1), [[-0.1, -0.1], [0.2, 0.1]])
    np.testing.assert_allclose(compute_outstar_update(w, y, np.array([3.0, -1.0]), 0.25), [[0, 0], [0.5, -0.5]])


def test_lvq_attracts_same_class_and_repels_other():
    w, assignments = np.array([[0.0], [1.0], [5.0]]), np.array([0, 1, 1])
    np.testing.assert_allclose(
        compute_lvq_update(w, assignments, np.array([[0.5]]), np.array([0])), [[0.25], [0.25], [0]]
    )


@pytest.mark.parametrize("model", [LVQ, RBF])
def test_prototype_classifier_is_accurate_on_digits(model):
    assert model().fit(X[~TEST_MASK], Y[~TEST_MASK]).score(X[TEST_MASK], Y[TEST_MASK]) >= 0.96


def test_lvq_improves_on_class_means():
    untrained, trained = (
        LVQ(hidden=(10,), learning_rate=rate).fit(X[~TEST_MASK], Y[~TEST_MASK]) for rate in (1e-6, 0.1)
    )
    assert trained.score(X[TEST_MASK], Y[TEST_MASK]) > untrained.score(X[TEST_MASK], Y[TEST_MASK]) + 0.02


@pytest.mark.parametrize("rule", ["batch", "kohonen", "instar", "hebb"])
def test_competitive_finds_clusters_and_outstar_recalls_targets(rule):
    (x, y), samples = make_blobs(300, std=0.5), np.array([[1, 20, -3], [0, 50, 3], [1, 90, 0]])
    clusters = Competitive(hidden=(3,), rule=rule, epochs=3).fit(x).predict(x)
    assert len(set(clusters)) == len(set(zip(clusters, y, strict=True))) == 3
    recalled = Outstar(hidden=(3,), rule=rule, epochs=5).fit(x, samples[y]).predict(x)
    np.testing.assert_allclose(recalled, samples[y], atol=0.01)


def test_som_errors_are_no_worse_than_minisom():
    minisom = pytest.importorskip("minisom")
    ours = SOM(hidden=(8, 8)).fit(X[~TEST_MASK])
    x, theirs = ours.network_.layers[0].apply(X), minisom.MiniSom(8, 8, 64, sigma=2.5, random_seed=0)
    with np.errstate(all="ignore"):
        theirs.pca_weights_init(x[~TEST_MASK])
        theirs.train(x[~TEST_MASK], 5, random_order=True, use_epochs=True)
    mine, other = (
        compute_squared_distances(x[TEST_MASK], w.reshape(64, 64)) for w in (ours.prototypes_, theirs.get_weights())
    )
    assert np.sqrt(mine.min(axis=1)).mean() <= np.sqrt(other.min(axis=1)).mean()
    assert compute_topographic_error(-mine, 8) <= compute_topographic_error(-other, 8)


def test_one_dimensional_som_is_ordered():
    x = np.random.default_rng(0).random((500, 1))
    assert abs(np.sign(np.diff(SOM(hidden=(1, 12)).fit(x).prototypes_[:, 0])).sum()) == 11


def test_topographic_error_matches_worked_example():
    assert compute_topographic_error(np.array([[9, 0, 0, 0, 8, 0], [0, 0, 9, 8, 0, 0]]), columns=3) == 0.5


@pytest.mark.parametrize("rule", ["exact", "oja", "sanger"])
def test_pca_matches_svd_subspace(rule):
    ours, theirs = PCA(hidden=(4,), rule=rule).fit(X).components_, np.linalg.svd(X - X.mean(axis=0), False)[2][:4]
    assert np.linalg.svd(ours @ theirs.T)[1].min() > (0.99999 if rule == "exact" else 0.995)
    if rule != "oja":
        assert np.abs(np.diag(ours @ theirs.T)).min() > 0.98


def test_pca_of_fewer_samples_than_features_is_lossless():
    assert PCA(hidden=(10,)).fit(X[:10]).predict(X[:10]).max() < 1e-6


def test_autoencoder_beats_pca_and_detects_anomalies():
    ours, linear = (model(hidden=(6,)).fit(X[~TEST_MASK]) for model in (Autoencoder, PCA))
    normal_error = ours.predict(X[TEST_MASK])
    assert normal_error.mean() < 0.8 * linear.predict(X[TEST_MASK]).mean()
    assert ours.transform(X[:3]).shape == (3, 6)
    assert ours.predict(np.random.default_rng(0).permuted(X[TEST_MASK], axis=1)).min() > np.quantile(normal_error, 0.99)


def test_out_of_range_reading_is_anomalous():
    t = np.random.default_rng(0).random(300)
    fitted = PCA(hidden=(1,)).fit(np.c_[t, 2 * t, np.full(300, 7.0)])
    normal_error, beyond, changed = fitted.predict([[1, 2, 7], [1, 9, 7], [1, 2, 8]])
    assert normal_error < 1e-4 and min(beyond, changed) > 0.02


def test_rbf_regressor_fits_smooth_function():
    x = np.random.default_rng(0).uniform(-2, 2, (900, 2))
    y = 100 + np.sin(2 * x[:, 0]) * x[:, 1]
    assert RBFRegressor().fit(x[:600], y[:600]).score(x[600:], y[600:]) > 0.99


@pytest.mark.parametrize("model", PROTOTYPE_MODELS)
def test_degenerate_data_give_finite_reproducible_networks(model):
    for x in (np.zeros((6, 3)), np.arange(6)[:, None], np.eye(6) * 1e-20, make_blobs(6)[0] * 1e20):
        one, other = (model(epochs=2).fit(x, np.arange(6) % 2).network_ for _ in range(2))
        assert serialize_record(one, np.ndarray.tolist) == serialize_record(other, np.ndarray.tolist)
        assert np.isfinite(one.run(x)).all()


@pytest.mark.parametrize("model", PROTOTYPE_MODELS)
@pytest.mark.parametrize("options", [{"hidden": (0,)}, {"hidden": ()}, {"hidden": (5000,)}, {"epochs": 0}])
def test_invalid_options_raise_input_error(model, options):
    with pytest.raises(InputError, match=next(iter(options))):
        model(**options).fit(*make_blobs(30))
