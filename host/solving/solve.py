"""Solves an instance on the host, or on a board whose outputs are verified against the reference."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hebbit.codegen.ops.search import NO_TOUR
from hebbit.codegen.program import Program
from hebbit.host.errors import BoardError
from hebbit.host.model import Model, PathLike
from hebbit.host.solving.instances import Cities, Instance
from hebbit.host.solving.reading import read_instance
from hebbit.trainer.core.errors import InputError, format_option
from hebbit.trainer.core.network import Network
from hebbit.trainer.core.progress import Progress
from hebbit.trainer.core.serialization import Array

if TYPE_CHECKING:
    from hebbit.host.checks.verify import BoardResult

MAX_ATTEMPTS = 256


@dataclass(frozen=True, kw_only=True, eq=False)
class Solution:
    """The best result of several attempts."""

    instance: Instance
    method: str
    attempts: int
    answer: Array | None  # the cities' indices in order from 0, or the bits. None if no attempt found a tour
    board: BoardResult | None = None  # with one sample per attempt

    @property
    def cost(self) -> float | None:
        """The cost in the instance's units. For a tour, its length."""
        if self.answer is None:
            return None
        cost = self.instance.compute_cost(self.answer)
        return int(cost) if cost.is_integer() and abs(cost) < 2**53 else cost

    @property
    def cycles(self) -> int | None:
        """The board's cycle count, summed over all attempts."""
        return None if self.board is None or self.board.cycles is None else int(self.board.cycles.sum())

    def as_dict(self) -> dict[str, Any]:
        """Return the fields of the JSON output."""
        names, answer = list(self.instance.names), None if self.answer is None else self.answer.tolist()
        if isinstance(self.instance, Cities):
            result = {"problem": "tour", "tour": answer and [names[city] for city in answer], "length": self.cost}
        else:
            result = {"problem": "quadratic", "variables": names, "bits": answer, "cost": self.cost}
        fields = result | {"size": len(names), "method": self.method, "attempts": self.attempts}
        if self.board is None:
            return fields
        difference = self.board.first_difference
        return fields | {
            "mismatches": self.board.mismatches,
            "cycles": self.cycles,
            "emulated": self.board.emulated,
            "first_difference": difference and str(difference),
        }


def create_solver(instance: Instance, method: str = "anneal") -> Model:
    """Return a Model with no float layers that solves every instance of this kind and size, to save or export."""
    program = instance.build_solver(method)
    return Model(Network(signature=program.signature, layers=()), program)


def solve(
    instance: Instance | PathLike,
    *,
    method: str = "anneal",
    attempts: int | None = None,
    seed: int = 0,
    port: str | None = None,
    firmware: PathLike | None = None,
    cc: str | None = None,
    form: str | None = None,
    progress: Progress | None = None,
) -> Solution:
    """Return the best of `attempts` runs of `method` on `instance`, which may be a file.

    With a `port`, the board runs them too, and `Solution.board` holds the comparison with the reference. Raises
    InputError for an invalid instance or option, and BoardError if the board has another model or fails.
    """
    if isinstance(instance, str | os.PathLike):
        instance = read_instance(instance)
    if not isinstance(instance, Instance):
        raise InputError("instance must be a path, or the result of Cities.at, Cities.apart or QuadraticCost.of")
    program = instance.build_solver(method)
    if attempts is None:
        attempts = (1 if method == "anneal" else 4) if isinstance(instance, Cities) else 8
    if not 1 <= attempts <= MAX_ATTEMPTS or seed < 0:
        raise InputError(f"{format_option('attempts')} must be in [1, {MAX_ATTEMPTS}], {format_option('seed')} >= 0")
    if port is None and (firmware or cc or form):
        options = ", ".join(map(format_option, ("firmware", "cc", "form")))
        raise InputError(f"{options} are for a board: add {format_option('port')}, or leave them out")
    samples, board = instance.patterns(attempts, seed), None
    if port is not None:
        board = _run_on_board(program, samples, port, progress, firmware=firmware and Path(firmware), cc=cc, form=form)
    outputs = program.run(samples) if board is None or board.mismatches else board.outputs
    answer = _select_best(instance, outputs)
    return Solution(instance=instance, method=method, attempts=attempts, answer=answer, board=board)


def _run_on_board(program: Program, x: Array, port: str, progress: Progress | None, **options: Any) -> BoardResult:
    from hebbit.host.boards.connect import connect
    from hebbit.host.checks.verify import verify

    with connect(program, port, **options) as board:
        if board.hash != program.hash:
            raise BoardError(
                f"the board on {port} does not hold the solver for this size and method. "
                "Save it with `hebbit solve FILE -o solver.hebbit`, and then run `hebbit flash solver.hebbit`"
            )
        advance = None if progress is None else lambda done: progress(done, len(x))
        return verify(program, x, board, progress=advance)


def _select_best(instance: Instance, outputs: Array) -> Array | None:
    if not isinstance(instance, Cities):
        return np.array(min(outputs["bits"], key=instance.compute_cost), int)
    tours = outputs["tour"][outputs["cost"][:, 0] != NO_TOUR].astype(int)
    if not len(tours):
        return None
    tour: Array = min(tours, key=instance.compute_cost)
    return np.roll(tour, -int(tour.argmin()))
