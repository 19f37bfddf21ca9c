"""Puts a feature extractor in front of any classifier, in one Network."""

from dataclasses import dataclass, replace
from typing import Self

from hebbit.trainer.core.errors import InputError, format_option
from hebbit.trainer.core.network import Network, Signature, prepend_layers
from hebbit.trainer.core.progress import Progress
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.estimator import Classifier, Estimator
from hebbit.trainer.prototypes import PCA, SOM, Autoencoder, Competitive
from hebbit.trainer.prototypes.extractor import Extractor

EXTRACTORS: dict[str, type[Extractor]] = {
    "competitive": Competitive,
    "som": SOM,
    "pca": PCA,
    "autoencoder": Autoencoder,
}


@dataclass(kw_only=True, eq=False, repr=False)
class FeaturePipeline(Classifier):
    """`front` learns without the labels, and `classifier` then learns from its features."""

    front: Extractor
    classifier: Classifier

    def fit_classifier(self, x: Array, targets: Array, signature: Signature, progress: Progress) -> Network:
        samples = x.reshape(-1, *signature.input_shape)
        self.front.set_params(input_type=signature.input_type).fit(samples, encode_inputs=False)
        features = self.front.transform(x)[:, None]  # a single row, so that they are never taken for an image
        self.classifier.set_params(input_type="float32").fit(
            features, targets, overlap=self.overlap_, groups=self.groups_, encode_inputs=False, progress=progress
        )
        layers = [replace(layer, output="") for layer in self.front.feature_layers_]
        return replace(prepend_layers(layers, self.classifier.network_, signature), signature=signature)

    def make_validation_estimator(self, sample_count: int) -> Self:
        front = self.front.make_validation_estimator(sample_count)
        return replace(self, front=front, classifier=self.classifier.make_validation_estimator(sample_count))


def add_feature_extractor(estimator: Estimator, front: str) -> FeaturePipeline:
    """Return a pipeline in which the extractor `front`, such as pca:20, som:8x8 or autoencoder:64,8, feeds `estimator`.

    Raises:
        InputError: If `front` is malformed, or `estimator` is not a classifier.
    """
    if not isinstance(estimator, Classifier):
        raise InputError(f"{format_option('front')} needs a classifier, and this model is not one")
    name, _, sizes = front.partition(":")
    parts = sizes.replace("x", ",").split(",") if sizes else []
    if name not in EXTRACTORS or not all(part.isdecimal() for part in parts):
        raise InputError(
            f"{format_option('front')} is {front!r}: give one of {', '.join(EXTRACTORS)} and its size, such as pca:20"
        )
    extractor = EXTRACTORS[name](hidden=tuple(map(int, parts)) or None, seed=estimator.seed)
    return FeaturePipeline(front=extractor, classifier=estimator, seed=estimator.seed, input_type=estimator.input_type)
