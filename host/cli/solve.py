"""`hebbit solve`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from hebbit.host.cli.failures import ExitCode
from hebbit.host.cli.options import Compiler, Json
from hebbit.host.terminal import print_error, print_fields, print_json, show_progress

if TYPE_CHECKING:
    from hebbit.host.solving.solve import Solution

_FILE_HELP = "TSPLIB, coordinates, a table of distances, a matrix of costs or an `i j value` list."
_METHOD_HELP = "`anneal`, or `network` for the continuous Hopfield-Tank network."
_LAYOUT_HELP = "For a table that could be read in two ways: `points`, `distances`, `matrix` or `terms`."
_PORT_HELP = "Solve on a board too, and compare: a device, a pyserial URL, `virtual`, `native` or `micropython`."
_OUTPUT_HELP = "Save the solver for instances of this size, to flash or export."


def run_solve(
    file: Annotated[Path, Argument(metavar="FILE", help=_FILE_HELP)],
    method: Annotated[str, Option("--method", metavar="METHOD", help=_METHOD_HELP)] = "anneal",
    attempts: Annotated[int | None, Option(metavar="N", help="Keep the best of this many.")] = None,
    seed: Annotated[int, Option(metavar="N", help="The random seed.")] = 0,
    layout: Annotated[str | None, Option("--layout", metavar="LAYOUT", help=_LAYOUT_HELP)] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw the tour, as .png, .svg or .pdf.")] = None,
    output: Annotated[Path | None, Option("-o", "--output", metavar="MODEL", help=_OUTPUT_HELP)] = None,
    port: Annotated[str | None, Option("--port", metavar="PORT", help=_PORT_HELP)] = None,
    firmware: Annotated[Path | None, Option(metavar="UF2", help="For `virtual`: boot this image.")] = None,
    form: Annotated[str | None, Option("--form", metavar="FORM", help="For MicroPython: the backend.")] = None,
    cc: Compiler = None,
    json: Json = False,
) -> None:
    """Find a short tour, or bits with a low quadratic cost."""
    from hebbit.host.solving.plot import check_plot, plot_tour
    from hebbit.host.solving.reading import read_instance
    from hebbit.host.solving.solve import create_solver, solve
    from hebbit.host.storage.output import check_output
    from hebbit.trainer.core.errors import InputError

    instance = read_instance(file, layout)
    sources = [path for path in (file, firmware) if path]
    if output:
        check_output(output, *sources, kind="model")
    if plot:
        check_output(plot, *sources, kind="plot")
        check_plot(instance, plot)
        if output and output.resolve() == plot.resolve():
            raise InputError(f"-o and --plot both name {plot}: give each a file of its own")
    if output:  # first, since a board may be waiting for it
        create_solver(instance, method).save(output)
    with show_progress("Solving") as progress:
        solution = solve(
            instance,
            method=method,
            attempts=attempts,
            seed=seed,
            port=port,
            firmware=firmware,
            cc=cc,
            form=form,
            progress=progress,
        )
    (print_json if json else print_fields)(solution.as_dict() if json else _format_solution(solution))
    sys.stdout.flush()
    if plot and solution.answer is not None:
        plot_tour(solution, plot)
    if solution.board and solution.board.mismatches:
        print_error(f"The board differs from the reference, whose solution is shown: {solution.board.first_difference}")
        sys.exit(ExitCode.MISMATCH)
    if solution.answer is None:
        print_error("The network converged to no valid tour: give more --attempts, or use --method anneal")
        sys.exit(ExitCode.NO_TOUR_FOUND)


def _format_solution(solution: Solution) -> dict[str, str]:
    result = solution.as_dict()
    if solution.answer is None:
        fields = {"tour": "none found"}
    elif "tour" in result:
        fields = {"tour": ", ".join(map(str, result["tour"])), "length": f"{solution.cost:,.12g}"}
    else:
        on = ", ".join(str(name) for name, bit in zip(result["variables"], result["bits"], strict=True) if bit)
        fields = {"bits": "".join(map(str, result["bits"])), "on": on or "none", "cost": f"{solution.cost:,.12g}"}
    fields["method"] = solution.method + f", the best of {solution.attempts} attempts" * (solution.attempts > 1)
    if board := solution.board:
        fields["mismatches"] = str(board.mismatches or "0: every output integer is equal")
        if solution.cycles is not None:
            fields["cycles"] = f"{solution.cycles:,}" + " (emulated)" * board.emulated
    return fields
