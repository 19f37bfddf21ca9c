"""Rosenblatt's perceptron: Δw = η (d - y) x, where y is 1 for the unit with the largest sum and 0 for the rest.

The weights start at zero, so η would only scale them, and is 1.
"""

from dataclasses import dataclass

import numpy as np

from hebbit.trainer.core.errors import format_option
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.units.pocket import Pocket

MARGIN = 1  # the correct unit must win by this much, or rounding for the board could undo a tie


@dataclass(kw_only=True, eq=False, repr=False)
class Perceptron(Pocket):
    """A unit for each class. With two, their weights are opposite, which is one threshold unit."""

    def format_advice(self) -> str:
        epochs, model = format_option("epochs"), format_option("model", "madaline")
        return f"If the classes are linearly separable, give more {epochs}. If not, try {model} or mlp"

    def compute_update(self, x: Array, d: Array) -> Array:
        sums = self.weights_ @ x.T - MARGIN * d
        y = (sums == sums.max(axis=0)).astype(np.float32)
        update: Array = (d - y / y.sum(axis=0)) @ x
        return update

    def count_errors(self, weights: Array, x: Array, d: Array) -> tuple[int, int]:
        sums = weights @ x.T
        lead = np.einsum("cp,cp->p", sums, d) - (sums - np.finfo(np.float32).max / 2 * d).max(axis=0)
        return int(np.count_nonzero(lead <= 0)), int(np.count_nonzero(lead < MARGIN))
