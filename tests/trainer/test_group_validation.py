"""Validation splits that keep each recording or group on one side."""

import numpy as np
import pytest

from hebbit import host
from hebbit.trainer import gradient_estimator
from hebbit.trainer.compose.pipeline import add_feature_extractor
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.mlp import MLP, MLPRegressor
from hebbit.trainer.optim.training_loop import TrainingLoop
from hebbit.trainer.optim.validation import iter_group_folds, split_validation, ungroup_single_group_strata


@pytest.mark.parametrize("seed", range(30))
def test_random_groups_are_on_one_side_and_every_class_is_trained(seed):
    rng = np.random.default_rng(seed)
    group_count = rng.integers(1, 20)
    groups = np.repeat(np.arange(group_count), rng.integers(1, 50, group_count))
    strata = rng.integers(0, 4, group_count)[groups] if seed % 2 else rng.integers(0, 4, len(groups))
    train_mask, validation_mask = split_validation(strata, 0.2, 3, rng, groups)
    assert (train_mask != validation_mask).all()
    assert not set(groups[train_mask]) & set(groups[validation_mask])
    assert set(strata[train_mask]) == set(strata)


@pytest.mark.parametrize(("groups_per_class", "expected_count"), [(1, 0), (2, 10), (5, 10), (20, 40)])
def test_group_split_is_stratified(groups_per_class, expected_count):
    groups = np.repeat(np.arange(3 * groups_per_class), 10)
    _, validation_mask = split_validation(groups % 3, 0.2, None, np.random.default_rng(0), groups)
    assert np.bincount(groups[validation_mask] % 3, minlength=3).tolist() == [expected_count] * 3


def test_class_with_one_recording_holds_out_latest_windows_and_purges_overlap():
    strata, groups = np.repeat([0, 0, 1], 10), np.repeat([0, 1, 2], 10)
    groups = ungroup_single_group_strata(strata, groups)
    train_mask, validation_mask = split_validation(strata, 0.2, 2, np.random.default_rng(0), groups)
    assert validation_mask[20:].tolist() == [False] * 8 + [True] * 2
    assert not train_mask[26:].any() and train_mask[22:26].all()
    assert sorted([validation_mask[:10].sum(), validation_mask[10:20].sum()]) == [0, 10]


@pytest.mark.parametrize("has_front", [False, True])
def test_early_stopping_holds_out_entire_groups(monkeypatch, has_front):
    splits = []

    def record_split(*arguments):
        splits.append(split_validation(*arguments))
        return splits[-1]

    monkeypatch.setattr(gradient_estimator, "split_validation", record_split)
    groups, estimator = np.repeat(np.arange(10), 10), MLP(validation=0.2, epochs=2)
    estimator = add_feature_extractor(estimator, "pca:2") if has_front else estimator
    estimator.fit(np.random.default_rng(0).normal(size=(100, 3)), groups % 2, groups=groups)
    assert np.unique(groups[splits[0][1]], return_counts=True)[1].tolist() == [10, 10]


def test_groups_of_wrong_length_are_rejected():
    with pytest.raises(InputError, match="groups must be 4 integers"):
        MLP().fit(np.eye(4), [0, 1, 0, 1], groups=[0, 1])


@pytest.mark.parametrize("seed", range(10))
def test_group_folds_hold_out_each_sample_once_and_keep_every_class(seed):
    rng = np.random.default_rng(seed)
    group_classes = np.repeat(np.arange(4), [1, *rng.integers(2, 7, 3)])
    groups = rng.permutation(np.repeat(np.arange(len(group_classes)), rng.integers(2, 20, len(group_classes))))
    strata = group_classes[groups]
    train_masks, validation_masks = zip(*iter_group_folds(strata, groups, 4, rng), strict=True)
    assert (np.sum(validation_masks, axis=0) == 1).all()
    for mask in train_masks:
        assert set(strata[mask]) == {0, 1, 2, 3}
        assert set(groups[mask]) & set(groups[~mask]) <= {0}  # the only group of its class


@pytest.mark.parametrize("estimator", [MLP(grow=True, hidden=(4,), epochs=2), MLPRegressor(hidden=(4,), time=0.2)])
def test_size_and_epoch_searches_hold_out_entire_groups(monkeypatch, estimator):
    run, trained_indices = TrainingLoop.run, []
    monkeypatch.setattr(
        TrainingLoop, "run", lambda loop, model: trained_indices.append(loop.indices) or run(loop, model)
    )
    groups = np.repeat(np.arange(10), 10)
    estimator.fit(np.random.default_rng(0).normal(size=(100, 3)), groups % 2, groups=groups)
    assert trained_indices
    for indices in trained_indices:
        assert sorted(np.bincount(groups[indices], minlength=10)) == [0] * 2 + [10] * 8


def test_rejection_rate_holds_for_new_recordings(tmp_path):
    rng = np.random.default_rng(0)
    centers = rng.normal(0, 300, (3, 6))

    def make_recording(center):
        return (center + rng.normal(0, 25, 6) + rng.normal(0, 10, (40, 6))).astype(int)

    for label, center in zip(("idle", "walk", "run"), centers, strict=True):
        (tmp_path / label).mkdir()
        for index in range(8):
            path = tmp_path / label / f"{index}.csv"
            np.savetxt(path, make_recording(center), fmt="%d", delimiter=",", header="a,b,c,d,e,f", comments="")
    model = host.train(tmp_path, model="mlp", reject=0.05)
    familiar = np.concatenate([make_recording(center) for center in centers for _ in range(40)])
    assert list(model.predict(familiar)).count(None) < 0.1 * len(familiar)
    assert list(model.predict(rng.normal(0, 300, (200, 6)).astype(int))).count(None) > 190


def test_rejection_rate_holds_for_overlapping_windows_of_one_recording():
    rng = np.random.default_rng(0)

    def make_signal(class_index, sample_count):
        return rng.normal(100 * class_index, 20 * (class_index + 1), (sample_count, 3)).astype(int)

    x = np.concatenate([make_signal(index, 1500) for index in range(3)])
    model = host.train(x, np.repeat(["idle", "walk", "run"], 1500), model="mlp", reject=0.05, window=64, hop=64)
    predictions = [label for index in range(3) for label in model.predict(make_signal(index, 20_000))]
    assert 0 < predictions.count(None) < 0.1 * len(predictions)
