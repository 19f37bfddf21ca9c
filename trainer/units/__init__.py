"""Threshold units, by their classical rules."""

from hebbit.trainer.units.adaline import Adaline
from hebbit.trainer.units.logic import Logic
from hebbit.trainer.units.madaline import Madaline
from hebbit.trainer.units.perceptron import Perceptron

__all__ = ["Adaline", "Logic", "Madaline", "Perceptron"]
