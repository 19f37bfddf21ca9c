"""The container that runs backpropagation through a list of modules."""

from dataclasses import dataclass

from hebbit.trainer.core.network import Layer
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.nn.modules import Linear, Module, Parameter


@dataclass(eq=False)
class Sequential:
    """Modules applied in order, starting with a `Linear`. A model's subclass builds them and implements `to_layers`."""

    modules: list[Module]

    @property
    def parameters(self) -> list[Parameter]:
        return [parameter for module in self.modules for parameter in module.parameters]

    def prepare(self, encoded: Array) -> Array:
        """Return the first module's input for `encoded`, shape (samples, features), which may be overwritten."""
        return encoded

    def forward(self, x: Array) -> Array:
        """Return the outputs for the batch `x`, and cache what `backward` needs."""
        for module in self.modules:
            x = module.forward(x)
        return x

    def backward(self, gradient: Array) -> None:
        """Set every parameter's gradient, given ∂loss/∂output of the latest `forward`."""
        first, *rest = self.modules
        for module in reversed(rest):
            gradient = module.backward(gradient)
        assert isinstance(first, Linear)
        first.compute_weight_gradient(gradient)

    def to_layers(self) -> list[Layer]:
        """Return the Network layers from encoded input to outputs, with the current weights."""
        raise NotImplementedError
