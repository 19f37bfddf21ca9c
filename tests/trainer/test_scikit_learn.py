import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_wine
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from hebbit.trainer.estimator import Classifier
from hebbit.trainer.mlp import MLP
from hebbit.trainer.registry import MODELS

X, Y = load_wine(return_X_y=True)  # sorted by class, so folds that are not stratified score next to nothing


@pytest.mark.parametrize("model", MODELS.values())
def test_clone_has_same_options_and_estimator_type(model):
    copy = clone(model(seed=3))
    assert copy.get_params() == model(seed=3).get_params()
    assert is_classifier(copy) == issubclass(model, Classifier)
    with pytest.raises(NotFittedError):
        check_is_fitted(copy)


@pytest.mark.parametrize("name", ["threshold", "mlp"])
def test_cross_validation_is_stratified(name):
    assert cross_val_score(MODELS[name](epochs=40), X, Y, cv=3, error_score="raise").mean() > 0.85


def test_grid_search_over_pipeline_finds_accurate_model():
    labels = np.array(["a", "b", "c"], object)[Y]
    grid = {"mlp__hidden": [(8,), (16,)], "mlp__epochs": np.array([40])}
    search = GridSearchCV(make_pipeline(StandardScaler(), MLP()), grid, cv=2, scoring="f1_macro", error_score="raise")
    assert search.fit(X, labels).best_score_ > 0.85
    assert search.classes_.tolist() == ["a", "b", "c"] and search.best_estimator_[-1].n_features_in_ == 13
    assert np.mean(search.predict(X) == labels) > 0.95
