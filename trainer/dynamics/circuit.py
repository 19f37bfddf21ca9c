"""Builds the steps of a RecurrentLayer from signals, delay lines and dense layers.

A signal lies in [-1, 1], and a buffer stores it normalized to [0, 1]. It is a list of taps, so `a + b` concatenates two
signals and `a[:2]` is a slice of one.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hebbit.trainer.core.network import Layer
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.layers.recurrent import SAMPLE, BoundedDenseLayer, GatherLayer, RecurrentLayer


class Tap(NamedTuple):
    buffer: str
    column: int


Signal = list[Tap]


class GraphBuilder:
    def __init__(self, inputs: int) -> None:
        self.steps: list[Layer] = []
        self.sizes: dict[str, int] = {}
        self.initial: dict[str, Array] = {}
        self.sample = self._add_buffer(SAMPLE, inputs)

    def add_delay_line(self, initial_values: Array, depth: int = 1) -> Signal:
        """Return a delay line, newest first, with `depth` copies of `initial_values`. It reads as last pushed."""
        name = f"line{len(self.initial)}"
        self.initial[name] = (np.tile(initial_values, depth).clip(-1, 1) + 1) / 2
        return self._add_buffer(name, depth * len(initial_values))

    def push(self, signal: Signal, line: Signal) -> None:
        """Shift `signal` into the delay line `line`."""
        source, name = self._gather(signal), line[0].buffer
        indices = [tap.column for tap in source] + [self.sizes[source[0].buffer] + tap.column for tap in line]
        inputs = (source[0].buffer, name)
        self.steps.append(
            GatherLayer(inputs=inputs, output=name, indices=np.array(indices[: len(line)]), initial=self.initial[name])
        )

    def add_dense(self, signal: Signal, weights: Array, bias: Array | float = 0, *, tanh: bool = False) -> Signal:
        """Return signal @ weights + bias, passed through tanh or else clipped to ±1."""
        gathered = self._gather(signal)
        rows = np.zeros((self.sizes[gathered[0].buffer], weights.shape[1]))
        np.add.at(rows, [tap.column for tap in gathered], weights)
        offset = bias - rows.sum(axis=0)
        dense = BoundedDenseLayer(
            weights=2 * rows if tanh else rows, bias=offset if tanh else (offset + 1) / 2, tanh=tanh
        )
        return self._add(dense, [gathered[0].buffer], len(offset))

    def to_layer(self, output: Signal) -> RecurrentLayer:
        """Return the finished layer. `output` must be a result of `add_dense`."""
        return RecurrentLayer(steps=tuple(self.steps), result_buffer=output[0].buffer)

    def _gather(self, signal: Signal) -> Signal:
        """Return the same signal in one buffer."""
        while len(names := list(dict.fromkeys(tap.buffer for tap in signal))) > 1:
            starts = {names[0]: 0, names[1]: self.sizes[names[0]]}
            moved = [tap for tap in signal if tap.buffer in starts]
            indices = np.array([starts[tap.buffer] + tap.column for tap in moved])
            new_taps = dict(zip(moved, self._add(GatherLayer(indices=indices), names[:2], len(indices)), strict=True))
            signal = [new_taps.get(tap, tap) for tap in signal]
        return signal

    def _add(self, layer: Layer, inputs: list[str], size: int) -> Signal:
        name = f"step{len(self.steps)}"
        self.steps.append(replace(layer, inputs=tuple(inputs), output=name))
        return self._add_buffer(name, size)

    def _add_buffer(self, name: str, size: int) -> Signal:
        self.sizes[name] = size
        return [Tap(name, column) for column in range(size)]
