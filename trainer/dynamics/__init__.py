"""Models of signals in time, fuzzy rules and controllers."""

from hebbit.trainer.dynamics.anfis import ANFIS
from hebbit.trainer.dynamics.control import Controller
from hebbit.trainer.dynamics.elman import Elman
from hebbit.trainer.dynamics.narx import NARX

__all__ = ["ANFIS", "NARX", "Controller", "Elman"]
