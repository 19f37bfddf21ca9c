"""Trains a RecurrentCell by Levenberg-Marquardt, and selects its weight decay on the end of the series."""

from dataclasses import dataclass, replace

import numpy as np

from hebbit.trainer.core.errors import InputError, format_option
from hebbit.trainer.core.progress import Progress
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.dynamics.cell import RecurrentCell
from hebbit.trainer.optim.levenberg_marquardt import LevenbergMarquardt
from hebbit.trainer.optim.validation import split_indices

Runs = list[tuple[Array, Array, Array]]  # results of `RecurrentCell.run`

DECAYS = (300, 30, 3, 0.3)  # multiples of the mean squared error. The first leaves a model almost linear
LINEAR_DECAY = 1e-3  # the fraction of the decay that applies to the weights which bypass the hidden units
NOISE_FLOOR = 1e-5  # a smaller error does not lower the decay: 16 bits could not follow the larger weights
MAX_WEIGHTS = 1000
# A cell with feedback is run twice, perturbed up and down by more than a board's rounding error, so that it learns
# not to amplify that error.
PERTURBATION = 1e-4
WEIGHT_SCALE = 2.0**-11  # weights end as multiples of this, which a board represents exactly


@dataclass(frozen=True, eq=False)
class CellProblem(LevenbergMarquardt[Runs]):
    """Fits `cell` to `targets`, as far as there are `inputs`. The first `warmup_steps` only fill the state."""

    cell: RecurrentCell
    inputs: Array
    targets: Array
    warmup_steps: int
    decay: float

    def evaluate(self, weights: Array) -> tuple[Array, Runs]:
        """Return the residuals, shape (runs, steps, outputs), and the runs."""
        cell, offsets = self.cell.replace_weights(weights), (PERTURBATION, -PERTURBATION)
        runs = [cell.run(self.inputs, offset) for offset in (offsets if len(cell.feedback_indices) else (0,))]
        residuals = np.array([self.targets[: len(y)] - y for _, _, y in runs])
        residuals[:, : self.warmup_steps] = 0
        return residuals, runs

    def linearize(self, weights: Array, residuals: Array, trace: Runs) -> tuple[Array, Array, Array]:
        cell = self.cell.replace_weights(weights)
        penalty = np.full(len(weights), self.decay * len(trace) * max(np.square(residuals).mean(), NOISE_FLOOR))
        penalty[cell.hidden_weights.size :][: (len(cell.hidden_weights) - 1) * self.targets.shape[1]] *= LINEAR_DECAY
        hessian, negative_gradient = np.diag(penalty), -penalty * weights
        for run, run_residuals in zip(trace, residuals, strict=True):
            start = 0
            for batch in cell.iter_jacobians(*run):
                batch[: max(self.warmup_steps - start, 0)] = 0
                jacobian = batch.reshape(-1, len(weights))
                hessian += jacobian.T @ jacobian
                negative_gradient += run_residuals[start : start + len(batch)].ravel() @ jacobian
                start += len(batch)
        return penalty, hessian, negative_gradient


def fit_cell(problems: list[CellProblem], epochs: int, validation: float, progress: Progress) -> RecurrentCell:
    """Return the cell that does best on the last `validation` fraction, refitted to all steps and quantized.

    Raises:
        InputError: If the cell has more than MAX_WEIGHTS weights.
    """
    first, results = problems[0], []
    if (count := len(first.cell.weights)) > MAX_WEIGHTS:
        raise InputError(
            f"the model would have {count:,} weights, and the limit is {MAX_WEIGHTS:,}: "
            f"lower {format_option('hidden')} or {format_option('order')}, "
            f"or leave columns out with {format_option('ignore')}"
        )
    _, validation_steps = split_indices(np.arange(first.warmup_steps, len(first.inputs))[::-1], validation)
    for problem in problems:
        weights = replace(problem, inputs=problem.inputs[: validation_steps[-1]]).minimize(problem.cell.weights, epochs)
        results.append((np.square(problem.evaluate(weights)[0][:, validation_steps]).mean(), problem, weights))
        progress(len(results), len(problems) + 1)
    _, problem, weights = min(results, key=lambda result: result[0])
    layout = problem.cell.replace_weights(np.arange(count))
    indices = np.append(layout.output_weights[:-1], layout.hidden_weights[:-1])  # the biases need no rounding
    weights = problem.quantize(problem.minimize(weights, epochs), indices, WEIGHT_SCALE)
    progress(len(problems) + 1, len(problems) + 1)
    return problem.cell.replace_weights(weights)
