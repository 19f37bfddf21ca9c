"""The base classes of unsupervised models. Each can be used alone, or as a classifier's feature extractor."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.network import Layer, Network, Signature, build_network, connect_layers
from hebbit.trainer.core.progress import Progress
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.layers.dense import ArgMaxLayer, DenseLayer
from hebbit.trainer.layers.distance import (
    NegativeSquaredDistanceLayer,
    ReconstructionErrorLayer,
    compute_nearest_distances,
)
from hebbit.trainer.layers.encoding import MinMaxScaleLayer
from hebbit.trainer.layers.lookup import LookupLayer
from hebbit.trainer.prototypes.base import PrototypeEstimator, apply_scale, fit_feature_scale, sample_rows

CALIBRATION_SAMPLES = 1024  # samples that set the ranges of hidden values
CODE_MARGIN = 0.25  # of a code value's range in those, added at each end


class Extractor(PrototypeEstimator):
    """An unsupervised model that has a `transform`."""

    needs_labels: ClassVar[bool] = False

    ENCODES_INPUTS: ClassVar[bool] = True
    feature_layers_: tuple[Layer, ...]  # from the input, after any `encoding_`, to features

    def transform(self, x: ArrayLike) -> Array:
        """Return the extracted features, shape (samples, features)."""
        network = self.get_network()
        return replace(network, layers=connect_layers(*filter(None, [self.encoding_]), *self.feature_layers_)).run(x)

    def predict(self, x: ArrayLike) -> Array:
        """Return the float Network's cluster index or anomaly score for each sample, shape (samples,)."""
        return self.get_network().run(x)[:, 0]


class Clusterer(Extractor):
    """The nearest prototype wins, and each feature is a Gaussian around one. See `fit_prototypes`."""

    def fit_prototypes(self, x: Array, progress: Progress) -> Array:
        """Return the prototypes, shape (units, features), for features `x` in [0, 1]."""
        raise NotImplementedError

    def fit_network(self, x: Array, y: ArrayLike | None, signature: Signature, progress: Progress) -> Network:
        self.get_hidden_sizes(x, 1)
        scale = fit_feature_scale(x, signature)
        x = apply_scale(scale, x)
        self.prototypes_ = self.fit_prototypes(x, progress).astype(np.float32)
        distance_layer = NegativeSquaredDistanceLayer(prototypes=self.prototypes_[:, None])
        gaussian = make_gaussian_lookup(4 * compute_mean_distance(x, self.prototypes_))
        self.feature_layers_ = (scale, distance_layer, gaussian)
        return build_network(signature, scale, distance_layer, ArgMaxLayer())


def compute_mean_distance(x: Array, prototypes: Array) -> float:
    """Return the mean squared distance to the nearest prototype, or a fraction of their variance if that is larger."""
    mean_distance = compute_nearest_distances(sample_rows(x, 256), prototypes).mean()
    return max(float(mean_distance), prototypes.var(axis=0).sum() / 50, 1e-4)


def make_gaussian_lookup(width: float) -> LookupLayer:
    """Return the table of exp(-distance² / width), which ends at zero where a uint8 output would."""
    negative_distances = np.linspace(-7, 0, 449)
    values = np.exp(negative_distances) * (negative_distances > -7)
    return LookupLayer(low=-7.0 * float(width), high=0.0, values=values.astype(np.float32))


class EncoderDecoder(Extractor):
    """Encodes a sample as a uint8 code and reconstructs it. A subclass implements `fit_encoder_decoder`."""

    HEADROOM = 0.5  # or a reading out of range would saturate and look normal

    def fit_encoder_decoder(self, x: Array, progress: Progress) -> tuple[list[Layer], list[Layer]]:
        """Return the encoder and decoder for `x` in [0, 1], which may be overwritten. Both start and end in a
        DenseLayer.
        """
        raise NotImplementedError

    def fit_network(self, x: Array, y: ArrayLike | None, signature: Signature, progress: Progress) -> Network:
        if (code := self.get_hidden_sizes(x, 1)[-1]) > x.shape[1]:
            raise InputError(f"a code of {code} values is longer than the {x.shape[1]} features: ask for fewer")
        scale = replace(fit_feature_scale(x, signature, add_margin=True), output="measures")
        encoder, (first, *decoder) = self.fit_encoder_decoder(apply_scale(scale, x), progress)
        self.feature_layers_ = (scale, *encoder)
        codes = build_network(signature, *self.feature_layers_).run(sample_rows(x, CALIBRATION_SAMPLES))
        margin = CODE_MARGIN * np.ptp(codes, axis=0) + 1e-3
        low, high = codes.min(axis=0) - margin, codes.max(axis=0) + margin
        assert isinstance(first, DenseLayer)
        layers = connect_layers(
            *self.feature_layers_,
            MinMaxScaleLayer(low=low, high=high, output="code"),
            replace(first, weights=first.weights * (high - low)[:, None], bias=first.bias + low @ first.weights),
            *decoder,
            MinMaxScaleLayer(low=np.zeros_like(scale.low), high=np.ones_like(scale.low), output="reconstruction"),
            ReconstructionErrorLayer(inputs=("measures", "code", "reconstruction"), output="anomaly"),
        )
        return Network(signature=signature, layers=layers)
