"""A competitive layer, which finds clusters: the unit nearest to a sample outputs y = 1, and the others 0."""

from dataclasses import dataclass

import numpy as np

from hebbit.trainer.core.progress import Progress
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.optim.kmeans import initialize_prototypes, run_lloyd
from hebbit.trainer.prototypes.extractor import Clusterer


def compute_instar_update(w: Array, x: Array, y: Array, learning_rate: float) -> Array:
    """Return Δw = η y (x - w). With one winner, this is Kohonen's rule."""
    update: Array = learning_rate * y[:, None] * (x - w)
    return update


def compute_hebb_update(w: Array, x: Array, y: Array, learning_rate: float, forgetting: float) -> Array:
    """Return Δw = η y x - forgetting w."""
    update: Array = learning_rate * y[:, None] * x - forgetting * w
    return update


def select_winner(w: Array, x: Array) -> Array:
    """Return the one-hot y for the single sample `x`."""
    y: Array = np.arange(len(w)) == np.square(x - w).sum(axis=1).argmin()
    return y


@dataclass(kw_only=True, eq=False, repr=False)
class Competitive(Clusterer):
    """`batch` is k-means, the fixed point of the instar rule. The other rules take one sample at a time."""

    HIDDEN_DESCRIPTION = "the number of clusters"

    rule: str = "batch"
    learning_rate: float = 0.1  # η initial: it decays to zero
    forgetting: float = 0.001  # the fraction of hebb's weights that is lost at each sample: it falls with η

    def fit_prototypes(self, x: Array, progress: Progress) -> Array:
        self.check_choice("rule", ("batch", "kohonen", "instar", "hebb"))
        self.check_number("learning_rate", 1e-6, 1)
        self.check_number("forgetting", 0, 0.5)
        w = initialize_prototypes(x, self.get_hidden_sizes(x, 8)[0], np.random.default_rng(self.seed))
        if self.rule == "batch":
            return run_lloyd(x, w, self.epochs or 100)
        samples = ((x[rows[0]], decay) for rows, decay in self.iter_batches(len(x), 1, 10_000, progress))
        if self.rule != "hebb":
            for sample, decay in samples:
                w += compute_instar_update(w, sample, select_winner(w, sample), self.learning_rate * decay)
            return w
        # Hebb's weights grow with a unit's wins. So does that of a constant input, which divides the growth out.
        strengths = np.c_[w, np.ones(len(w))]
        for sample, decay in samples:
            y = select_winner(w, sample)
            extended = np.append(sample, np.ones(1))
            strengths += decay * compute_hebb_update(strengths, extended, y, self.learning_rate, self.forgetting)
            w[y] = strengths[y, :-1] / strengths[y, -1:]
        return w
