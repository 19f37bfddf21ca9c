"""The multilayer perceptron: y = f(x W + b) in each hidden layer, trained by backpropagation."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from math import ceil, log2
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.network import Layer, Network, Signature, prepend_layers
from hebbit.trainer.core.progress import Progress
from hebbit.trainer.core.quantization import INT8_BITS, INT16_BITS
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.gradient_estimator import PROBE_VALUES, FeedForward, GradientEstimator, make_input_source
from hebbit.trainer.layers.dense import promote_to_int16
from hebbit.trainer.nn.activations import ACTIVATIONS
from hebbit.trainer.nn.losses import compute_mse_gradient
from hebbit.trainer.nn.multilayer import MLPSequential
from hebbit.trainer.nn.sequential import Sequential
from hebbit.trainer.optim.early_stopping import EarlyStopping
from hebbit.trainer.optim.training_loop import TrainingLoop
from hebbit.trainer.preprocessing.encoders import fit_scale
from hebbit.trainer.preprocessing.whitening import MAX_FEATURES, fit_whitening
from hebbit.trainer.regression import Regressor

MIN_UNITS, GROWTH_PATIENCE = 2, 2  # growth starts from this many units, and stops after this many failed doublings
IMPROVEMENT_RATIO = 0.95  # a change must lower the validation loss to this fraction of the best one
PRUNING_ROUNDS = 3  # rounds, each followed by training
GROUP_LASSO_STEPS = 4000  # spread over all steps, so that the penalty does not depend on their number
MAX_OVERFITTING_SAMPLES = 2000
REGRESSION_STEPS = 8000  # by default, unless validation shows that fewer do better
EPOCH_DIVISORS = (1, 3, 9, 27, 81)  # of the default number of epochs, to try
MAX_EPOCH_SEARCH_SAMPLES = 10_000


@dataclass(kw_only=True, eq=False, repr=False)
class Multilayer(GradientEstimator):
    """8-bit and 16-bit weights are trained as floats and quantized later. Narrower ones are quantization-aware."""

    WEIGHT_BITS: ClassVar[tuple[int | None, ...]] = (None, 1, 2, 4, INT8_BITS, INT16_BITS)
    MAX_DEFAULT_UNITS = 128

    weight_bits: int | None = None  # None: the quantizer chooses 8 or 16, by measuring
    activation: str = "relu"  # or one of the ACTIVATIONS
    slope: float = 1  # of a sigmoid: y = 1 / (1 + exp(-slope x))
    grow: bool = False  # double the units from a few, up to `hidden`, while that helps on validation samples
    prune: float = 0  # the fraction of each hidden layer's units to remove
    input_penalty: float = 0  # a group lasso on each feature's weights, which removes irrelevant features
    whiten: bool = False  # decorrelate a table's features first, in 16 bits

    def make_sequential(
        self, sample: Array, sizes: Sequence[int], rng: np.random.Generator, **options: Any
    ) -> MLPSequential:
        """Return the untrained modules for the encoded `sample`. `options` go to MLPSequential."""
        bits = min(int(self.weight_bits or INT8_BITS), INT8_BITS)
        activation = None if self.activation == "relu" else (self.activation, float(self.slope))
        return MLPSequential(sample, sizes, bits, self.activity_penalty, rng, activation, **options)

    def fit_network(self, x: Array, y: ArrayLike | None, signature: Signature, progress: Progress) -> Network:
        self.check_choice("whiten", (False, True))
        if not self.whiten:
            return super().fit_network(x, y, signature, progress)
        if x.shape[1] > MAX_FEATURES:
            raise InputError(f"whiten takes at most {MAX_FEATURES} features, but there are {x.shape[1]:,}")
        scale, rotation = fit_whitening(x, self.HEADROOM)
        components = rotation.apply(scale.apply(x)).astype(np.float32)
        layers: list[Layer] = [scale, rotation]
        if encoding := self.fit_encoding(components, y, components.shape[1:]):
            layers, components = [*layers, encoding], encoding.apply(components).astype(np.float32)
        inner = replace(signature, input_type="float32", input_shape=components.shape[1:], features=())
        return prepend_layers(layers, super().fit_network(components, y, inner, progress), signature)

    def train(self, sequential: Sequential, loop: TrainingLoop) -> Iterator[int]:
        assert isinstance(sequential, MLPSequential)
        if self.input_penalty:
            step_count = loop.epochs * ceil(len(loop.indices) / loop.batch_size)
            sequential.penalize_inputs(self.input_penalty * GROUP_LASSO_STEPS / step_count)
        if self.grow:
            growth_loop, loop = loop.split_budget(3, 1)
            grow_hidden_layers(sequential, growth_loop)
        if self.prune:
            pruning_loop, loop = loop.split_budget(PRUNING_ROUNDS, 1)
            prune_hidden_layers(sequential, pruning_loop, self.prune)
        self.hidden_ = tuple(sequential.sizes[1:-1])
        return loop.run_epochs(sequential)

    def check_options(self, inputs: int) -> None:
        super().check_options(inputs)
        self.check_choice("activation", ("relu", *ACTIVATIONS))
        self.check_number("slope", 0.1, 10)
        self.check_choice("grow", (False, True))
        self.check_number("input_penalty", 0, 10)
        self.check_number("prune", 0, 0.99)
        if self.slope != 1 and self.activation != "sigmoid":
            raise InputError(f"slope is for the sigmoid activation, and this one is {self.activation}: leave it out")
        if (self.grow or self.prune) and self.hidden is not None and not self.hidden:
            raise InputError("there are no hidden units to grow or prune: give hidden a layer")


def grow_hidden_layers(sequential: MLPSequential, loop: TrainingLoop) -> None:
    """Double the hidden units while the validation loss improves, and leave `sequential` at the best size."""
    inputs, *max_hidden, outputs = sequential.sizes
    halvings = range(max(ceil(log2(max(max_hidden) / MIN_UNITS)), 0), -1, -1)
    counts = [[max(ceil(units / 2**halving), min(units, MIN_UNITS)) for units in max_hidden] for halving in halvings]
    sequential.reset([inputs, *counts[0], outputs])
    stopping = EarlyStopping(GROWTH_PATIENCE, IMPROVEMENT_RATIO)
    for hidden, partial_loop in zip(counts, loop.split_budget(*[1] * len(counts)), strict=True):
        sequential.grow(hidden)
        if stopping.update(partial_loop.measure_validation_loss(sequential)):
            best = deepcopy((sequential.groups, sequential.modules))
        elif stopping.should_stop:
            break
    sequential.groups, sequential.modules = best


def prune_hidden_layers(sequential: MLPSequential, loop: TrainingLoop, fraction: float) -> None:
    """Remove `fraction` of each hidden layer's units, over several rounds of training."""
    full = sequential.sizes[1:-1]
    for done, partial_loop in enumerate(loop.split_budget(*[1] * PRUNING_ROUNDS), 1):
        partial_loop.run(sequential)
        sequential.prune([max(round(units * (1 - fraction) ** (done / PRUNING_ROUNDS)), 1) for units in full])


@dataclass(kw_only=True, eq=False, repr=False)
class MLPRegressor(Multilayer, Regressor):
    """Minimizes the squared error of standardized targets."""

    DEFAULT_LAYERS = 2

    activity_penalty: float = 0.01

    def make_validation_estimator(self, sample_count: int) -> Self:
        """With few samples the number of epochs is itself chosen by validation, so it is left open."""
        if sample_count <= MAX_OVERFITTING_SAMPLES:
            return replace(self)
        return super().make_validation_estimator(sample_count)

    def learn_values(self, x: Array, targets: Array, signature: Signature, progress: Progress) -> Sequence[Layer]:
        self.check_options(x.shape[1])
        rng = np.random.default_rng(self.seed)
        indices = rng.permutation(len(x))
        scale = fit_scale(x, None, headroom=self.HEADROOM)
        sample = scale.apply(x[indices[: max(64, PROBE_VALUES // max(x.shape[1], self.MAX_DEFAULT_UNITS))]])
        sizes = self.get_layer_sizes(len(x), x.shape[1], targets.shape[1])
        sequential = self.make_sequential(sample, sizes, rng, activity_l2=0)

        def compute_gradient(outputs: Array, indices: Array) -> Array:
            return compute_mse_gradient(outputs, targets[indices])

        get_inputs = make_input_source(x, lambda samples: sequential.prepare(scale.apply(samples)), is_augmented=False)
        loop = self.make_training_loop(get_inputs, compute_gradient, indices, rng, progress, REGRESSION_STEPS)
        if self.epochs is None and len(x) <= MAX_EPOCH_SEARCH_SAMPLES:
            search_loop, loop = loop.split_budget(1, 1)
            loop = replace(loop, epochs=select_epoch_count(sequential, search_loop))
        *_, self.epochs_ = self.train(sequential, loop)
        return [scale, *sequential.to_layers()]


def select_epoch_count(sequential: MLPSequential, loop: TrainingLoop) -> int:
    """Return the most epochs whose validation loss is close to the best. A few noisy samples are soon overfitted."""
    losses = {}
    loops = loop.split_budget(*(1 / divisor for divisor in EPOCH_DIVISORS))
    for divisor, partial_loop in zip(EPOCH_DIVISORS, loops, strict=True):
        epochs = ceil(loop.epochs / divisor)
        losses[epochs] = replace(partial_loop, epochs=epochs).measure_validation_loss(sequential)
        sequential.reset(sequential.sizes)
    min_loss = min(losses.values())
    return max((epochs for epochs in losses if IMPROVEMENT_RATIO * losses[epochs] <= min_loss), default=loop.epochs)


@dataclass(kw_only=True, eq=False, repr=False)
class MLP(Multilayer, FeedForward):
    """Minimizes the cross-entropy of class scores."""

    regressor: ClassVar[type[Regressor]] = MLPRegressor

    activity_penalty: float = 0.03

    def fit_encoder(self, x: Array, targets: Array, channels: int | None) -> Layer:
        return fit_scale(x, channels)

    def build_sequential(self, encoded: Array, sizes: Sequence[int], rng: np.random.Generator) -> Sequential:
        return self.make_sequential(encoded, sizes, rng, equalizes_inputs=bool(self.input_penalty))

    def fit_classifier(self, x: Array, targets: Array, signature: Signature, progress: Progress) -> Network:
        network = super().fit_classifier(x, targets, signature, progress)
        return promote_to_int16(network) if self.weight_bits == INT16_BITS else network
