"""Principal components: the few directions that keep most of the variance."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from hebbit.trainer.core.errors import InputError, format_option
from hebbit.trainer.core.network import Layer
from hebbit.trainer.core.progress import Progress
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.layers.dense import DenseLayer
from hebbit.trainer.nn.modules import compute_column_means
from hebbit.trainer.prototypes.extractor import EncoderDecoder


def compute_oja_update(w: Array, x: Array) -> Array:
    """Return Δw / η = y (x - Σ y w), summed over all units: together they come to span the components."""
    y = x @ w
    update: Array = (x.T @ y - w @ (y.T @ y)) / len(x)
    return update


def compute_sanger_update(w: Array, x: Array) -> Array:
    """Return Oja's update summed only over each unit and those before it, which orders the components."""
    y = x @ w
    update: Array = (x.T @ y - w @ np.triu(y.T @ y)) / len(x)
    return update


RULES = {"oja": compute_oja_update, "sanger": compute_sanger_update}


@dataclass(kw_only=True, eq=False, repr=False)
class PCA(EncoderDecoder):
    """The code is (x - mean) W, and the reconstruction is mean + code Wᵀ."""

    HIDDEN_DESCRIPTION = "the number of components"

    rule: Literal["exact", "oja", "sanger"] = "exact"
    learning_rate: float = 0.5  # η times the total variance, initial: it decays to zero

    def fit_encoder_decoder(self, x: Array, progress: Progress) -> tuple[list[Layer], list[Layer]]:
        self.check_choice("rule", ("exact", *RULES))
        self.check_number("learning_rate", 1e-6, 1)
        count, mean = self.get_hidden_sizes(x, min(-(-x.shape[1] // 4), 16))[0], compute_column_means(x)
        x -= mean
        w = compute_eigenvectors(x, count) if self.rule == "exact" else self.fit_iteratively(x, count, progress)
        w = (w * np.sign(w[np.abs(w).argmax(axis=0), np.arange(count)])).astype(np.float32)  # the same on any machine
        self.components_ = w.T
        return [DenseLayer(weights=w, bias=-mean @ w, bits=8)], [DenseLayer(weights=w.T, bias=mean, bits=8)]

    def fit_iteratively(self, x: Array, count: int, progress: Progress) -> Array:
        """Return `count` components of the centered `x`, by `rule`. Raise InputError if that diverges."""
        w: Array = np.linalg.qr(np.random.default_rng(self.seed).normal(size=(x.shape[1], count)))[0]
        energies = np.einsum("ij,ij->i", x, x)
        variance = max(energies.mean(), 1e-12)
        for rows, decay in self.iter_batches(len(x), 64, 4000, progress):
            w += self.learning_rate * decay / max(variance, energies[rows].mean()) * RULES[self.rule](w, x[rows])
        if not np.isfinite(w).all():
            raise InputError(f"the {self.rule} rule diverged: lower {format_option('learning_rate')}")
        return np.linalg.qr(w)[0]  # the rule brings them only close to orthonormal


def compute_eigenvectors(x: Array, count: int) -> Array:
    """Return the leading eigenvectors of the covariance, shape (features, count)."""
    if count <= len(x) < x.shape[1]:
        return np.linalg.svd(x, full_matrices=False)[2][:count].T
    return np.linalg.eigh(x.T @ x)[1][:, ::-1][:, :count]
