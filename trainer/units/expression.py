"""Parses Boolean expressions into truth tables."""

import re
from collections.abc import Callable

import numpy as np

from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.units.logic import check_inputs
from hebbit.trainer.units.synthesis import enumerate_binary_rows

SPELLINGS = {
    "not": ("not", "~", "!", "¬"),
    "and": ("and", "&", "&&", "*", "·", "∧"),
    "xor": ("xor", "^", "⊕"),
    "or": ("or", "|", "||", "+", "\N{LOGICAL OR}"),
    "true": ("true", "1"),
    "false": ("false", "0"),
    "(": ("(",),
    ")": (")",),
}
PRECEDENCE = {"(": 0, ")": 1, "or": 1, "xor": 2, "and": 3, "not": 4}
BINARY_OPERATORS: dict[str, Callable[[Array, Array], Array]] = {
    "and": np.logical_and,
    "xor": np.logical_xor,
    "or": np.logical_or,
}
_TOKEN_KINDS = {spelling: kind for kind, spellings in SPELLINGS.items() for spelling in spellings}


def evaluate_expression(expression: str) -> tuple[Array, Array, tuple[str, ...]]:
    """Return every row of inputs, the expression's value for each, and the inputs' names in order of appearance.

    Raises:
        InputError: If the expression is malformed, or has no inputs or too many.
    """
    tokens = list(re.finditer(r"\w+|&&|\|\||\S", expression))
    names = tuple(dict.fromkeys(w[0] for w in tokens if w[0].isidentifier() and w[0].lower() not in _TOKEN_KINDS))
    check_inputs(len(names))
    rows = enumerate_binary_rows(len(names))
    operands = dict(zip(names, rows.T > 0, strict=True), true=np.ones(len(rows), bool), false=np.zeros(len(rows), bool))
    values: list[Array] = []
    operators: list[str] = []

    def reduce_operators(precedence: int) -> None:
        while operators and PRECEDENCE[operators[-1]] >= precedence:
            operator, last = operators.pop(), values.pop()
            values.append(~last if operator == "not" else BINARY_OPERATORS[operator](values.pop(), last))

    expects_operand = True
    for token in tokens:
        kind, location = _TOKEN_KINDS.get(token[0].lower(), token[0]), f"{token[0]!r} at character {token.start() + 1}"
        if expects_operand and kind in operands:
            values.append(operands[kind])
            expects_operand = False
        elif expects_operand and kind in ("not", "("):
            operators.append(kind)
        elif not expects_operand and kind in BINARY_OPERATORS:
            reduce_operators(PRECEDENCE[kind])
            operators.append(kind)
            expects_operand = True
        elif not expects_operand and kind == ")":
            reduce_operators(PRECEDENCE[kind])
            if not operators:
                raise InputError(f"the {location} of the expression closes nothing: remove it, or add its (")
            operators.pop()
        else:
            expected = "a name, 0, 1, `not` or (" if expects_operand else "`and`, `or`, `xor` or )"
            raise InputError(f"found {location} of the expression, where it needs {expected}")
    if expects_operand:
        raise InputError("the expression ends where it needs a name: write one such as `a and not b`")
    reduce_operators(PRECEDENCE["or"])
    if operators:
        raise InputError("the expression has a ( that is never closed: add its )")
    if not names:
        raise InputError("the expression has no inputs: write one such as `a and not b`")
    return rows, values[0].astype(int), names
