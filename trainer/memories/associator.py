"""The associator: one pass through one layer of weights, from a key to the pattern that was stored with it."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.network import Layer, Network, Signature, connect_layers
from hebbit.trainer.core.progress import Progress
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.estimator import Estimator
from hebbit.trainer.layers.dense import DenseLayer, SignLayer
from hebbit.trainer.layers.encoding import MinMaxScaleLayer, ThermometerLayer
from hebbit.trainer.memories.patterns import check_size, find_binary_values, make_signature, validate_partners

Rule = Literal["hebb", "delta", "pseudo-inverse"]


@dataclass(kw_only=True, eq=False, repr=False)
class Associator(Estimator):
    """Maps each binary key in `x` to its binary row of `y`, or to the key itself if there is no `y`."""

    needs_labels = False

    rule: Rule = "pseudo-inverse"
    forgetting: float = 0.0  # hebb: the fraction of each weight that is lost whenever a pair is stored
    epochs: int = 200  # delta: the maximum number of passes over the pairs
    weight_bits: int = 8  # 4 or 8

    def fit_network(self, x: Array, y: ArrayLike | None, signature: Signature, progress: Progress) -> Network:
        self.check_choice("rule", get_args(Rule))
        self.check_choice("weight_bits", (4, 8))
        self.check_number("forgetting", 0, 1)
        self.check_integer("epochs", 1, 100_000)
        if self.forgetting and self.rule != "hebb":
            raise InputError(f"only the hebb rule forgets, and the rule is {self.rule}: choose hebb")
        targets = x if y is None else validate_partners(y, len(x))
        check_size(x)
        check_size(targets)
        (low, high), (off, on) = find_binary_values(x), find_binary_values(targets)
        self.weights_ = self.fit_weights(np.where(x == high, 1.0, -1.0), np.where(targets == on, 1.0, -1.0), progress)
        progress(self.epochs, self.epochs)
        ones = np.ones(x.shape[1])
        # A value between the two, such as 0 between -1 and 1, counts in proportion. Bits are faster where none exists.
        encode: Layer = MinMaxScaleLayer(low=low * ones, high=high * ones)
        if high - low == 1:
            encode = ThermometerLayer(levels=high * ones[:, None])
        layers = connect_layers(
            encode,
            DenseLayer(weights=2 * self.weights_, bias=-self.weights_.sum(axis=0), bits=self.weight_bits),
            SignLayer(function="step", off=off, on=on, output="pattern" if y is None else "partner"),
        )
        return Network(signature=make_signature(self, signature, low, high), layers=layers)

    def fit_weights(self, keys: Array, targets: Array, progress: Progress) -> Array:
        """Return weights, shape (inputs, outputs), for rows of spins. η is 1 / inputs, a key's squared length."""
        count, inputs = keys.shape
        if self.rule == "hebb":  # Δw = η d x - forgetting · w, pair after pair
            retention = (1 - self.forgetting) ** np.arange(count)[::-1, None]
            hebbian: Array = keys.T @ (retention * targets) / inputs
            return hebbian
        if self.rule == "pseudo-inverse":
            solved: Array = np.linalg.pinv(keys, rtol=1e-10) @ targets
            return solved
        # Δw = η (d - y) x, pair after pair. Each error depends on the earlier ones of its pass through the keys'
        # overlaps, so a complete pass is one triangular system.
        one_pass = keys.T @ np.linalg.inv(np.tril(keys @ keys.T))
        weights = np.zeros((inputs, targets.shape[1]))
        for epoch in range(self.epochs):
            errors = targets - keys @ weights
            if np.abs(errors).max() < 1e-3:
                break
            weights += one_pass @ errors
            progress(epoch, self.epochs)
        return weights

    def predict(self, keys: ArrayLike) -> Array:
        """Return the pattern recalled for each key, shape (keys, outputs)."""
        return self.network_.run(keys)
