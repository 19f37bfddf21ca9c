"""Time series models and controllers: each call takes one time step, which is one row of the data."""

from dataclasses import replace
from typing import Any

import numpy as np

from hebbit.codegen.lowering import lower_network
from hebbit.codegen.ops.estimate import COUNTS, RegressionOutputOp, find_regression_output
from hebbit.codegen.program import Program
from hebbit.host.checks.precision import predict_values
from hebbit.host.checks.validation import SplitResult
from hebbit.host.data.dataset import Dataset
from hebbit.host.tasks.regression import RegressionTask
from hebbit.host.tasks.task import EvaluationSet, FitResult
from hebbit.host.tasks.windows import find_segments
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.progress import Progress
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.core.signatures import TimeSeriesSignature, Use
from hebbit.trainer.dynamics.series import SeriesModel
from hebbit.trainer.estimator import Estimator
from hebbit.trainer.optim.validation import Split
from hebbit.trainer.regression import add_target_names, validate_targets

_NAMES = {"free": "free-running model", "one-step": "one-step predictor", "control": "controller"}


class TimeSeriesTask(RegressionTask):
    """A one-step predictor takes the measured outputs as features, so its data files have no label column."""

    is_sequential = True

    def __init__(self, use: Use, output_op: RegressionOutputOp | None = None) -> None:
        super().__init__(output_op)
        self.use, self.name, self.labelled = use, _NAMES[use], use != "one-step"

    def get_validation_targets(self, dataset: Dataset) -> Array:
        _require_one_recording(dataset)
        return super().get_validation_targets(dataset)

    def fit(self, estimator: Estimator, dataset: Dataset, progress: Progress | None) -> FitResult:
        assert isinstance(estimator, SeriesModel)
        inputs, outputs = dataset.features, dataset.targets
        if estimator.use == "one-step" and dataset.columns and not (inputs and outputs):
            raise InputError(f"{dataset.source} does not name all its columns: add a header, such as u,y")
        network = estimator.fit(dataset.x, dataset.y, features=inputs, progress=progress).network_
        if estimator.use == "one-step" and inputs and outputs:
            network = replace(network, signature=replace(network.signature, features=inputs + outputs))
        network = add_target_names(
            network, inputs if estimator.use == "control" else [f"next_{name}" for name in outputs]
        )
        program = lower_network(network)
        evaluation_set = self.make_evaluation_set(program, dataset)
        task = RegressionTask(find_regression_output(program))
        error = task.score(self.compute_outputs(program, evaluation_set)[COUNTS], evaluation_set.targets)
        summary = f"Learned from {len(dataset.x):,} samples"
        if estimator.use == "control":
            return FitResult(network, program, f"{summary}. A call takes the setpoint and the measurement.")
        return FitResult(network, program, f"{summary}, on which the RMSE is {self.format_score(error)}.")

    def make_evaluation_set(self, program: Program, dataset: Dataset, **noise_options: Any) -> EvaluationSet:
        self.reject_noise_options(noise_options)
        _require_one_recording(dataset)
        signature, output_count = program.signature, program.buffers_by_name[COUNTS].size
        assert isinstance(signature, TimeSeriesSignature)
        u, y = dataset.x.reshape(len(dataset.x), -1), dataset.y
        if signature.use == "one-step" and u.shape[1] == signature.inputs:
            u, y = u[:, :-output_count], u[:, -output_count:]
        if y is None or (signature.use == "control" and u.shape[1] != output_count):
            raise InputError(f"{dataset.source} is not a time series of this plant: give its inputs and its outputs")
        outputs = signature.inputs // 2 if signature.use == "control" else output_count
        calls, targets = signature.make_evaluation_set(u, validate_targets(y, len(u), outputs))
        return EvaluationSet(calls, targets, np.arange(signature.warmup_steps, len(calls)))

    def run(self, program: Program, dataset: Dataset) -> Array:
        if self.use == "control" and dataset.x[0].size != program.signature.inputs:
            raise InputError(
                f"a controller takes setpoints and measurements, and {dataset.source} is laid out as a time series: "
                "replay it with `hebbit eval` or `hebbit verify`"
            )
        return program.run(self.get_input_samples(program, dataset))

    def get_input_samples(self, program: Program, dataset: Dataset) -> Array:
        _require_one_recording(dataset)
        x = dataset.x
        if self.use == "one-step" and dataset.y is not None and x[0].size < program.signature.inputs:
            x = np.column_stack([x.reshape(len(x), -1), dataset.y])
        return program.signature.raw(x)

    def validate_split(self, estimator: Estimator, x: Array, y: Array, split: Split) -> SplitResult:
        """Replay the full series, so that the state has warmed up when the validation part starts."""
        network, count = estimator.network_, len(split[1])
        assert isinstance(network.signature, TimeSeriesSignature)
        calls, targets = network.signature.make_evaluation_set(x.reshape(len(x), -1), y)
        return SplitResult(predict_values(lower_network(network), calls)[-count:], targets[-count:])


def _require_one_recording(dataset: Dataset) -> None:
    """Raise InputError if `dataset` has several files or a gap, across which the model's state would be wrong."""
    if len(starts := find_segments(dataset).starts) > 1:
        raise InputError(
            f"{dataset.source} has {len(starts):,} recordings, and the second starts at sample {starts[1] + 1:,}. "
            "A time series must be continuous: give one file, with no gap in its time column and no missing value"
        )
