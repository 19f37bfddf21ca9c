"""Regressors, whose predictions are values in the user's units."""

from typing import Any

import numpy as np

from hebbit.codegen.ops.estimate import COUNTS, RegressionOutputOp
from hebbit.codegen.program import Program
from hebbit.host.checks.precision import can_promote, predict_values, quantize_regressor
from hebbit.host.checks.validation import SplitResult, Validation, validate_regressor
from hebbit.host.data.dataset import Dataset
from hebbit.host.tasks.task import EvaluationSet, FitResult, Table, Task, make_indexed_names
from hebbit.trainer.core.progress import Progress
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.estimator import Estimator
from hebbit.trainer.optim.validation import Split
from hebbit.trainer.regression import MAX_PRECISION_SAMPLES, add_target_names, compute_rmse, validate_targets


class RegressionTask(Task):
    name, output_name, metric, metric_label, score_format = "regressor", COUNTS, "rmse", "RMSE", ".5g"
    labelled = has_numeric_targets = True

    def __init__(self, output_op: RegressionOutputOp | None = None) -> None:
        if output_op:  # None until the model is trained
            self.output_op = output_op

    def fit(self, estimator: Estimator, dataset: Dataset, progress: Progress | None) -> FitResult:
        network = estimator.fit(
            dataset.x, dataset.y, features=dataset.features, groups=dataset.groups, progress=progress
        ).network_
        targets = validate_targets(dataset.y, len(dataset.x))
        network = add_target_names(network, dataset.targets)
        network, program = quantize_regressor(network, dataset.x, targets, may_promote=can_promote(estimator))
        rows = slice(None, None, -(-len(targets) // MAX_PRECISION_SAMPLES))
        error = float(compute_rmse(predict_values(program, dataset.x[rows]), targets[rows]))
        report = f"Learned from {len(targets):,} samples, on which the RMSE is {self.format_score(error)}."
        return FitResult(network, program, report)

    def get_validation_targets(self, dataset: Dataset) -> Array:
        return validate_targets(dataset.y, len(dataset.x))

    def validate_split(self, estimator: Estimator, x: Array, y: Array, split: Split) -> SplitResult:
        train, validation = split
        _, program = quantize_regressor(estimator.network_, x[train], y[train], may_promote=can_promote(estimator))
        return SplitResult(predict_values(program, x[validation]), y[validation])

    def compute_validation(self, predictions: Array, targets: Array) -> Validation:
        return validate_regressor(predictions, targets)

    def make_evaluation_set(self, program: Program, dataset: Dataset, **noise_options: Any) -> EvaluationSet:
        self.reject_noise_options(noise_options)
        samples = program.signature.raw(dataset.x)
        return EvaluationSet(samples, validate_targets(dataset.y, len(samples), program.buffers_by_name[COUNTS].size))

    def score(self, predictions: Array, targets: Array) -> float:
        """Compute the RMSE. Integer predictions are quantized, and float ones are in the user's units."""
        values = predictions if predictions.dtype.kind == "f" else self.output_op.dequantize(predictions)
        return float(compute_rmse(values, targets))

    def answers(self, program: Program, outputs: Array) -> Array:
        """Return shape (samples,) for one target, and (samples, targets) for more."""
        values = self.output_op.dequantize(outputs[COUNTS])
        return values[:, 0] if values.shape[1] == 1 else values

    def make_table(self, program: Program, outputs: Array) -> Table:
        output_op = self.output_op
        values = output_op.dequantize(outputs[COUNTS]).T
        names = output_op.names or (make_indexed_names("value", len(values)) if len(values) > 1 else ["value"])
        # Values are rounded to the decimal that resolves one quantization step.
        decimals = [int(np.ceil(-np.log10(step))) if step > 0 else None for step in output_op.scales]
        columns = zip(names, values, decimals, strict=True)
        return [(name, column if digits is None else column.round(digits)) for name, column, digits in columns]
