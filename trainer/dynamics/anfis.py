"""ANFIS: fuzzy rules "if x is near c then y = x A + b", learned by Jang's hybrid rule.

    membership   μᵣⱼ = exp(-(xⱼ - cᵣⱼ)² / 2sᵣⱼ²)
    strength     wᵣ = Πⱼ μᵣⱼ
    output       y = Σ wᵣ (x Aᵣ + bᵣ) / Σ wᵣ

Each epoch solves for every A and b by least squares, and then moves the centers c and widths s down the gradient.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hebbit.trainer.core.errors import InputError, format_option
from hebbit.trainer.core.network import Layer, Signature
from hebbit.trainer.core.progress import Progress
from hebbit.trainer.core.quantization import INT16_BITS
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.dynamics.series import MARGIN, ValueRange, check_one_layer
from hebbit.trainer.layers.dense import DenseLayer
from hebbit.trainer.layers.encoding import MinMaxScaleLayer
from hebbit.trainer.layers.lookup import LookupLayer
from hebbit.trainer.layers.recurrent import OCTAVES, BoundedDenseLayer, GatherLayer, WeightedAverageLayer
from hebbit.trainer.nn.modules import Parameter
from hebbit.trainer.optim.adam import Adam
from hebbit.trainer.optim.early_stopping import EarlyStopping
from hebbit.trainer.optim.kmeans import fit_kmeans
from hebbit.trainer.optim.validation import split_indices, split_validation
from hebbit.trainer.regression import Regressor

MAX_RULES, MAX_FEATURES, MAX_TERMS = 64, 64, 1000
MIN_WIDTH, MAX_WIDTH = 0.03, 3  # widths, as a fraction of a feature's span
RIDGE = 5e-6  # per sample: keeps a rule that covers few samples from large coefficients
PATIENCE = 40  # epochs
SQUARE = LookupLayer(low=0, high=1, values=np.square(np.linspace(0, 1, 513, dtype=np.float32)))


class FuzzyRules:
    """The membership functions and the linear consequents of the rules."""

    def __init__(self, centers: Array, widths: Array) -> None:
        self.centers, self.log_widths = Parameter(centers), Parameter(np.log(widths), learning_rate_scale=3)

    @property
    def half_precision(self) -> Array:
        """1 / 2s²."""
        half_precision: Array = np.exp(-2 * self.log_widths.value) / 2
        return half_precision

    def get_exponent_terms(self) -> tuple[Array, Array]:
        """Return -log wᵣ as weights on [x, x²], and a bias."""
        k, c = self.half_precision, self.centers.value
        return np.hstack([-2 * k * c, k]).T, (k * c**2).sum(axis=1)

    def compute_strengths(self, x: Array) -> Array:
        """Return the normalized firing strengths, shape (samples, rules)."""
        weights, bias = self.get_exponent_terms()
        distances = np.hstack([x, x**2]) @ weights + bias
        w: Array = np.exp(np.maximum(distances.min(axis=1, keepdims=True) - distances, -50))
        w /= w.sum(axis=1, keepdims=True)
        return w

    def solve(self, x: Array, targets: Array) -> None:
        """Fit the consequents to `targets` by ridge regression."""
        regressors = np.column_stack([x - 0.5, np.ones(len(x))])
        terms = (self.compute_strengths(x)[:, :, None] * regressors[:, None]).reshape(len(x), -1)
        solution = np.linalg.solve(terms.T @ terms + RIDGE * len(x) * np.eye(terms.shape[1]), terms.T @ targets)
        by_input = solution.reshape(-1, x.shape[1] + 1, targets.shape[1]).swapaxes(0, 1).reshape(x.shape[1] + 1, -1)
        self.coefficients, self.offsets = by_input[:-1], by_input[-1] - by_input[:-1].sum(axis=0) / 2

    def infer(self, x: Array) -> tuple[Array, Array, Array]:
        """Return the strengths, each rule's output, and y."""
        w = self.compute_strengths(x)
        rule_outputs = (x @ self.coefficients + self.offsets).reshape(*w.shape, -1)
        return w, rule_outputs, np.einsum("pr,prv->pv", w, rule_outputs)

    def compute_gradients(self, x: Array, targets: Array) -> None:
        """Set the centers' and widths' gradients of half the squared error, averaged over the samples."""
        w, rule_outputs, y = self.infer(x)
        log_gradients = w * np.einsum("pv,prv->pr", y - targets, rule_outputs - y[:, None]) / len(x)  # ∂loss/∂log w
        c, total, first_moment = self.centers.value, log_gradients.sum(axis=0)[:, None], log_gradients.T @ x
        self.centers.gradient = 2 * self.half_precision * (first_moment - c * total)
        second_moment = log_gradients.T @ x**2
        self.log_widths.gradient = 2 * self.half_precision * (second_moment - 2 * c * first_moment + c**2 * total)


@dataclass(kw_only=True, eq=False, repr=False)
class ANFIS(Regressor):
    """An adaptive neuro-fuzzy regressor, with Gaussian memberships and linear consequents."""

    WEIGHT_BITS = (None, INT16_BITS)
    HEADROOM = MARGIN

    hidden: tuple[int, ...] = (8,)  # rules
    epochs: int = 200
    learning_rate: float = 0.01
    validation: float = 0.2  # held out, to find how many epochs help

    def learn_values(self, x: Array, targets: Array, signature: Signature, progress: Progress) -> Sequence[Layer]:
        check_one_layer(self.hidden, 1, MAX_RULES)
        self.check_integer("epochs", 1, 100_000)
        self.check_number("learning_rate", 1e-6, 1)
        self.check_number("validation", 0, 0.5)
        if x.shape[1] > MAX_FEATURES or self.hidden[0] * (x.shape[1] + 1) > MAX_TERMS:
            raise InputError(
                f"found {x.shape[1]:,} features for {self.hidden[0]} rules, but anfis takes {MAX_FEATURES} at most, "
                f"and {MAX_TERMS:,} terms in all: lower {format_option('hidden')}, "
                f"leave columns out with {format_option('ignore')}, or use mlp"
            )
        value_range, rng = ValueRange.from_values(x), np.random.default_rng(self.seed)
        scale = MinMaxScaleLayer(low=value_range.low, high=value_range.high)
        x = scale.apply(x).astype(np.float64)
        train_indices, validation_indices = split_indices(rng.permutation(len(x)), self.validation)
        if self.groups_ is not None:
            masks = split_validation(np.zeros(len(x), int), self.validation, None, rng, self.groups_)
            train_indices, validation_indices = (rng.permutation(np.flatnonzero(mask)) for mask in masks)
        x_train, y_train = x[train_indices], targets[train_indices]
        x_validation, y_validation = x[validation_indices], targets[validation_indices]
        centers = fit_kmeans(x_train, self.hidden[0], rng)
        rules = FuzzyRules(centers, np.tile(np.clip(1.5 * x.std(axis=0), MIN_WIDTH, MAX_WIDTH), (len(centers), 1)))
        adam, stopping = Adam([rules.centers, rules.log_widths]), EarlyStopping(PATIENCE)
        for epoch in range(self.epochs):
            rules.solve(x_train, y_train)
            if not len(x_validation) or stopping.update(np.square(rules.infer(x_validation)[2] - y_validation).mean()):
                best = FuzzyRules(centers.copy(), np.exp(rules.log_widths.value))
            elif stopping.should_stop:
                break
            rules.compute_gradients(x_train, y_train)
            adam.step(self.learning_rate)
            rules.log_widths.value.clip(np.log(MIN_WIDTH), np.log(MAX_WIDTH), out=rules.log_widths.value)
            progress(epoch + 1, self.epochs)
        best.solve(x, targets)
        self.centres_, self.widths_ = best.centers.value, np.exp(best.log_widths.value)
        return [replace(scale, output="x"), *to_layers(best, x)]


def to_layers(rules: FuzzyRules, x: Array) -> list[Layer]:
    """Return the layers that read the buffer "x". Rule outputs are clipped to their training range, plus a margin."""
    (weights, bias), (w, rule_outputs, _) = rules.get_exponent_terms(), rules.infer(x)
    bound, max_exponent = 1.5 * np.abs(rule_outputs[w > 0.01]).max() or 1.0, OCTAVES * np.log(2)
    features, targets = x.shape[1], rule_outputs.shape[2]
    coefficients, offsets = rules.coefficients / (2 * bound), rules.offsets / (2 * bound) + 0.5
    return [
        DenseLayer(weights=np.eye(features), bias=np.zeros(features), bits=INT16_BITS),  # a table reads sums
        replace(SQUARE, output="squares"),
        GatherLayer(inputs=("x", "squares"), indices=np.arange(2 * features)),
        BoundedDenseLayer(output="distances", weights=weights / max_exponent, bias=bias / max_exponent),
        BoundedDenseLayer(inputs=("x",), output="answers", weights=coefficients, bias=offsets),
        WeightedAverageLayer(inputs=("distances", "answers")),
        DenseLayer(weights=2 * bound * np.eye(targets), bias=np.full(targets, -bound), bits=INT16_BITS),
    ]
