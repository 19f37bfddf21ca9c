from collections import Counter

import numpy as np
import pytest

from hebbit.codegen.lowering import lower_network
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.units import Logic
from hebbit.trainer.units.expression import evaluate_expression
from hebbit.trainer.units.separation import find_separating_weights
from hebbit.trainer.units.synthesis import enumerate_binary_rows, synthesize


def fit_and_assert_exact(x, y):
    model = Logic().fit(x, y)
    assert model.predict(x).tolist() == list(y)
    assert model.classes_[lower_network(model.network_).run(x)["winner"][:, 0]].tolist() == list(y)
    return model


@pytest.mark.parametrize(("inputs", "separable"), [(1, 4), (2, 14), (3, 104), (4, 1882)])
def test_every_function_is_exact_and_only_separable_ones_need_one_unit(inputs, separable):
    x, sizes = enumerate_binary_rows(inputs), Counter()
    for index, y in enumerate(enumerate_binary_rows(len(x)).astype(int)):
        units, votes = synthesize(x, y, 2)
        fires = np.array([*(x @ unit.weights >= unit.threshold for unit in units), np.ones(len(x))])
        assert ((fires.T @ votes).argmax(axis=1) == y).all()
        if inputs < 4 or index % 101 == 0:
            assert (fit_and_assert_exact(x, y).hidden_ == 0) == (len(units) <= 1)
        sizes[len(units)] += 1
    assert sizes[0] + sizes[1] == separable and max(sizes) == inputs


def test_separating_weights_exist_for_all_separable_functions():
    x = enumerate_binary_rows(3)
    assert (
        sum(find_separating_weights(x[y == 1], x[y == 0]) is not None for y in enumerate_binary_rows(8)[1:-1])
        == 104 - 2
    )


@pytest.mark.parametrize("inputs", [2, 3, 5, 12])
def test_parity_needs_one_hidden_unit_per_input(inputs):
    x = enumerate_binary_rows(inputs)
    assert fit_and_assert_exact(x, x.sum(axis=1) % 2).hidden_ == inputs


@pytest.mark.parametrize("inputs", [5, 6, 7, 8])
def test_wide_separable_functions_need_one_unit(inputs):
    x, rng = enumerate_binary_rows(inputs), np.random.default_rng(inputs)
    for _ in range(15):
        assert (
            fit_and_assert_exact(x, ((x - 0.5) @ rng.normal(size=inputs) > rng.normal(0, 0.3)).astype(int)).hidden_ == 0
        )


def test_sum_of_products_needs_one_unit_per_term():
    x, y, _ = evaluate_expression("a&b | c&d | e&f | g&h | i&j | k&l")
    assert fit_and_assert_exact(x, y).hidden_ == fit_and_assert_exact(x, 1 - y).hidden_ == 6


def test_random_partial_tables_of_several_classes_are_exact():
    rng = np.random.default_rng(0)
    for _ in range(80):
        x = rng.permutation(enumerate_binary_rows(rng.integers(1, 9)))
        x = x[: rng.integers(1, len(x) + 1)]
        fit_and_assert_exact(x, np.append(0, rng.integers(0, rng.integers(2, 6), len(x) - 1)))


def test_omitted_rows_reduce_unit_count():
    assert fit_and_assert_exact([[0, 0], [0, 1], [1, 0]], [0, 1, 1]).hidden_ == 0


def test_signed_inputs_text_labels_and_duplicates_are_accepted():
    assert (
        fit_and_assert_exact(
            [[-1, -1], [-1, 1], [1, -1], [1, 1], [1, 1]], ["same", "odd", "odd", "same", "same"]
        ).hidden_
        == 2
    )


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([[0, 1], [0, 2], [1, 1]], "sample 2, input 2 is 2"),
        ([[0, 1], [-1, 1], [1, 1]], "sample 2, input 1 is -1"),
        ([[0, 1], [1, 1], [0, 1]], "samples 1 and 3 have the same inputs"),
        (np.eye(3, 13), "13 inputs, but logic takes at most 12"),
    ],
)
def test_invalid_truth_table_raises_input_error(x, message):
    with pytest.raises(InputError, match=message):
        Logic().fit(x, [0, 1, 1])


@pytest.mark.parametrize(
    ("expression", "values"),
    [
        ("a or b and c", "00011111"),
        ("(a + b) * c", "00010101"),
        ("a ^ b & c", "00011110"),
        ("a || b XOR c", "01101111"),
        ("NOT a && b", "0100"),
        ("!(a ∧ ¬¬b)", "1110"),
        ("door_1 & 1 | False", "01"),
        ("(" * 5000 + "a" + ")" * 5000, "01"),
    ],
    ids=lambda text: text[:20],
)
def test_expression_evaluates_to_expected_table(expression, values):
    assert "".join(map(str, evaluate_expression(expression)[1])) == values


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("", "ends where it needs a name"),
        ("a and", "ends where it needs a name"),
        ("a b", "'b' at character 3"),
        ("a & 2", "'2' at character 5"),
        ("print(a)", r"'\(' at character 6"),
        ("(a", "never closed"),
        ("a)", "closes nothing"),
        ("1 or 0", "no inputs"),
        ("|".join(f"x{n}" for n in range(40)), "40 inputs"),
    ],
)
def test_invalid_expression_raises_input_error(expression, message):
    with pytest.raises(InputError, match=message):
        evaluate_expression(expression)
