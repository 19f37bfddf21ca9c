"""The regression output: integers of any type, copied to the output."""

from typing import Any

from .encode import convert_to_words


def hebbit_regression_output(width: int, signed: int, source: "Any", output: "Any", targets: int) -> None:
    values = convert_to_words(width, signed, source, targets)
    for i in range(targets):
        output[i] = values[i]
