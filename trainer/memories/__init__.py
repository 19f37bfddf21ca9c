"""Associative memories, and the rules that store patterns in them."""

from hebbit.trainer.memories.associator import Associator
from hebbit.trainer.memories.bam import BAM
from hebbit.trainer.memories.hopfield import Hopfield

__all__ = ["BAM", "Associator", "Hopfield"]
