"""The modules of a multilayer perceptron, which can gain and lose hidden units between rounds of training."""

from collections.abc import Sequence
from itertools import pairwise
from math import sqrt

import numpy as np

from hebbit.trainer.core.network import Layer
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.layers.dense import DenseLayer, calibrate_relu
from hebbit.trainer.layers.lookup import LookupLayer
from hebbit.trainer.nn.activations import Activation
from hebbit.trainer.nn.modules import Bias, ImportanceSampledLinear, LearnedScale, Linear, ReLU, initialize_weights
from hebbit.trainer.nn.sequential import Sequential

ACTIVITY_L2 = 0.3  # with float weights: a few units with huge outputs would leave the rest a coarse scale
MIN_SAMPLED_WEIGHTS = 2**15  # weights in a layer, from which sampling a batch saves more time than it takes


class MLPSequential(Sequential):
    """Each layer trains as g x W + b. The input is centered for training, and the first bias absorbs the center."""

    def __init__(
        self,
        sample: Array,
        sizes: Sequence[int],
        bits: int,
        penalty: float,
        rng: np.random.Generator,
        activation_config: tuple[str, float] | None = None,  # its name and slope, in place of ReLU
        activity_l2: float = ACTIVITY_L2,
        equalizes_inputs: bool = False,  # trains float weights on inputs of equal deviation, as a group lasso assumes
    ) -> None:
        self.sample, self.center, self.bits, self.rng = sample, sample.mean(axis=0), bits, rng
        self.activation_config, self.penalties = activation_config, (penalty, activity_l2 if bits == 8 else 0)
        self.input_gains, self.group_lasso = None, 0.0
        if equalizes_inputs and bits == 8:
            deviations = np.abs(sample - np.median(sample, axis=0)).mean(axis=0) + 1e-3
            self.input_gains = np.clip(np.median(deviations) / deviations, 1 / 4, 4)
        self.reset(sizes)

    def reset(self, sizes: Sequence[int]) -> None:
        """Reinitialize with random weights, for layer `sizes` from inputs to outputs."""
        self.groups: list[tuple[Linear, LearnedScale, Bias]] = []
        self.modules = []
        input_std = max(sqrt(self.sample.var(axis=0).mean()), 0.01)
        for inputs, units in pairwise(sizes):
            is_sampled = self.bits == 8 and inputs * units >= MIN_SAMPLED_WEIGHTS
            weights = initialize_weights(inputs, units, self.bits, self.rng)
            linear = (ImportanceSampledLinear if is_sampled else Linear)(weights, self.bits)
            # The gain starts where the sums have a standard deviation of about 1.
            weight_std = max(float(linear.weights.std()), 0.1)
            self.groups.append((linear, LearnedScale(1 / (sqrt(inputs) * weight_std * input_std)), Bias(units)))
            activation = Activation(*self.activation_config) if self.activation_config else ReLU(*self.penalties)
            self.modules += [*self.groups[-1], activation]
            input_std = 1
        self.modules.pop()  # the outputs are plain sums
        self.groups[0][0].latent_weights.group_lasso = self.group_lasso

    def penalize_inputs(self, group_lasso: float) -> None:
        """Add a group lasso on each input's weights."""
        self.groups[0][0].latent_weights.group_lasso = self.group_lasso = group_lasso

    @property
    def sizes(self) -> list[int]:
        return [len(self.center), *(len(shift.bias.value) for _, _, shift in self.groups)]

    def grow(self, hidden: Sequence[int]) -> None:
        """Add units up to these counts. Their outgoing weights start at zero, so nothing learned is lost."""
        old, sizes = self.groups, self.sizes
        self.reset([sizes[0], *hidden, sizes[-1]])
        for (linear, scale, shift), (old_linear, old_scale, old_shift) in zip(self.groups, old, strict=True):
            inputs, units = old_linear.weights.shape
            linear.latent_weights.value[:, :units] = 0
            linear.latent_weights.value[:inputs, :units] = old_linear.latent_weights.value
            scale.log_scale.value[:], shift.bias.value[:units] = old_scale.log_scale.value, old_shift.bias.value

    def prune(self, hidden: Sequence[int]) -> None:
        """Keep the `hidden` units that affect the next layer most. Its biases absorb the others' mean effect."""
        for index, count in enumerate(hidden):
            (incoming, _, shift), (outgoing, scale, next_shift) = self.groups[index : index + 2]
            y = Sequential(self.modules[: self.modules.index(outgoing)]).forward(self.prepare(self.sample.copy()))
            ranked = np.argsort(-y.std(axis=0) * np.linalg.norm(outgoing.weights, axis=1), kind="stable")
            kept, removed = np.sort(ranked[:count]), ranked[count:]
            next_shift.bias.value += scale.gain * y[:, removed].mean(axis=0) @ outgoing.weights[removed]
            incoming.latent_weights.value = incoming.latent_weights.value.take(kept, axis=1)
            shift.bias.value = shift.bias.value[kept]
            outgoing.latent_weights.value = outgoing.latent_weights.value[kept]

    def prepare(self, encoded: Array) -> Array:
        encoded -= self.center
        if self.input_gains is not None:
            encoded *= self.input_gains
        return encoded

    def to_layers(self) -> list[Layer]:
        layers: list[Layer] = []
        x, activation = self.sample, self.activation_config and Activation(*self.activation_config)
        for linear, scale, shift in self.groups:
            gain = np.array(scale.gain, np.float32)
            weights = linear.weights * gain
            if not layers and self.input_gains is not None:
                weights *= self.input_gains[:, None]
            bias = shift.bias.value - (0 if layers else self.center @ weights)
            dense = DenseLayer(weights=weights, bias=bias, bits=self.bits, weight_scale=gain if linear.bits else None)
            if layers and isinstance(layers[-1], LookupLayer):
                dense = layers[-1].compensate_bias(dense)
            sums = dense.apply(x)
            layers += [
                dense,
                LookupLayer.from_function(activation.evaluate, sums) if activation else calibrate_relu(sums),
            ]
            x = layers[-1].apply(sums)
        return layers[:-1]
