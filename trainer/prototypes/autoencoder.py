"""The autoencoder: a multilayer perceptron with a bottleneck, trained to reconstruct its input."""

from dataclasses import dataclass
from itertools import pairwise
from math import ceil, sqrt

import numpy as np

from hebbit.trainer.core.network import Layer
from hebbit.trainer.core.progress import Progress
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.layers.dense import DenseLayer, calibrate_relu
from hebbit.trainer.nn.losses import compute_mse_gradient
from hebbit.trainer.nn.modules import WEIGHT_DECAY, Bias, Linear, Module, Parameter, ReLU
from hebbit.trainer.nn.sequential import Sequential
from hebbit.trainer.optim.training_loop import TrainingLoop
from hebbit.trainer.prototypes.base import check_size, sample_rows
from hebbit.trainer.prototypes.extractor import CALIBRATION_SAMPLES, EncoderDecoder

BATCH_SIZE, DEFAULT_STEPS = 64, 5000


@dataclass(kw_only=True, eq=False, repr=False)
class Autoencoder(EncoderDecoder):
    """`hidden` runs from the input to the code, and the decoder mirrors it. All but the code and output are ReLUs.

    A single size is the code's, and gets a wider layer on either side: without one it could do no better than PCA.
    """

    HIDDEN_DESCRIPTION = "the code's size, or up to 4 layers that end in it, such as (64, 8), each"
    MAX_HIDDEN_LENGTH = 4

    learning_rate: float = 0.005  # initial: it decays to zero

    def fit_encoder_decoder(self, x: Array, progress: Progress) -> tuple[list[Layer], list[Layer]]:
        self.check_number("learning_rate", 1e-6, 1)
        *widths, code = self.get_hidden_sizes(x, min(-(-x.shape[1] // 4), 8))
        widths = widths or [max(64, 4 * code)]
        check_size(x, max(widths))
        rng, mean, std = np.random.default_rng(self.seed), x.mean(axis=0), max(sqrt(x.var(axis=0).mean()), 1e-3)
        sample = sample_rows(x, CALIBRATION_SAMPLES)
        x = (x - mean) / np.float32(std)
        sizes = [x.shape[1], *widths, code]
        encoder, decoder = make_modules(sizes, rng), make_modules(sizes[::-1], rng)

        def compute_gradient(outputs: Array, indices: Array) -> Array:
            return compute_mse_gradient(outputs, x[indices])

        sequential, epochs = (
            Sequential(encoder + decoder),
            self.epochs or ceil(DEFAULT_STEPS / ceil(len(x) / BATCH_SIZE)),
        )
        schedule = BATCH_SIZE, epochs, self.learning_rate
        TrainingLoop(x.__getitem__, compute_gradient, np.arange(len(x)), rng, progress, *schedule).run(sequential)
        # Standardizing was only for training, so it is folded into the outer layers.
        input_weights, bias, *_, output_weights, offset = sequential.parameters
        input_weights.value /= std
        bias.value -= mean @ input_weights.value
        output_weights.value, offset.value = output_weights.value * std, offset.value * std + mean
        encoding, codes = to_layers(encoder, sample)
        return encoding, to_layers(decoder, codes)[0]


def make_modules(sizes: list[int], rng: np.random.Generator) -> list[Module]:
    """Return randomly initialized dense layers of these `sizes`, with a ReLU between each two."""
    modules: list[Module] = []
    for inputs, units in pairwise(sizes):
        weights = rng.normal(0, 1 / sqrt(inputs), (inputs, units)).astype(np.float32)
        modules += [Linear(Parameter(weights, decay=WEIGHT_DECAY), None), Bias(units), ReLU(0)]
    return modules[:-1]


def to_layers(modules: list[Module], x: Array) -> tuple[list[Layer], Array]:
    """Return the Network layers for `modules`, calibrated on `x`, and their output for `x`."""
    layers: list[Layer] = []
    for linear, bias in zip(modules[::3], modules[1::3], strict=True):
        dense = DenseLayer(weights=linear.parameters[0].value, bias=bias.parameters[0].value, bits=8)
        sums = dense.apply(x)
        layers += [dense, calibrate_relu(sums)]
        x = layers[-1].apply(sums)
    return layers[:-1], sums
