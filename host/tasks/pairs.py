"""Heteroassociative memories, which recall the partner of a pattern."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hebbit.codegen.lowering import lower_network
from hebbit.codegen.program import Program
from hebbit.host.checks.memory import format_pairs_report, format_radius, make_cues
from hebbit.host.data.binarize import BLACK_AND_WHITE, binarize_images, is_grey_image_array
from hebbit.host.data.dataset import Dataset
from hebbit.host.tasks.memory import MemoryTask, binarize_dataset, binarize_partners, get_binary_values
from hebbit.host.tasks.task import EvaluationSet, FitResult, Table, Task, make_indexed_names
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.progress import Progress
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.core.signatures import PairSignature
from hebbit.trainer.estimator import Estimator
from hebbit.trainer.memories.patterns import find_binary_values, validate_partners


class BidirectionalMemoryTask(MemoryTask):
    """Each pair is cued from its x and from its y, and both sides must be recalled."""

    name = "two-way memory"

    def fit(self, estimator: Estimator, dataset: Dataset, progress: Progress | None) -> FitResult:
        if dataset.y is not None:  # both sides share two values, so a grey side takes those of the other
            binary_sides = [side for side in (dataset.x, dataset.y) if not is_grey_image_array(side)]
            values = find_binary_values(binary_sides[0]) if len(binary_sides) == 1 else BLACK_AND_WHITE
            if is_grey_image_array(dataset.x):
                dataset = replace(dataset, x=binarize_images(dataset.x, values))
            dataset = binarize_partners(dataset, values)
        network = estimator.fit(dataset.x, dataset.y, progress=progress).network_
        program = lower_network(network)
        evaluation_set = self.make_evaluation_set(program, dataset)
        is_wrong = (
            (program.run(evaluation_set.samples)["state"] != evaluation_set.targets)
            .reshape(len(dataset.x), -1)
            .any(axis=1)
        )
        report = format_pairs_report("The bam", is_wrong, "Store fewer pairs, or larger or less alike ones.")
        return FitResult(network, program, f"{report} {format_radius(program.ops[0])}")

    def make_evaluation_set(self, program: Program, dataset: Dataset, **noise_options: Any) -> EvaluationSet:
        signature = program.signature
        assert isinstance(signature, PairSignature)
        rows = dataset.x.reshape(len(dataset.x), -1)
        if dataset.y is not None:
            sides = replace(dataset, x=rows[:, : signature.x_inputs].reshape(len(rows), *signature.x_shape or (-1,)))
            sides = binarize_partners(binarize_dataset(sides, program), signature.values or BLACK_AND_WHITE)
            rows = signature.join(sides.x, validate_partners(np.asarray(sides.y), len(rows)))
        pairs = signature.raw(rows)
        if (pairs == signature.unknown).any():
            raise InputError(f"{dataset.source} does not hold complete pairs: give an .npz with the arrays x and y")
        noise_options.update(flip=noise_options.get("flip", 0), values=find_binary_values(pairs))
        (x, targets_x), (y, targets_y) = (
            make_cues(side, **noise_options) for side in np.hsplit(pairs, [signature.x_inputs])
        )
        cues = np.stack([signature.join(x, None), signature.join(None, y)], axis=1).reshape(-1, signature.inputs)
        return EvaluationSet(cues, np.hstack([targets_x, targets_y]).repeat(2, axis=0))

    def get_unit_names(self, program: Program) -> Sequence[str]:
        signature = program.signature
        assert isinstance(signature, PairSignature)
        return make_indexed_names("x", signature.x_inputs) + make_indexed_names(
            "y", signature.inputs - signature.x_inputs
        )


class AssociationTask(MemoryTask):
    """One pass from a key to its "partner", or to the "pattern" that is the key itself."""

    name = "memory of associations"
    select_scored = Task.select_scored

    def __init__(self, output_name: str) -> None:
        self.output_name = output_name

    def fit(self, estimator: Estimator, dataset: Dataset, progress: Progress | None) -> FitResult:
        dataset = binarize_partners(binarize_dataset(dataset))
        network = estimator.fit(dataset.x, dataset.y, features=dataset.features, progress=progress).network_
        program = lower_network(network)
        task = AssociationTask("partner" if "partner" in program.buffers_by_name else "pattern")
        evaluation_set = task.make_evaluation_set(program, dataset)
        is_wrong = (program.run(evaluation_set.samples)[task.output_name] != evaluation_set.targets).any(axis=1)
        advice = "The pseudo-inverse rule needs independent keys, no more than a key has values; hebb, orthogonal ones."
        return FitResult(network, program, format_pairs_report("The associator", is_wrong, advice))

    def make_evaluation_set(self, program: Program, dataset: Dataset, **noise_options: Any) -> EvaluationSet:
        if self.output_name == "pattern":
            return super().make_evaluation_set(program, dataset, **noise_options)
        dataset = binarize_partners(binarize_dataset(dataset, program))
        keys, _ = make_cues(program.signature.raw(dataset.x), flip=noise_options.pop("flip", 0), **noise_options)
        size = program.buffers_by_name[self.output_name].size
        targets = None if dataset.y is None else validate_partners(dataset.y, len(dataset.x))
        if targets is None or targets.shape[1] != size:
            raise InputError(f"{dataset.source} has no targets of {size} values: give an .npz with the arrays x and y")
        get_binary_values(program, targets, f"the y beside {dataset.source}")
        return EvaluationSet(keys, np.resize(targets, (len(keys), size)))

    def answers(self, program: Program, outputs: Array) -> Array:
        shape = program.signature.input_shape if self.output_name == "pattern" else (-1,)
        return outputs[self.output_name].reshape(len(outputs), *shape)

    def make_table(self, program: Program, outputs: Array) -> Table:
        columns = outputs[self.output_name].T
        names = self.get_unit_names(program) if self.output_name == "pattern" else make_indexed_names("y", len(columns))
        return list(zip(names, columns, strict=True))
