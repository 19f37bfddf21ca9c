"""The regressor base class, which standardizes the targets. A complete regressor:

    @dataclass(kw_only=True, eq=False, repr=False)
    class Line(Regressor):
        def learn_values(self, x, targets, signature, progress):
            scale = fit_scale(x, None, headroom=self.HEADROOM)
            solution = np.linalg.lstsq(np.column_stack([scale.apply(x), np.ones(len(x))]), targets)[0]
            return [scale, DenseLayer(weights=solution[:-1], bias=solution[-1], bits=8)]

Its layers may hold state or tables. If 8 bits lose too much, each layer whose `bits` is 8 gets 16, and the scale, ReLU
or lookup layer that feeds it then writes 16-bit values.

Add the class to `registry.MODELS`. A model that also classifies lists its Classifier there, and sets that class's
`regressor` to this one. A model without targets can end its Network in a `RegressionOutputLayer` by itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from hebbit.trainer.core.errors import InputError, format_option
from hebbit.trainer.core.network import Layer, Network, Signature, build_network
from hebbit.trainer.core.progress import Progress
from hebbit.trainer.core.quantization import INT8_BITS, INT16_BITS
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.estimator import Estimator
from hebbit.trainer.layers.dense import RegressionOutputLayer, promote_to_int16

MAX_PRECISION_SAMPLES = 4096  # samples on which a precision is evaluated
# Rounding noise of this fraction of the float error adds 0.25% to the RMSE, which leaves a margin for a small test set.
ROUNDING_TOLERANCE = 0.07
MAX_TARGETS = 4096
MAX_TARGET_MAGNITUDE = 1e30  # leaves float32 a margin for predictions beyond it


@dataclass(kw_only=True, eq=False, repr=False)
class Regressor(Estimator):
    """A model whose Network ends in a RegressionOutputLayer. A subclass implements `learn_values`."""

    needs_labels: ClassVar[bool] = True
    ENCODES_INPUTS: ClassVar[bool] = True
    HEADROOM: ClassVar[float] = 0.5
    estimator_type: ClassVar[str | None] = "regressor"
    WEIGHT_BITS: ClassVar[tuple[int | None, ...]] = (None, INT8_BITS, INT16_BITS)

    weight_bits: int | None = None  # None: the quantizer chooses 8 or 16, by measuring

    def fit_network(self, x: Array, y: ArrayLike | None, signature: Signature, progress: Progress) -> Network:
        self.check_choice("weight_bits", self.WEIGHT_BITS)
        targets = validate_targets(y, len(x))
        self.is_single_target_ = np.ndim(np.asarray(y)) == 1
        self.output_layer_ = RegressionOutputLayer(offset=targets.mean(axis=0), scale=targets.std(axis=0))
        layers = self.learn_values(x, self.standardize_targets(targets), signature, progress)
        network = build_network(signature, *layers, self.output_layer_)
        return promote_to_int16(network) if self.weight_bits == INT16_BITS else network

    def learn_values(self, x: Array, targets: Array, signature: Signature, progress: Progress) -> Sequence[Layer]:
        """Return the layers from raw input `x` to `targets`: float32, shape (samples, targets), standardized."""
        raise NotImplementedError

    def get_numeric_targets(self, y: ArrayLike | None, sample_count: int) -> Array:
        return validate_targets(y, sample_count)

    def standardize_targets(self, values: Array) -> Array:
        """Convert `values` from the user's units to the layers' outputs. `output_layer_.apply` is the inverse."""
        offset, scale = self.output_layer_.offset, self.output_layer_.scale
        standardized: Array = ((values - offset) / np.where(scale > 0, scale, np.inf)).astype(np.float32)
        return standardized

    def predict(self, x: ArrayLike) -> Array:
        """Return the float Network's predictions, shape (samples,) or (samples, targets), as `y` was."""
        values = self.get_network().run(x)
        return values[:, 0] if self.is_single_target_ else values

    def score(self, x: ArrayLike, y: ArrayLike) -> float:
        """Return R², averaged over the targets: 1 is perfect, and 0 is no better than their mean."""
        predictions = self.predict(x)
        targets = validate_targets(y, len(predictions), len(self.output_layer_.offset))
        mse, variances = compute_rmse(predictions.reshape(targets.shape), targets, axis=0) ** 2, targets.var(axis=0)
        return float(np.mean(1 - np.divide(mse, variances, out=np.sign(mse), where=variances > 0)))


def validate_targets(y: ArrayLike | None, sample_count: int, count: int | None = None) -> Array:
    """Return `y` as float64, shape (sample_count, targets).

    Raises:
        InputError: If a target is not a finite number in range, the shape is wrong, or there are not `count` targets.
    """
    try:
        values = np.asarray(y, np.float64)
    except TypeError, ValueError:
        raise InputError("the targets are not all numbers: give each sample the same count of numbers") from None
    if values.ndim not in (1, 2) or len(values) != sample_count or values.size == 0:
        raise InputError(f"found targets of shape {values.shape} for {sample_count:,} samples: give a row for each")
    values = values.reshape(sample_count, -1)
    if count not in (None, values.shape[1]):
        raise InputError(
            f"the model outputs {count} values, but each sample has {values.shape[1]}: check {format_option('label')}"
        )
    if values.shape[1] > MAX_TARGETS:
        raise InputError(f"found {values.shape[1]:,} targets for each sample, but the limit is {MAX_TARGETS:,}")
    if len(invalid := np.argwhere(~(np.abs(values) <= MAX_TARGET_MAGNITUDE))):
        raise InputError(
            f"a target of sample {invalid[0, 0] + 1} is {values[tuple(invalid[0])]}: "
            f"give a number within ±{MAX_TARGET_MAGNITUDE:g}, or remove the sample"
        )
    return values


def compute_rmse(predictions: Array, targets: Array, axis: int | None = None) -> Array:
    """Return the root mean squared error along `axis`, or over all values."""
    rmse: Array = np.sqrt(np.mean(np.square(predictions - targets), axis=axis))
    return rmse


def add_target_names(network: Network, names: Sequence[str]) -> Network:
    """Return `network` with the targets' `names` in its output layer."""
    layers = (
        replace(layer, names=tuple(names)) if isinstance(layer, RegressionOutputLayer) else layer
        for layer in network.layers
    )
    return replace(network, layers=tuple(layers))
