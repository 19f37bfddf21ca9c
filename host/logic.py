"""Converts a Boolean expression to a Model, and a classifier to its truth table."""

from collections.abc import Sequence

from hebbit.codegen.lowering import lower_network
from hebbit.host.data.text.strings import normalize_name
from hebbit.host.model import Model
from hebbit.host.tasks.task import Table, make_indexed_names
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.network import Network
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.layers.dense import DenseLayer
from hebbit.trainer.units.expression import evaluate_expression
from hebbit.trainer.units.logic import Logic
from hebbit.trainer.units.synthesis import enumerate_binary_rows

MAX_TRUTH_TABLE_INPUTS = 16


def from_expression(expression: str) -> Model:
    """Build threshold units that output 1 where `expression` is true. The model's `report` lists their equations.

    Raises:
        InputError: If the expression is invalid, or two of its names would be the same column in a data file.
    """
    x, y, names = evaluate_expression(expression)
    columns = [normalize_name(name) for name in (*names, "label")]
    for name in names:
        if columns.count(normalize_name(name)) > 1:
            raise InputError(
                f"in a data file, {name!r} would have the same column name as another input or `label`: rename it"
            )
    network = Logic().fit(x, y, features=names).network_
    return Model(network, lower_network(network), report=_format_equations(network))


def truth_table(model: Model) -> Table:
    """Return named columns: one for each input, enumerating every row of 0 and 1, then the predicted label.

    Raises:
        InputError: If `model` is not a classifier, or has more than MAX_TRUTH_TABLE_INPUTS inputs.
    """
    signature = model.program.signature
    if not model.task.has_truth_table:
        raise InputError(f"only a classifier has a truth table, and this model is a {model.task.name}")
    if signature.inputs > MAX_TRUTH_TABLE_INPUTS:
        raise InputError(
            f"the model has {signature.inputs:,} inputs, and a truth table lists at most {MAX_TRUTH_TABLE_INPUTS}: "
            "run `hebbit predict` on the rows that matter"
        )
    rows = enumerate_binary_rows(signature.inputs)
    names = signature.features or make_indexed_names("input", signature.inputs)
    return [*zip(names, rows.T, strict=True), model.task.make_table(model.program, model.program.run(rows))[0]]


def _format_equations(network: Network) -> str:
    *hidden, last = (layer for layer in network.layers if isinstance(layer, DenseLayer))
    names: Sequence[str] = network.signature.features
    lines = [f"inputs: {', '.join(names)}"]
    for layer in hidden:
        units = [f"#{index + 1}" for index in range(len(layer.bias))]
        for unit, weights, bias in zip(units, layer.weights.T, layer.bias, strict=True):
            lines.append(f"{unit} = {_format_inequality(weights, names, -bias)}")
        names = units
    # The label is 1 when its score exceeds that of label 0.
    output = _format_inequality(last.weights[:, 1] - last.weights[:, 0], names, last.bias[0] - last.bias[1] + 1)
    return "\n".join([*lines, f"label = {output}"])


def _format_inequality(weights: Array, names: Sequence[str], threshold: float) -> str:
    terms = (
        f"{'-' if weight < 0 else '+'} {f'{abs(weight):g} ' if abs(weight) > 1 else ''}{name}"
        for weight, name in zip(weights, names, strict=True)
        if weight
    )
    return f"[{' '.join(terms).removeprefix('+ ') or 0} >= {int(threshold)}]"
