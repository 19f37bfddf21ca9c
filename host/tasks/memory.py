"""Autoassociative memories, whose predictions are recalled patterns."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from hebbit.codegen.ops.activate import SignOp
from hebbit.codegen.ops.relax import RelaxOp, RelaxPairwiseOp
from hebbit.codegen.ops.store import FORGET, STORE, RelaxStoredOp
from hebbit.codegen.passes.learning import make_memory_writable
from hebbit.codegen.program import Program
from hebbit.host.checks.memory import fit_memory, format_radius, make_cues, recall_rate
from hebbit.host.data.binarize import BLACK_AND_WHITE, binarize_images, is_grey_image_array
from hebbit.host.data.dataset import Dataset
from hebbit.host.tasks.task import EvaluationSet, FitResult, Table, Task, make_indexed_names
from hebbit.trainer.core.errors import InputError, format_option
from hebbit.trainer.core.progress import Progress
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.core.signatures import MemorySignature, get_pattern_labels
from hebbit.trainer.estimator import Estimator
from hebbit.trainer.layers.memory import DenseMemoryLayer
from hebbit.trainer.memories.hopfield import Hopfield


class MemoryTask(Task):
    name, output_name, metric_label = "memory", "state", "recalled exactly"
    report_sections = ("recall", "stored")

    def fit(self, estimator: Estimator, dataset: Dataset, progress: Progress | None) -> FitResult:
        assert isinstance(estimator, Hopfield)
        dataset = binarize_dataset(dataset)
        network, program, report = fit_memory(estimator, dataset.x, features=dataset.features, progress=progress)
        fitted = FitResult(network, program, f"{report} {format_radius(program.ops[0])}")
        return replace_pattern_labels(fitted, make_pattern_labels(dataset.files))

    def make_evaluation_set(self, program: Program, dataset: Dataset, **noise_options: Any) -> EvaluationSet:
        patterns = program.signature.raw(binarize_dataset(dataset, program).x)
        values = get_binary_values(program, patterns, dataset.source)
        return EvaluationSet(*make_cues(patterns, flip=noise_options.pop("flip", 0), values=values, **noise_options))

    def compute_outputs(self, program: Program, evaluation_set: EvaluationSet) -> Array:
        if any(isinstance(op, RelaxStoredOp) and not program.initial_state[op.inputs[2]].any() for op in program.ops):
            raise InputError(
                "this memory is empty, so it only repeats its cue: fill it with `hebbit learn MODEL DATA -o FILLED`, "
                "or check it with `hebbit verify --learn`"
            )
        return super().compute_outputs(program, evaluation_set)

    def select_scored(self, outputs: Array) -> Array:
        """Return the states, as NaN where an empty memory repeated its cue. Only then is there no match at 0 energy."""
        return np.where((outputs["match"] < 0) & (outputs["energy"] == 0), np.nan, outputs["state"])

    def score(self, predictions: Array, targets: Array) -> float:
        return recall_rate(predictions, targets)

    def answers(self, program: Program, outputs: Array) -> Array:
        return outputs["state"].reshape(len(outputs), *program.signature.input_shape)

    def make_table(self, program: Program, outputs: Array) -> Table:
        status = [(name, outputs[name][:, 0]) for name in ("match", "converged", "sweeps", "energy")]
        # Last, so that the units have the same column indices in a memory with no radius.
        distance = [("distance", outputs["distance"][:, 0])] if "distance" in program.buffers_by_name else []
        labels = get_pattern_labels(program.signature)
        label = [("label", np.array([*labels, ""])[outputs["match"][:, 0]])] if labels else []  # -1 selects ""
        return [*status, *zip(self.get_unit_names(program), outputs["state"].T, strict=True), *distance, *label]

    def get_unit_names(self, program: Program) -> Sequence[str]:
        return program.signature.features or make_indexed_names("unit", program.signature.inputs)

    def prepare_learning(self, estimator: Estimator, learn: int | str | None, empty: bool) -> None:
        if learn is None or not isinstance(estimator, Hopfield):
            return super().prepare_learning(estimator, learn, empty)
        if not str(learn).isdecimal():
            raise InputError(f"{format_option('learn', learn)} is not a capacity: give a pattern count, such as 50")
        if estimator.rule not in (None, "dense") or estimator.weight_bits:
            options = f"{format_option('rule')} and {format_option('weight_bits')}"
            raise InputError(f"only a dense memory can learn on the board: leave out {options}")
        estimator.set_params(rule="dense")

    def enable_learning(self, fitted: FitResult, samples: Array, learn: int | str, empty: bool) -> FitResult:
        # Forgetting a pattern shifts the indices of others, so a table of labels would name the wrong ones.
        network, program, report = replace_pattern_labels(fitted, ())
        if get_pattern_labels(fitted.program.signature):
            report += " File names are not kept as labels, because indices change as the memory learns."
        program = make_memory_writable(program, int(learn), empty=empty)
        if empty:
            layers = (
                replace(x, patterns=x.patterns[:0]) if isinstance(x, DenseMemoryLayer) else x for x in network.layers
            )
            network, report = replace(network, layers=tuple(layers)), "The memory starts empty."
        return FitResult(network, program, f"{report} Its capacity is {int(learn):,} patterns.")

    def make_updates(self, evaluation_set: EvaluationSet) -> tuple[Array, list[int]]:
        """Store each distinct pattern, then forget the first and store it again."""
        targets = evaluation_set.targets
        stored = targets[np.sort(np.unique(targets, axis=0, return_index=True)[1])]
        return np.concatenate([stored, stored[[0, 0]]]), [STORE] * len(stored) + [FORGET, STORE]

    def get_recall_op(self, program: Program, *, is_updated: bool = False) -> RelaxOp | None:
        op, state = program.ops[0], program.initial_state
        if isinstance(op, RelaxStoredOp) and not is_updated:
            return op.read_memory(state[op.inputs[1]], state[op.inputs[2]], program.signature.inputs)
        return op if isinstance(op, RelaxOp) else None


def make_pattern_labels(files: Sequence[str]) -> tuple[str, ...]:
    """Return the stem of each of `files`. If two are equal, all keep their directory, and if needed their suffix."""
    paths = [PurePosixPath(os.fsencode(file).decode(errors="replace")) for file in files]
    for labels in ([path.stem for path in paths], [str(path.parent / path.stem) for path in paths]):
        if len(set(labels)) == len(paths):
            return tuple(labels)
    return tuple(map(str, paths))


def replace_pattern_labels(fitted: FitResult, labels: tuple[str, ...]) -> FitResult:
    """Return the memory `fitted` with `labels` as the names of its stored patterns."""
    network, program, report = fitted
    assert isinstance(program.signature, MemorySignature)
    signature = replace(program.signature, pattern_labels=labels)
    return FitResult(replace(network, signature=signature), replace(program, signature=signature), report)


def get_couplings(op: RelaxOp) -> Array | None:
    """Return the weight matrix, shape (units, units), or None if the memory stores only its patterns."""
    return op.couplings if isinstance(op, RelaxPairwiseOp) else None


def binarize_dataset(dataset: Dataset, program: Program | None = None) -> Dataset:
    """Threshold the grey images among patterns to store or score, to the values of `program` if it is trained."""
    if not (is_grey_image_array(dataset.x) or (dataset.files and len(np.unique(dataset.x)) > 2)):
        return dataset
    if program is None:
        return replace(dataset, x=binarize_images(dataset.x, BLACK_AND_WHITE))
    signature = program.signature
    if not (isinstance(signature, MemorySignature) and signature.values):
        return dataset
    keep_channels = signature.cue_shape[2:] == (3,)
    return replace(dataset, x=binarize_images(dataset.x, signature.values, keep_channels=keep_channels))


def binarize_partners(dataset: Dataset, values: tuple[int, ...] = BLACK_AND_WHITE) -> Dataset:
    """Threshold `dataset.y` to `values` if it holds grey images."""
    if dataset.y is None or not is_grey_image_array(dataset.y):
        return dataset
    return replace(dataset, y=binarize_images(dataset.y, values))


def get_output_values(program: Program) -> tuple[int, int]:
    """Return the off and on values of a memory's output."""
    op = next(op for op in program.ops if isinstance(op, RelaxOp | RelaxStoredOp | SignOp))
    return (op.off, op.on) if isinstance(op, SignOp) else (op.recall.off, op.recall.on)


def get_binary_values(program: Program, targets: Array, source: str) -> tuple[int, int]:
    """Return the memory's off and on values. Raise InputError if `targets` has others, which it could never recall."""
    off, on = get_output_values(program)
    for other in targets[(targets != off) & (targets != on)][:1]:
        raise InputError(
            f"{source} holds the value {other}, but this memory recalls patterns of {off} and {on}: "
            "give complete patterns of those two values, or use `hebbit predict` for cues with unknown bits"
        )
    return off, on
