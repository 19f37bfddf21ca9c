"""The base class of time-series models. A series has a row for each step: the applied inputs u, and the outputs y."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.inputs import convert_inputs, infer_input_type
from hebbit.trainer.core.network import Network, Signature, build_network
from hebbit.trainer.core.progress import Progress
from hebbit.trainer.core.quantization import INT16_BITS
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.core.signatures import TimeSeriesSignature, Use
from hebbit.trainer.dynamics.cell import RecurrentCell
from hebbit.trainer.dynamics.cell_training import DECAYS, CellProblem, fit_cell
from hebbit.trainer.dynamics.circuit import GraphBuilder, Signal
from hebbit.trainer.estimator import is_size_sequence
from hebbit.trainer.layers.dense import RegressionOutputLayer
from hebbit.trainer.layers.encoding import MinMaxScaleLayer
from hebbit.trainer.regression import Regressor, validate_targets

MARGIN = 0.25  # of a signal's range in the data, added at each end
MAX_SAMPLES, MAX_HIDDEN, MAX_ORDER = 100_000, 32, 64


@dataclass(frozen=True, eq=False)
class ValueRange:
    """The values, in the user's units, that are normalized to -1 and 1."""

    low: Array
    high: Array

    @classmethod
    def from_values(cls, values: Array) -> ValueRange:
        """Return the range of each column of `values`, plus MARGIN at each end."""
        low, high = values.min(axis=0).astype(np.float64), values.max(axis=0).astype(np.float64)
        margin = MARGIN * np.where(high > low, high - low, np.maximum(np.abs(low), 1))
        is_integer = (values == np.rint(values)).all(axis=0)  # a board that takes integers needs integer bounds
        margin = np.where(is_integer, np.ceil(margin), margin)
        return cls(low - margin, high + margin)

    def normalize(self, values: Array) -> Array:
        signal: Array = 2 * (values - self.low) / (self.high - self.low) - 1
        return signal


@dataclass(kw_only=True, eq=False, repr=False)
class SeriesModel(Regressor):
    """`fit(u, y)` takes a time series. `predict` takes a board's inputs: see TimeSeriesSignature.

    A subclass implements `fit_series` and `warmup_steps`.
    """

    ENCODES_INPUTS: ClassVar[bool] = False  # the outputs are fed back, in the same units
    RULES: ClassVar[tuple[str, ...]] = ("one-step", "free")
    WEIGHT_BITS: ClassVar[tuple[int | None, ...]] = (None, INT16_BITS)

    rule: str = "one-step"
    hidden: tuple[int, ...] = (6,)  # none makes the model linear
    epochs: int = 40
    validation: float = 0.25  # the last fraction of the series, on which the weight decay is chosen

    @property
    def use(self) -> Use:
        return "free" if self.rule == "free" else "one-step"

    @property
    def warmup_steps(self) -> int:
        raise NotImplementedError

    def fit_series(self, graph: GraphBuilder, u: Array, y: Array, progress: Progress) -> Signal:
        """Train on the normalized signals `u` and `y`, add the model to `graph`, and return its output."""
        raise NotImplementedError

    def fit_ranges(self, u: Array, y: Array) -> tuple[ValueRange, ValueRange]:
        """Return the ranges by which `u` and `y` are normalized."""
        return ValueRange.from_values(u), ValueRange.from_values(y)

    def fit_network(self, x: Array, y: ArrayLike | None, signature: Signature, progress: Progress) -> Network:
        self.check_options()
        if not (min_samples := 2 * self.warmup_steps + 10) <= len(x) <= MAX_SAMPLES:
            raise InputError(
                f"the time series has {len(x):,} samples: give from {min_samples} to {MAX_SAMPLES:,}, in time order"
            )
        outputs = validate_targets(y, len(x))
        u_range, y_range = self.fit_ranges(x, outputs)
        inputs, ranges, output_range = {
            "one-step": (np.hstack([x, outputs]), (u_range, y_range), y_range),
            "free": (x, (u_range,), y_range),
            "control": (np.hstack([outputs, outputs]), (y_range, y_range), u_range),
        }[self.use]
        signature = TimeSeriesSignature(
            input_type=self.input_type or infer_input_type(inputs, is_image=False),
            input_shape=inputs.shape[1:],
            features=signature.features if self.use == "free" else (),
            use=self.use,
            warmup_steps=self.warmup_steps,
        )
        convert_inputs(inputs, signature.input_type)
        self.is_single_target_ = len(output_range.low) == 1 and np.ndim(np.asarray(y)) == 1
        self.rng_, graph = np.random.default_rng(self.seed), GraphBuilder(signature.inputs)
        output = self.fit_series(graph, u_range.normalize(x), y_range.normalize(outputs), progress)
        scale = MinMaxScaleLayer(low=np.hstack([r.low for r in ranges]), high=np.hstack([r.high for r in ranges]))
        self.output_layer_ = RegressionOutputLayer(offset=output_range.low, scale=output_range.high - output_range.low)
        return build_network(signature, scale, graph.to_layer(output), self.output_layer_)

    def check_options(self) -> None:
        self.check_choice("rule", self.RULES)
        self.check_choice("weight_bits", self.WEIGHT_BITS)
        self.check_integer("epochs", 1, 10_000)
        self.check_number("validation", 0.05, 0.5)
        check_one_layer(self.hidden, 0, MAX_HIDDEN)

    def train(self, make_cell: Callable[[], RecurrentCell], x: Array, y: Array, progress: Progress) -> RecurrentCell:
        """Return the best cell from inputs `x` to targets `y`. Each weight decay starts from a new `make_cell()`."""
        problems = [CellProblem(make_cell(), x, y, self.warmup_steps, decay) for decay in DECAYS]
        return fit_cell(problems, self.epochs, self.validation, progress)

    def initialize_cell(self, z: Array, targets: Array) -> RecurrentCell:
        """Return the least-squares map from `z`, plus random hidden units with zero output weights and no feedback."""
        units, terms = sum(self.hidden), np.column_stack([z, np.ones(len(z))])[self.warmup_steps :]
        linear = np.linalg.lstsq(terms, targets[self.warmup_steps :], rcond=1e-4)[0]
        hidden_weights = self.rng_.normal(0, 1.5 / np.sqrt(len(linear)), (len(linear), units))
        output_weights = np.vstack([linear[:-1], np.zeros((units, targets.shape[1])), linear[-1]])
        return RecurrentCell(hidden_weights, output_weights, np.zeros(0, int), np.zeros(0))

    def score(self, x: ArrayLike, y: ArrayLike) -> float:
        """Return R² over all outputs after the warm-up, for the series of inputs `x` and outputs `y`."""
        signature, u = self.network_.signature, np.asarray(x)
        assert isinstance(signature, TimeSeriesSignature)
        inputs, targets = signature.make_evaluation_set(u, validate_targets(y, len(u)))
        mse = np.square(self.network_.run(inputs)[self.warmup_steps :] - targets).mean()
        return float(1 - mse / (targets.var(axis=0).mean() or 1))


def check_one_layer(hidden: object, min_units: int, max_units: int) -> None:
    """Raise InputError unless `hidden` is one layer of `min_units` to `max_units` units. Empty counts as 0 units."""
    if not is_size_sequence(hidden, range(min_units, 2), max_units, min_units):
        raise InputError(f"hidden is {hidden!r}: give one layer of {min_units} to {max_units} units")


def make_lag_matrix(signal: Array, order: int) -> Array:
    """Return a delay line's contents at each step t: samples t, t - 1 and so on, padded with the first sample."""
    rows = np.maximum(np.arange(len(signal))[:, None] - np.arange(order), 0)
    return signal[rows].reshape(len(signal), order * signal.shape[1])
