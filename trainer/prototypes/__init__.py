"""Models made of prototypes, and those that extract features."""

from hebbit.trainer.prototypes.autoencoder import Autoencoder
from hebbit.trainer.prototypes.competitive import Competitive
from hebbit.trainer.prototypes.lvq import LVQ
from hebbit.trainer.prototypes.outstar import Outstar
from hebbit.trainer.prototypes.pca import PCA
from hebbit.trainer.prototypes.rbf import RBF, RBFRegressor
from hebbit.trainer.prototypes.som import SOM

__all__ = ["LVQ", "PCA", "RBF", "SOM", "Autoencoder", "Competitive", "Outstar", "RBFRegressor"]
