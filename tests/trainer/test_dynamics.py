import numpy as np
import pytest

from hebbit.trainer.core.errors import InputError
from hebbit.trainer.dynamics import ANFIS, NARX, Controller, Elman
from hebbit.trainer.dynamics.anfis import FuzzyRules
from hebbit.trainer.dynamics.cell import RecurrentCell
from hebbit.trainer.dynamics.series import make_lag_matrix

U, Y = np.random.default_rng(0).normal(size=(2, 60, 1))


def compute_numeric_jacobian(function, values):
    """Return central differences, with `values` along the last axis."""
    deltas = 1e-6 * np.eye(values.size).reshape(-1, *values.shape)
    return np.stack([(function(values + delta) - function(values - delta)) / 2e-6 for delta in deltas], axis=-1)


def test_lag_matrix_is_newest_first_and_padded_with_first_sample():
    assert make_lag_matrix(np.array([[1], [2], [3]]), 2).tolist() == [[1, 1], [2, 1], [3, 2]]


@pytest.mark.parametrize("feedback_indices", [[], [0, 1, 2, 3], [5, 6, 7]], ids=["nothing", "outputs", "hidden units"])
def test_cell_jacobian_matches_finite_differences(feedback_indices):
    rng, size = np.random.default_rng(1), len(feedback_indices)
    hidden_weights, output_weights = rng.normal(0, 0.3, (3 + size, 3)), rng.normal(0, 0.25, (6 + size, 2))
    cell, inputs = (
        RecurrentCell(hidden_weights, output_weights, np.array(feedback_indices, int), np.zeros(size)),
        rng.normal(size=(300, 2)),
    )
    expected = compute_numeric_jacobian(lambda weights: cell.replace_weights(weights).run(inputs)[2], cell.weights)
    np.testing.assert_allclose(np.concatenate(list(cell.iter_jacobians(*cell.run(inputs)))), expected, atol=1e-6)


def test_membership_gradients_match_finite_differences():
    rng = np.random.default_rng(2)
    x, targets, start = rng.random((40, 2)), rng.random((40, 2)), rng.random((2, 3, 2))
    rules = FuzzyRules(start[0], np.exp(start[1]))
    rules.solve(x, targets)
    rules.compute_gradients(x, targets)

    def compute_loss(values):
        rules.centers.value, rules.log_widths.value = values
        return np.square(rules.infer(x)[2] - targets).sum() / 2 / len(x)

    actual = np.ravel([rules.centers.gradient, rules.log_widths.gradient])
    np.testing.assert_allclose(actual, compute_numeric_jacobian(compute_loss, start), atol=1e-8)


@pytest.mark.parametrize("rule", ["one-step", "free"])
def test_narx_without_hidden_units_fits_linear_plant(rule):
    y = np.zeros_like(U)
    for t in range(len(U) - 1):
        y[t + 1] = 0.5 * y[t] + U[t]
    assert NARX(rule=rule, order=1, hidden=()).fit(U, y).score(U, y) > 0.99999


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (NARX(order=0), "order is 0"),
        (NARX(order=30), "the time series has 60 samples"),
        (NARX(rule="open"), "choose from one-step, free"),
        (NARX(hidden=(4, 4)), "one layer"),
        (NARX(weight_bits=8), "weight_bits is 8"),
        (NARX(order=20, hidden=(32,)), "limit is 1,000"),
        (Elman(hidden=()), "1 to 32 units"),
        (ANFIS(hidden=(65,)), "1 to 64 units"),
        (Controller(limits=(1, -1)), "the lowest and the highest"),
        (Controller(limits=(50, 60)), "the recorded inputs run from"),
        (Controller(pole=1), "pole is 1"),
    ],
)
def test_invalid_options_raise_input_error(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(U, Y)
