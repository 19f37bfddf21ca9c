"""McCulloch-Pitts units, y = [x w ≥ θ], that compute a truth table exactly. Omitted rows are don't-cares."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from hebbit.trainer.core.errors import InputError, format_option
from hebbit.trainer.core.inputs import InputType
from hebbit.trainer.core.labels import validate_labels
from hebbit.trainer.core.network import Layer, Network, Signature, build_network
from hebbit.trainer.core.progress import Progress
from hebbit.trainer.core.quantization import WEIGHT_QMAX
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.estimator import Classifier
from hebbit.trainer.layers.dense import ActivationLayer, ArgMaxLayer, DenseLayer, make_integer_dense
from hebbit.trainer.layers.encoding import ThermometerLayer
from hebbit.trainer.units.synthesis import synthesize, to_row_indices

MAX_INPUTS = 12


@dataclass(kw_only=True, eq=False, repr=False)
class Logic(Classifier):
    """Inputs are 1 for true, and 0 or -1 for false. After `fit`, `hidden_` is 0 if one layer was enough."""

    ENCODES_INPUTS = False

    def select_input_type(self, x: Array) -> InputType:
        """Truth values have no larger readings to come, so a byte holds them."""
        input_type = super().select_input_type(x)
        return input_type if self.input_type or input_type != "int32" or x.min() < 0 or x.max() > 1 else "uint8"

    def fit_network(self, x: Array, y: ArrayLike | None, signature: Signature, progress: Progress) -> Network:
        labels = validate_labels(y, len(x))
        if labels.dtype.kind != "i" or not np.isin(labels, (0, 1)).all():
            return super().fit_network(x, labels, signature, progress)
        self.classes_ = np.arange(2)  # even if only one occurs: a constant is a function too
        return self.fit_classifier(x, labels, replace(signature, labels=(0, 1)), progress)

    def fit_classifier(self, x: Array, targets: Array, signature: Signature, progress: Progress) -> Network:
        units, votes = synthesize(*deduplicate_rows(x, targets, signature), len(signature.labels))
        weights = np.reshape([unit.weights for unit in units], (-1, signature.inputs)).T
        thresholds = np.array([unit.threshold for unit in units])
        layers: list[Layer]
        if len(units) > 1:
            hidden, output = make_narrowest_dense(weights, -thresholds), make_narrowest_dense(votes[:-1], votes[-1])
            layers = [hidden, ActivationLayer(function="step"), output]
        else:  # a single unit's sum can replace its vote
            layers = [make_narrowest_dense(weights @ votes[:-1], votes[-1] + (1 - thresholds) @ votes[:-1])]
        self.hidden_ = len(units) if len(units) > 1 else 0
        bits = ThermometerLayer(levels=np.full((signature.inputs, 1), 0.5))
        return build_network(signature, bits, *layers, ArgMaxLayer())


def deduplicate_rows(x: Array, targets: Array, signature: Signature) -> tuple[Array, Array]:
    """Return the distinct rows as bits, and their targets. Raise InputError unless they form a truth table."""
    check_inputs(signature.inputs)
    if not (valid := np.isin(x, (0 if (x == 0).any() else -1, 1))).all():
        row, column = np.argwhere(~valid)[0]
        name = repr(signature.features[column]) if signature.features else column + 1
        raise InputError(
            f"sample {row + 1}, input {name} is {x[row, column]:g}, but a truth table holds 0 and 1, or -1 and 1: "
            f"for measurements, use {format_option('model', 'perceptron')} or threshold"
        )
    _, first, inverse = np.unique(to_row_indices(x > 0), return_index=True, return_inverse=True)
    if (differs := targets != targets[first[inverse]]).any():
        row = differs.argmax()
        raise InputError(
            f"samples {first[inverse[row]] + 1} and {row + 1} have the same inputs but different labels: remove one"
        )
    return (x[first] > 0).astype(np.uint8), targets[first]


def check_inputs(inputs: int) -> None:
    if inputs > MAX_INPUTS:
        alternative = format_option("model", "threshold")
        raise InputError(f"found {inputs:,} inputs, but logic takes at most {MAX_INPUTS}: use {alternative}")


def make_narrowest_dense(weights: Array, bias: Array) -> DenseLayer:
    """Return a dense layer of these integer `weights`, with the fewest bits that represent them."""
    bits = next(bits for bits in (2, 4, 8) if np.abs(weights).max() <= WEIGHT_QMAX[bits])
    return make_integer_dense(weights, bias, bits)
