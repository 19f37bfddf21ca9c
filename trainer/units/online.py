"""The base class of the online learning rules, with `partial_fit`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.labels import encode_labels, validate_labels
from hebbit.trainer.core.network import Layer, Network, Signature, build_network, prepend_layers
from hebbit.trainer.core.progress import Progress
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.estimator import MAX_EPOCHS, Classifier, Estimator
from hebbit.trainer.layers.dense import ArgMaxLayer
from hebbit.trainer.optim.training_loop import shuffle_batches
from hebbit.trainer.units.normalizer import InputNormalizer


@dataclass(kw_only=True, eq=False, repr=False)
class OnlineLinearClassifier(Classifier):
    """One layer of `weights_`, shape (units, features + 1). A subclass implements `compute_update` and `train`.

    In those, `x` holds samples transformed by `normalizer_`, and `d` their one-hot classes, shape (classes, samples).
    """

    epochs: int | None = None
    batch_size: int | None = None  # samples per update; 1 is the classical rule

    def check_options(self) -> None:
        self.check_integer("epochs", 1, MAX_EPOCHS, optional=True)
        self.check_integer("batch_size", 1, 4096, optional=True)

    def initialize_weights(self, inputs: int, classes: int) -> Array:
        return np.zeros((classes, inputs), np.float32)

    def compute_update(self, x: Array, d: Array) -> Array:
        """Return Δw for one batch."""
        raise NotImplementedError

    def train(self, x: Array, d: Array, progress: Progress) -> None:
        """Fit `weights_` to all the samples."""
        raise NotImplementedError

    def make_output_layers(self, classes: int) -> tuple[Layer, ...]:
        """Return the layers from the units' sums to a score for each class."""
        return ()

    def get_batch_size(self, sample_count: int) -> int:
        return self.batch_size or min(sample_count // 16 + 1, 256)

    def iter_batches(self, x: Array, d: Array) -> Iterator[tuple[Array, Array]]:
        """Yield the batches of one epoch, in a new random order."""
        for indices in shuffle_batches(len(x), self.get_batch_size(len(x)), self.rng_):
            yield x.take(indices, axis=0), d.take(indices, axis=1)

    def _initialize(self, x: Array, signature: Signature) -> None:
        self.check_options()
        self.rng_ = np.random.default_rng(self.seed)
        self.normalizer_: InputNormalizer = InputNormalizer.from_samples(x, signature.input_shape)
        self.weights_: Array = self.initialize_weights(x.shape[1] + 1, len(signature.labels))

    def fit_classifier(self, x: Array, targets: Array, signature: Signature, progress: Progress) -> Network:
        self._initialize(x, signature)
        one_hot = targets == np.arange(len(signature.labels))[:, None]
        self.train(self.normalizer_.transform(x), one_hot.astype(np.float32), progress)
        return self._build_network(signature)

    def partial_fit(self, x: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Train for one epoch on more samples. Unless `fit` came first, the first call must list all the `classes`.

        Raises:
            InputError: If the samples or labels are invalid, or `classes` has changed. The model is then unchanged.
        """
        self.check_options()
        is_fitted = hasattr(self, "network_")
        if classes is None and not is_fitted:
            raise InputError("the first call of partial_fit must list every label: give classes=")
        known = self.classes_ if classes is None else np.unique(validate_labels(classes, np.size(classes)))
        if is_fitted and known.tolist() != self.classes_.tolist():
            raise InputError(f"classes is {known.tolist()}, but was {self.classes_.tolist()}: call fit to start again")
        encode_labels(np.repeat(known, 3))  # a list of classes has the limits of a sample of them
        batch = _InputValidator(seed=self.seed, input_type=self.input_type).fit(x)
        raw, signature = batch.raw_, batch.network_.signature
        if is_fitted:
            previous = self.network_.signature
            if previous.input_type == "float32" or signature.input_type == "uint8":  # the type only ever widens
                signature = previous
            signature = replace(previous, input_type=signature.input_type)
            raw = signature.raw(raw)
            raw = self.encoding_.apply(raw) if self.encoding_ else raw
        else:
            self.encoding_ = None
        matches = validate_labels(y, len(raw)).astype(str) == known.astype(str)[:, None]
        if not matches.any(axis=0).all():
            index = matches.any(axis=0).argmin()
            raise InputError(f"the label of sample {index + 1} is not among the classes {known.tolist()}")
        signature = replace(signature, labels=tuple(known.tolist()))
        if is_fitted:
            old = self.normalizer_
            self.normalizer_ = old.merge(InputNormalizer.from_samples(raw, signature.input_shape))
            self.weights_ = self.normalizer_.convert_weights(self.weights_, old)
        else:
            self._initialize(raw, signature)
        for inputs, targets in self.iter_batches(self.normalizer_.transform(raw), matches.astype(np.float32)):
            self.weights_ += self.compute_update(inputs, targets)
        network = self._build_network(signature)
        self.network_ = prepend_layers([self.encoding_], network, signature) if self.encoding_ else network
        self.classes_, self.n_features_in_ = known, signature.inputs
        return self

    def _build_network(self, signature: Signature) -> Network:
        layers = (*self.normalizer_.to_layers(self.weights_), *self.make_output_layers(len(signature.labels)))
        return build_network(signature, *layers, ArgMaxLayer())


class _InputValidator(Estimator):
    """Fits nothing, and so gives `partial_fit` the input validation of `fit`."""

    needs_labels = False

    def fit_network(self, x: Array, y: ArrayLike | None, signature: Signature, progress: Progress) -> Network:
        self.raw_ = x
        return Network(signature=signature, layers=())
