"""Compares time-series models with a linear ARX model of the same order, and ANFIS with linear regression."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.measure import measure_cycles, print_table
from hebbit import host
from hebbit.codegen.memory_plan import plan_memory
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.dynamics.narx import NARX
from hebbit.trainer.dynamics.series import make_lag_matrix
from hebbit.trainer.regression import compute_rmse

ORDER = NARX.order
# Data, model, rule. Every other option has its default.
CASES = [
    ("cascaded_tanks", "narx", "free"),
    ("cascaded_tanks", "elman", "free"),
    ("gas_furnace", "narx", "one-step"),
    ("gas_furnace", "elman", "one-step"),
    ("concrete", "anfis", None),
]


def append_bias_column(x: Array) -> Array:
    return np.column_stack([x, np.ones(len(x))])


def predict_linear(train: Array, test: Array, rule: str | None) -> Array:
    """Fit `train` by least squares and predict `test`. Like NARX, ARX starts from the first training row."""
    if rule is None:
        return append_bias_column(test[:, :-1]) @ np.linalg.lstsq(append_bias_column(train[:, :-1]), train[:, -1])[0]
    weights = np.linalg.lstsq(append_bias_column(make_lag_matrix(train, ORDER))[ORDER - 1 : -1], train[ORDER:, -1])[0]
    history, predictions = np.tile(train[0], (ORDER, 1)), [train[0, -1]]
    for row in test[:-1]:
        history = np.vstack([[*row[:-1], predictions[-1] if rule == "free" else row[-1]], history[:-1]])
        predictions.append(np.append(history, 1) @ weights)
    return np.array(predictions)


def iter_rows(data: Path) -> Iterator[Sequence[object]]:
    for name, kind, rule in CASES:
        train, test = (data / name / f"{split}.csv" for split in ("train", "test"))
        model = host.train(train, model=kind, **({"rule": rule} if rule else {}))
        evaluation = host.evaluate(model, test)
        expected = evaluation.evaluation_set.targets[:, 0]
        tables = (np.loadtxt(path, delimiter=",", skiprows=1) for path in (train, test))
        linear = compute_rmse(predict_linear(*tables, rule)[-len(expected) :], expected)
        scores = (f"{score:.4f}" for score in (linear, evaluation.float_score, evaluation.score))
        cost = (
            measure_cycles(model.program, evaluation.evaluation_set.samples[:50]),
            plan_memory(model.program).weight_bytes,
        )
        yield name, kind, rule, *scores, f"{evaluation.score / evaluation.float_score - 1:+.2%}", *cost


def report(data: Path) -> None:
    columns = ["Data", "Model", "Rule", "Linear RMSE", "Float", "Integer", "Change", "Cycles", "Weight bytes"]
    print_table("Time series and fuzzy rules", columns, iter_rows(data))
