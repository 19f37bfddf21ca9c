"""Layers for feedback and fuzzy rules. They exchange normalized values in [0, 1], which a board stores in 16 bits."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from hebbit.trainer.core.network import Layer
from hebbit.trainer.core.quantization import INT16_BITS
from hebbit.trainer.core.serialization import Array

SAMPLE = "sample"  # the buffer from which a RecurrentLayer's steps read the current row
OCTAVES = 255  # a WeightedAverageLayer's weight halves this many times between the distances 0 and 1


@dataclass(frozen=True, kw_only=True, eq=False)
class NormalizedLayer(Layer):
    """A layer on normalized values. It has no 8-bit variant, since rounding errors that are fed back accumulate."""

    bits: ClassVar[int] = INT16_BITS


@dataclass(frozen=True, kw_only=True, eq=False)
class BoundedDenseLayer(NormalizedLayer):
    """x @ weights + bias, clipped to [0, 1], or with `tanh` mapped there as (tanh(sum) + 1) / 2."""

    kind = "layer.mix"

    weights: Array  # (inputs, units)
    bias: Array
    tanh: bool = False

    def apply(self, x: Array, /) -> Array:
        sums = x @ self.weights + self.bias
        values: Array = (np.tanh(sums) + 1) / 2 if self.tanh else sums.clip(0, 1)
        return values


@dataclass(frozen=True, kw_only=True, eq=False)
class GatherLayer(NormalizedLayer):
    """Selects the columns `indices` of its concatenated inputs. With `initial` values it is a delay line."""

    kind = "layer.gather"

    indices: Array = field(metadata={"key": "picks"})
    initial: Array | None = None

    def apply(self, x: Array, /, *others: Array) -> Array:
        return np.concatenate((x, *others), axis=1)[:, self.indices]


@dataclass(frozen=True, kw_only=True, eq=False)
class RecurrentLayer(NormalizedLayer):
    """Runs `steps` on each row in turn, and outputs `result_buffer`. Delay lines persist from row to row."""

    kind = "layer.loop"
    is_stateful = True

    steps: tuple[Layer, ...]
    result_buffer: str = field(metadata={"key": "answer"})

    @property
    def delay_lines(self) -> dict[str, Array]:
        """The initial values of each delay line, by buffer name."""
        gathers = (step for step in self.steps if isinstance(step, GatherLayer))
        return {step.output: step.initial for step in gathers if step.initial is not None}

    def apply(self, x: Array, /) -> Array:
        buffers, outputs = {name: values[None] for name, values in self.delay_lines.items()}, []
        for buffers[SAMPLE] in x[:, None] if len(x) else np.zeros((1, 1, x.shape[1])):
            for step in self.steps:
                buffers[step.output] = step.apply(*(buffers[name] for name in step.inputs))
            outputs.append(buffers[self.result_buffer])
        return np.concatenate(outputs)[: len(x)]


@dataclass(frozen=True, kw_only=True, eq=False)
class WeightedAverageLayer(NormalizedLayer):
    """Reads a distance for each rule, and each rule's values. Gives their mean, weighted by 2^(-OCTAVES distance)."""

    kind = "layer.blend"

    def apply(self, x: Array, /, *others: Array) -> Array:
        weights = np.exp2(OCTAVES * (x.min(axis=1, keepdims=True) - x.astype(np.float64)))
        values = others[0].reshape(*x.shape, others[0].shape[1] // x.shape[1])
        mean: Array = np.einsum("pr,prv->pv", weights, values) / weights.sum(axis=1, keepdims=True)
        return mean
