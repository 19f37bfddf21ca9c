"""Activation functions other than ReLU. A board evaluates each with a lookup table."""

from collections.abc import Callable

import numpy as np

from hebbit.trainer.core.serialization import Array
from hebbit.trainer.layers.lookup import ActivationFunction, sigmoid
from hebbit.trainer.nn.modules import Module

# Each is y(x), and dy/dx from x and y.
ACTIVATIONS: dict[str, tuple[ActivationFunction, Callable[[Array, Array], Array | float]]] = {
    "linear": (lambda x: x, lambda x, y: 1),
    "saturating": (lambda x: x.clip(0, 1), lambda x, y: x == y),
    "sigmoid": (sigmoid, lambda x, y: y * (1 - y)),
    "tanh": (np.tanh, lambda x, y: 1 - y * y),
    "arctan": (np.arctan, lambda x, y: 1 / (1 + x * x)),
    "gaussian": (lambda x: np.exp(-np.minimum(x * x, 30)), lambda x, y: -2 * x * y),  # stops short of slow subnormals
}


class Activation(Module):
    """y = f(slope x), for one of the ACTIVATIONS."""

    def __init__(self, name: str, slope: float = 1) -> None:
        self.function, self.derivative = ACTIVATIONS[name]
        self.slope = slope

    def evaluate(self, x: Array) -> Array:
        """Return y without caching anything for `backward`."""
        return self.function(x * self.slope)

    def forward(self, x: Array) -> Array:
        self.x = x * self.slope
        self.y = self.function(self.x)
        return self.y

    def backward(self, gradient: Array) -> Array:
        gradient *= self.derivative(self.x, self.y)
        gradient *= self.slope
        return gradient
