"""On-device learning, with the reference interpreter checking every step."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from hebbit.codegen.interpreter import ReferenceInterpreter
from hebbit.codegen.ir import ABSENT, FULL, REFUSED, STATUS
from hebbit.codegen.ops.store import FORGET, STORE
from hebbit.host.boards.board import Board
from hebbit.host.boards.connect import connect
from hebbit.host.checks.verify import BoardResult, run_in_lockstep
from hebbit.host.data.loader import Data
from hebbit.host.errors import BoardError
from hebbit.host.model import Model, PathLike
from hebbit.host.scoring import read_evaluation_set, require_learning
from hebbit.host.storage.state_file import read_state, save_state
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.progress import Progress
from hebbit.trainer.core.serialization import Array

logger = logging.getLogger(__name__)

_OUTCOMES = {0: "done", REFUSED: "refused", FULL: "full", ABSENT: "absent"}


class Diverged(Exception):
    """A board's output or learned state differs from the reference. The message locates the first difference."""


@dataclass(frozen=True, eq=False)
class UpdateResults:
    """The outcome of each update: "done", or "refused", "full" or "absent", which leave the state unchanged."""

    outcomes: list[str]
    cycles: Array | None  # None if the board cannot count them


class LearningSession:
    """Updates a board from its current state. A step that differs from the reference raises Diverged."""

    def __init__(self, model: Model, board: Board) -> None:
        require_learning(model.program)
        self._model, self._program, self.board = model, model.program, board
        self._reference = ReferenceInterpreter(model.program, board.read_state(model.program))
        self.is_persisted = False  # whether the board's non-volatile storage holds the current state
        self._has_copy = True  # whether every change made here also exists outside the board's RAM

    def store(self, patterns: Data, *, progress: Progress | None = None) -> UpdateResults:
        """Store `patterns` in a memory. Raise InputError for a classifier."""
        return self._update_memory(patterns, STORE, progress)

    def forget(self, patterns: Data, *, progress: Progress | None = None) -> UpdateResults:
        """Remove `patterns` from a memory. Raise InputError for a classifier."""
        return self._update_memory(patterns, FORGET, progress)

    def teach(
        self, data: Data, labels: ArrayLike | None = None, *, label: str | None = None, progress: Progress | None = None
    ) -> UpdateResults:
        """Update a classifier once for each labelled sample, in order. Raise InputError for a memory."""
        if not self._model.task.has_classes:
            raise InputError("this model is a memory, which takes no labels: use store or forget")
        evaluation_set = read_evaluation_set(self._model, data, labels, label=label)
        return self._apply_updates(evaluation_set.samples, evaluation_set.targets, progress)

    def predict(self, data: Data) -> Array:
        """Return the board's predictions for `data`, without updating it."""
        raw = self._program.signature.raw(self._model.read(data).x)
        return self._model.task.answers(self._program, self._run_in_lockstep(raw, [None] * len(raw), None).outputs)

    def save(self, path: PathLike) -> None:
        """Write the learned state to the file `path`."""
        save_state(Path(path), self._program, self._reference.state)
        self._has_copy = True

    def restore(self, path: PathLike) -> None:
        """Load the board's state from `path`. A corrupt file or another model's raises InputError first."""
        state = read_state(Path(path), self._program)
        self.board.write_state(self._program, state)
        self._reference.state = state
        self.is_persisted, self._has_copy = False, True

    def persist(self) -> None:
        """Save the state to the board's non-volatile storage, if it has any, and set `is_persisted`."""
        self.is_persisted = self.board.persist_state()

    def warn_if_unsaved(self) -> None:
        """Warn if learned state exists only in the board's RAM."""
        if not (self.is_persisted or self._has_copy):
            logger.warning(
                "the learned state is only in the board's RAM and is lost on reset, which opening the port can cause. "
                "The board has not stored it: save the state or the model to a file"
            )

    def as_model(self) -> Model:
        """Return a model, with a new hash, whose initial state is the learned one. Its float network is unchanged."""
        state, self._has_copy = self._reference.state, True
        buffers = (
            replace(b, initial=state[b.name][0].copy()) if b.area == "state" else b for b in self._program.buffers
        )
        return replace(self._model, program=replace(self._program, buffers=tuple(buffers)))

    def _update_memory(self, patterns: Data, target: int, progress: Progress | None) -> UpdateResults:
        if self._model.task.has_classes:
            raise InputError("this model is a classifier, which cannot store or forget: teach it labelled examples")
        raw = self._program.signature.raw(self._model.read(patterns).x)
        return self._apply_updates(raw, np.full(len(raw), target), progress)

    def _apply_updates(self, raw: Array, targets: Array, progress: Progress | None) -> UpdateResults:
        self.is_persisted = self._has_copy = False
        result = self._run_in_lockstep(raw, targets.tolist(), progress)
        return UpdateResults([_OUTCOMES[status] for status in result.outputs[STATUS][:, 0].tolist()], result.cycles)

    def _run_in_lockstep(self, raw: Array, targets: list[int | None], progress: Progress | None) -> BoardResult:
        advance = None if progress is None else lambda done: progress(done, len(raw))
        result = run_in_lockstep(self._reference, raw, targets, self.board, advance)
        if first := result.first_difference:
            raise Diverged(f"The board differs from the reference: sample {first.sample_index + 1}, {first}")
        return result


@contextmanager
def learn_on(
    model: Model,
    port: str | None = None,
    *,
    firmware: PathLike | None = None,
    cc: str | None = None,
    form: str | None = None,
) -> Iterator[LearningSession]:
    """Connect to a board for on-device learning, as a context manager.

    On exit the board saves its state if it has storage. A warning is logged if the only copy is in its RAM.

    Args:
        model: A model trained with `learn`.
        port: A serial device, a pyserial URL, "virtual", "native" or "micropython". Default: the attached board.
        firmware: For "virtual", a UF2 image to boot.
        cc: The C compiler command. Default: the bundled zig.
        form: The MicroPython backend: "fast", "portable" or "bytecode".

    Yields:
        A LearningSession, with `teach`, `store`, `forget`, `predict`, `save`, `restore` and `as_model`.

    Raises:
        InputError: If the model does not support on-device learning.
        BoardError: On a communication error.
        Diverged: If a step differs from the reference.
    """
    require_learning(model.program)
    with connect(model.program, port, firmware=None if firmware is None else Path(firmware), cc=cc, form=form) as board:
        session = LearningSession(model, board)
        try:
            yield session
        except BoardError, Diverged:
            raise  # the board's state is unverified
        except BaseException:
            with suppress(BoardError):  # the original exception takes precedence
                session.persist()
            raise
        else:
            session.persist()
        finally:
            session.warn_if_unsaved()
