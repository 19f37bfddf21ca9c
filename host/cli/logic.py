"""`hebbit logic`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hebbit import host
from hebbit.host.terminal import print_output
from hebbit.trainer.core.errors import InputError

Expression = Annotated[str | None, Argument(metavar="[EXPRESSION]", help='Such as "a and not (b xor c)".')]
OptionalOutput = Annotated[Path | None, Option("-o", "--output", metavar="MODEL", help="The model file to write.")]
Table = Annotated[Path | None, Option(metavar="MODEL", help="Print this model's truth table, as CSV.")]


def run_logic(expression: Expression = None, output: OptionalOutput = None, table: Table = None) -> None:
    """Make threshold units from a Boolean expression, or list a truth table.

    To start from a truth table, use `hebbit train TABLE --model logic`.
    """
    from hebbit.host.data.text.csv_syntax import write_csv
    from hebbit.host.logic import from_expression, truth_table
    from hebbit.host.storage.output import check_output

    if table and expression is None and output is None:
        return write_csv(sys.stdout, truth_table(host.load(table)))
    if table or expression is None:
        raise InputError("give either an expression, with -o to save it, or --table MODEL alone")
    if expression.endswith(".hebbit"):
        raise InputError(f"{expression} is not an expression: for a model's truth table, use --table {expression}")
    if expression.endswith((".csv", ".xlsx")):
        raise InputError(f"{expression} is not an expression: for a table, use `hebbit train TABLE --model logic`")
    if output:
        check_output(output, kind="model")
    model = from_expression(expression)
    print_output(model.report)
    if output:
        model.save(output)
        print_output(f"Saved {output}.")
