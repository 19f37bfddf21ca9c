"""The shared training infrastructure."""

import numpy as np
import pytest

from hebbit.trainer.optim.early_stopping import EarlyStopping
from hebbit.trainer.optim.levenberg_marquardt import LevenbergMarquardt
from hebbit.trainer.optim.training_loop import shuffle_batches
from hebbit.trainer.optim.validation import iter_folds, split_indices, split_validation


def test_early_stopping_counts_consecutive_losses_without_improvement():
    stopping = EarlyStopping(patience=2, improvement_ratio=0.9)
    results = [(stopping.update(loss), stopping.should_stop) for loss in (10, 9.5, 8, 8, 7.5)]
    assert results == [(True, False), (False, False), (True, False), (False, False), (False, True)]


def test_batches_cover_every_sample_once_in_even_sizes():
    batches = shuffle_batches(65, 32, np.random.default_rng(0))
    assert [len(batch) for batch in batches] == [21, 22, 22]
    assert sorted(np.concatenate(batches)) == list(range(65))


def test_split_in_time_order_holds_out_latest_and_purges_overlap():
    train_mask, validation_mask = split_validation(np.repeat([0, 1], 5), 0.2, 1, np.random.default_rng(0))
    assert np.flatnonzero(validation_mask).tolist() == [4, 9]
    assert np.flatnonzero(train_mask).tolist() == [0, 1, 2, 6, 7]


def test_folds_are_stratified_and_partition_samples():
    strata = np.repeat([0, 1, 2], [10, 5, 1])
    train_masks, validation_masks = np.array(list(iter_folds(strata, 5, np.random.default_rng(0)))).swapaxes(0, 1)
    assert (train_masks != validation_masks).all() and (validation_masks.sum(axis=0) == 1).all()
    counts = [np.bincount(strata[mask], minlength=3).tolist() for mask in validation_masks]
    assert counts == [[2, 1, 0]] * 4 + [[2, 1, 1]]


@pytest.mark.parametrize(("count", "max_count", "expected"), [(11, None, 3), (11, 2, 2), (1, None, 0)])
def test_split_indices_rounds_up_within_limits(count, max_count, expected):
    train_indices, validation_indices = split_indices(np.arange(count), 0.2, max_count)
    assert len(validation_indices) == expected and [*validation_indices, *train_indices] == list(range(count))


def test_levenberg_marquardt_recovers_exponential_decay():
    t = np.linspace(0, 4, 30)

    class ExponentialFit(LevenbergMarquardt):
        def evaluate(self, weights):
            basis = np.exp(-weights[1] * t)
            return 3 * np.exp(-0.7 * t) - weights[0] * basis, basis

        def linearize(self, weights, residuals, trace):
            jacobian = np.column_stack([trace, -weights[0] * t * trace])
            return np.zeros(2), jacobian.T @ jacobian, residuals @ jacobian

    assert ExponentialFit().minimize(np.array([1.0, 2.0]), 50) == pytest.approx([3, 0.7])
