"""The estimator base classes, which follow scikit-learn's conventions without depending on it."""

import inspect
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from math import prod
from numbers import Integral, Real
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.images import is_image_data
from hebbit.trainer.core.inputs import INPUT_TYPES, InputType, convert_inputs, infer_input_type
from hebbit.trainer.core.labels import encode_labels, validate_labels
from hebbit.trainer.core.network import MAX_TENSOR_SIZE, Network, Signature, prepend_layers
from hebbit.trainer.core.progress import Progress
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.layers.encoding import PiecewiseLinearLayer
from hebbit.trainer.preprocessing import companding

_get_thread_pools = cache(ThreadpoolController)  # finding them takes milliseconds


@dataclass(kw_only=True, eq=False, repr=False)
class Estimator:
    """A model. Its options are the keyword-only arguments of `__init__`, stored unchanged and checked by `fit`.

    A subclass implements `fit_network`. Fitted attributes have names that end in `_`.
    """

    needs_labels: ClassVar[bool]
    ENCODES_INPUTS: ClassVar[bool] = False  # whether a piecewise-linear encoding may precede the model
    HEADROOM: ClassVar[float] = 0  # the fraction of each feature's training range that it accepts beyond each end
    estimator_type: ClassVar[str | None] = None  # tells scikit-learn how to split and score

    overlap_ = cast("int | None", None)  # see `fit`
    groups_ = cast("Array | None", None)

    seed: int = 0
    input_type: InputType | None = None  # None: see `infer_input_type`

    def fit(
        self,
        x: ArrayLike,
        y: ArrayLike | None = None,
        *,
        features: Sequence[str] = (),
        overlap: int | None = None,
        groups: ArrayLike | None = None,
        encode_inputs: bool = True,
        progress: Progress | None = None,
    ) -> Self:
        """Train `network_`, and return this estimator.

        Args:
            x: The samples, shape (samples, ...).
            y: Their labels or targets, if the model is supervised.
            features: The names of the columns.
            overlap: If the samples are windows in time order, how many on either side overlap each.
            groups: An integer for each sample, such as its recording, or -1. `validation` never splits a group.
            encode_inputs: If False the features are only scaled, however unevenly their values are distributed.
            progress: Called with the work completed and the total work.

        Raises:
            InputError: If an option or the data is invalid.
        """
        self.overlap_ = overlap
        self.check_integer("seed", 0, 2**32 - 1)
        self.check_choice("input_type", (None, *INPUT_TYPES))
        try:
            samples = np.asarray(x)
        except ValueError:
            raise InputError("the samples differ in shape: give each the same number of values") from None
        if samples.size == 0:
            raise InputError(f"there is nothing to learn from: the samples have the shape {samples.shape}")
        self.groups_ = None if groups is None else np.asarray(groups)
        if self.groups_ is not None and (
            self.groups_.shape != samples.shape[:1] or self.groups_.dtype.kind not in "iu"
        ):
            raise InputError(
                f"groups must be {len(samples):,} integers, got {self.groups_.dtype} of shape {self.groups_.shape}"
            )
        if len(features) and len(features) != prod(samples.shape[1:]):
            raise InputError(f"found {len(features)} feature names for samples of shape {samples.shape[1:]}")
        if self.needs_labels and y is None:
            raise InputError(f"{type(self).__name__} learns from labelled samples: give a label for each")
        if (input_count := prod(samples.shape[1:])) > MAX_TENSOR_SIZE:
            raise InputError(
                f"each sample has {input_count:,} values, and the limit is {MAX_TENSOR_SIZE:,}: use fewer features"
            )
        input_type = self.select_input_type(samples)
        raw = convert_inputs(samples, input_type, tuple(features))
        signature = Signature(input_type=input_type, input_shape=samples.shape[1:], features=tuple(features))
        fit_network = self.fit_encoded_network if encode_inputs and self.ENCODES_INPUTS else self.fit_network
        self.encoding_: PiecewiseLinearLayer | None = None
        # These matrices are small: more threads gain little, are slow on a busy machine, and change the rounding.
        with _get_thread_pools().limit(limits=1, user_api="blas"):
            self.network_: Network = fit_network(raw, y, signature, progress or (lambda done, total: None))
        self.n_features_in_ = signature.inputs
        return self

    def select_input_type(self, x: Array) -> InputType:
        """Return `input_type`, or else the default for the samples `x`."""
        if self.input_type or x.dtype.kind not in "buif":
            return self.input_type or "float32"
        return infer_input_type(x, is_image=True if getattr(self, "image_shape", None) else None)

    def fit_encoded_network(self, x: Array, y: ArrayLike | None, signature: Signature, progress: Progress) -> Network:
        """Call `fit_network`, behind a piecewise-linear encoding if the features need one."""
        self.encoding_ = encoding = self.fit_encoding(x, y, signature.input_shape)
        if encoding is None:
            return self.fit_network(x, y, signature, progress)
        network = self.fit_network(encoding.apply(x), y, replace(signature, input_type="uint16"), progress)
        return companding.fold_into_thermometer(prepend_layers([encoding], network, signature))

    def fit_encoding(self, x: Array, y: ArrayLike | None, shape: tuple[int, ...]) -> PiecewiseLinearLayer | None:
        """Return the encoding for flat samples `x` of this `shape`. A signal has one function for each channel."""
        if getattr(self, "image_shape", None) or is_image_data(x.reshape(len(x), *shape)):
            return None
        if len(shape) == 1:
            min_gain = companding.MIN_TABLE_GAIN if self.overlap_ is None else companding.MIN_SIGNAL_GAIN
            targets = self.get_numeric_targets(y, len(x))
            return companding.fit_piecewise_encoding(x, min_gain=min_gain, headroom=self.HEADROOM, targets=targets)
        channels = x.reshape(-1, shape[-1])
        encoding = companding.fit_piecewise_encoding(
            channels, min_gain=companding.MIN_SIGNAL_GAIN, headroom=self.HEADROOM
        )
        repeats = prod(shape[:-1]), 1
        return encoding and replace(
            encoding, knots=np.tile(encoding.knots, repeats), values=np.tile(encoding.values, repeats)
        )

    def get_numeric_targets(self, y: ArrayLike | None, sample_count: int) -> Array | None:
        """Return `y` with the shape (samples, targets), if this model regresses."""
        return None

    def make_validation_estimator(self, sample_count: int) -> Self:
        """Return an unfitted copy whose score estimates this one's, with less training where that is long."""
        return type(self)(**self.get_params())

    def fit_network(self, x: Array, y: ArrayLike | None, signature: Signature, progress: Progress) -> Network:
        """Return the Network for validated samples `x`, shape (samples, inputs), of the signature's input type."""
        raise NotImplementedError

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the options by name."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **options: Any) -> Self:
        """Set options by name, and return this estimator. Raise InputError for an unknown name."""
        current = self.get_params()
        if unknown_names := [name for name in options if name not in current]:
            raise InputError(
                f"{type(self).__name__} has no option {unknown_names[0]}: choose from {', '.join(current)}"
            )
        vars(self).update(options)
        return self

    def __sklearn_tags__(self) -> Any:
        """Return the estimator's tags. Only scikit-learn calls this, so it is installed."""
        utils, is_regressor = import_module("sklearn.utils"), self.estimator_type == "regressor"
        return utils.Tags(
            estimator_type=self.estimator_type,
            target_tags=utils.TargetTags(required=self.needs_labels, multi_output=is_regressor),
            classifier_tags=utils.ClassifierTags() if self.estimator_type == "classifier" else None,
            regressor_tags=utils.RegressorTags() if is_regressor else None,
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self.get_params().items())})"

    def check_choice(self, option: str, choices: Collection[object]) -> None:
        """Raise InputError unless `option` equals one of `choices`, and has its type."""
        value = getattr(self, option)
        if not any(isinstance(value, Integral if type(c) is int else type(c)) and value == c for c in choices):
            raise InputError(f"{option} is {value!r}: choose from {', '.join(map(str, choices))}")

    def check_integer(self, option: str, low: int, high: int, *, optional: bool = False) -> None:
        """Raise InputError unless `option` is an integer in [low, high], or is None and `optional`."""
        value = getattr(self, option)
        if not (is_integer_in_range(value, low, high) or (optional and value is None)):
            raise InputError(f"{option} is {value!r}: give an integer from {low} to {high:,}")

    def check_number(self, option: str, low: float, high: float, *, optional: bool = False) -> None:
        """Raise InputError unless `option` is a number in [low, high], or is None and `optional`."""
        value = getattr(self, option)
        if not ((isinstance(value, Real) and low <= float(value) <= high) or (optional and value is None)):
            raise InputError(f"{option} is {value!r}: give a number from {low:g} to {high:g}")

    def get_network(self) -> Network:
        """Return `network_`, or raise InputError if `fit` has not been called."""
        if not hasattr(self, "network_"):
            raise InputError(f"this {type(self).__name__} is not fitted: call fit first")
        return self.network_


def is_integer_in_range(value: object, low: int, high: int) -> bool:
    return isinstance(value, Integral) and low <= int(value) <= high


class Classifier(Estimator):
    """A model whose Network ends in a class index. A subclass implements `fit_classifier`."""

    needs_labels: ClassVar[bool] = True
    ENCODES_INPUTS: ClassVar[bool] = True
    estimator_type: ClassVar[str | None] = "classifier"

    def fit_network(self, x: Array, y: ArrayLike | None, signature: Signature, progress: Progress) -> Network:
        classes, targets = encode_labels(validate_labels(y, len(x)))
        network = self.fit_classifier(x, targets, replace(signature, labels=tuple(classes.tolist())), progress)
        self.classes_ = classes
        return network

    def fit_classifier(self, x: Array, targets: Array, signature: Signature, progress: Progress) -> Network:
        """Return the Network for samples `x` whose `targets` are indices into the signature's labels."""
        raise NotImplementedError

    def predict(self, x: ArrayLike) -> Array:
        """Return the float Network's label for each sample, shape (samples,)."""
        indices = self.get_network().run(x)[:, 0]
        return self.classes_.take(indices)

    def score(self, x: ArrayLike, y: ArrayLike) -> float:
        """Return the accuracy of `predict` on the samples `x` with labels `y`."""
        predictions = self.predict(x)
        return float(np.mean(predictions.astype(str) == validate_labels(y, len(predictions)).astype(str)))


MAX_UNITS, MAX_WEIGHTS, MAX_EPOCHS = 4096, 2**24, 100_000


def is_size_sequence(value: object, lengths: Sequence[int], max_size: int, min_size: int = 1) -> bool:
    """Return whether `value` is a tuple or list with a length in `lengths`, of integers in [min_size, max_size]."""
    if not isinstance(value, tuple | list):
        return False
    return len(value) in lengths and all(is_integer_in_range(size, min_size, max_size) for size in value)
