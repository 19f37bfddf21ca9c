"""`hebbit learn`."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from hebbit import host
from hebbit.host.cli.failures import ExitCode
from hebbit.host.cli.options import Compiler, Firmware, Form, Label, ModelFile, Port
from hebbit.host.terminal import print_error, print_fields, show_progress
from hebbit.trainer.core.errors import InputError

if TYPE_CHECKING:
    from hebbit.host.learning import UpdateResults

Examples = Annotated[list[Path] | None, Argument(metavar="[DATA]...", help="Patterns to store, or labelled samples.")]
LearnedOutput = Annotated[
    Path | None, Option("-o", "--output", metavar="MODEL", help="Write a model with the learned state.")
]

_OUTCOME_MESSAGES = {
    "refused": "has a label or a value that the model does not know",
    "full": "found the memory full: forget some, or train with a larger --learn",
    "absent": "is not in the memory",
}


def run_learn(
    model: ModelFile,
    data: Examples = None,
    port: Port = None,
    forget: Annotated[bool, Option("--forget", help="For a memory: forget the patterns.")] = False,
    restore: Annotated[Path | None, Option(metavar="FILE", help="First load this saved state on the board.")] = None,
    save: Annotated[Path | None, Option(metavar="FILE", help="Afterwards save the board's state.")] = None,
    output: LearnedOutput = None,
    label: Label = None,
    firmware: Firmware = None,
    form: Form = None,
    cc: Compiler = None,
) -> None:
    """Train a model on the device, and check each update against the reference.

    An Arduino saves what it learns to EEPROM, if it fits. Other boards lose it on reset: use --save or -o.
    """
    from hebbit.host.boards.discovery import LOCAL_PORTS
    from hebbit.host.storage.output import check_output

    if not (data or restore or save or output) or (forget and not data):
        raise InputError("there is nothing to do: give DATA to learn or forget, or --restore, --save or -o")
    if save and output and save.resolve() == output.resolve():
        raise InputError(f"--save and -o are both {save}: give each its own file")
    if save:
        check_output(save, *filter(None, (model, *(data or ()), firmware)), kind="state")
    if output:
        check_output(output, *filter(None, (model, *(data or ()), restore)), kind="model")
    trained, updates = host.load(model), None
    with _exit_on_divergence(), host.learn_on(trained, port, firmware=firmware, cc=cc, form=form) as session:
        if restore:
            session.restore(restore)
        with show_progress("Learning") as progress:
            if data and trained.task.has_classes and not forget:
                updates = session.teach(data, label=label, progress=progress)
            elif data:
                updates = (session.forget if forget else session.store)(data, progress=progress)
        if save:
            session.save(save)
        if output:
            session.as_model().save(output)
    fields = _format_updates(updates, session.board.emulated) if updates else {}
    fields |= {"restored": str(restore)} if restore else {}
    storage = "the board's non-volatile storage" if session.is_persisted else None
    locations = " and ".join(str(location) for location in (storage, save, output) if location)
    is_ephemeral = port in LOCAL_PORTS
    unsaved = (
        "nothing, since this board is reset for each connection"
        if is_ephemeral
        else "the board's RAM, until it restarts"
    )
    print_fields(fields | {"kept in": locations or f"{unsaved}. --save or -o writes a file"})
    if updates and (failed := [(n, outcome) for n, outcome in enumerate(updates.outcomes, 1) if outcome != "done"]):
        position, outcome = failed[0]
        raise InputError(
            f"{len(failed):,} of the updates changed nothing. Sample {position} {_OUTCOME_MESSAGES[outcome]}"
        )


@contextmanager
def _exit_on_divergence() -> Iterator[None]:
    from hebbit.host.learning import Diverged

    try:
        yield
    except Diverged as error:
        print_error(str(error))
        sys.exit(ExitCode.MISMATCH)


def _format_updates(updates: UpdateResults, emulated: bool) -> dict[str, str]:
    fields = {
        "updates": ", ".join(f"{count:,} {outcome}" for outcome, count in Counter(updates.outcomes).items()),
        "mismatches": "0: every output integer and the state are equal",
    }
    if updates.cycles is not None:
        fields["cycles"] = f"{updates.cycles.mean():,.0f} per update on average" + (" (emulated)" if emulated else "")
    return fields
