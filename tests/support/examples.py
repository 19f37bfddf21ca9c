"""One small Program of each model family, with input samples."""

from functools import cache

import numpy as np

from hebbit.codegen.lowering import lower_network
from hebbit.host.exporters.targets import export_model
from hebbit.host.model import Model
from hebbit.trainer.memories.hopfield import Hopfield
from support.programs import make_random_classifier, make_random_samples

FAMILIES = ("threshold", "mlp", "hebb", "projection")


@cache
def get_example(family):
    """Return the cached (program, samples) for one of FAMILIES."""
    if family in ("threshold", "mlp"):
        program = make_random_classifier(1, kind=family, input_type="int16" if family == "threshold" else "float32")
        return program, make_random_samples(program, 24)
    rng = np.random.default_rng(0)
    stored = rng.integers(0, 2, (5, 70))
    cues = np.tile(stored, (3, 1))
    return lower_network(Hopfield(rule=family).fit(stored).network_), cues ^ (rng.random(cues.shape) < 0.2)


def export_example(program, path, target, name):
    """Export a bare Program. Exporters do not read the Network, so the Model has none."""
    return export_model(Model(None, program), path, target=target, name=name)
