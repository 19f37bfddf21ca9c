"""A recurrent cell, and the Jacobian of its outputs.

    z = [inputs, state]      h = tanh(z W + b)      y = [z, h] V + c      state ← [y, state, h][feedback_indices]

`feedback_indices` selects what is fed back: nothing, past outputs, or the hidden units.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hebbit.trainer.core.network import split_batches
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.dynamics.circuit import GraphBuilder, Signal


@dataclass(frozen=True, eq=False)
class RecurrentCell:
    hidden_weights: Array  # W, with b as its last row
    output_weights: Array  # V, with c as its last row
    feedback_indices: Array
    initial_state: Array  # the state before the first step

    @property
    def weights(self) -> Array:
        return np.concatenate([self.hidden_weights.ravel(), self.output_weights.ravel()])

    def replace_weights(self, weights: Array) -> Self:
        """Return a copy with these flat `weights`, in the order of the `weights` property."""
        w, v = np.split(weights, [self.hidden_weights.size])
        w, v = w.reshape(self.hidden_weights.shape), v.reshape(self.output_weights.shape)
        return replace(self, hidden_weights=w, output_weights=v)

    def run(self, inputs: Array, perturbation: float = 0) -> tuple[Array, Array, Array]:
        """Return z, h and y, each with a row for each step. Feedback is clipped to ±1, as on a board.

        `perturbation` is added to the sums of the outputs or of the hidden units, whichever are fed back.
        """
        (w, b), (v, c) = ((matrix[:-1], matrix[-1]) for matrix in (self.hidden_weights, self.output_weights))
        input_count, states = inputs.shape[1], np.empty((len(inputs), len(self.feedback_indices)))
        if len(self.feedback_indices):
            # Perturbing both at once could cancel.
            y_offset, h_offset = (perturbation, 0.0) if self.feedback_indices[0] < len(c) else (0.0, perturbation)
            state, w_state, v_rest = self.initial_state, w[input_count:], v[input_count:]
            h_drive, y_drive = inputs @ w[:input_count] + b + h_offset, inputs @ v[:input_count] + c + y_offset
            for t, (h_sums, y_sums) in enumerate(zip(h_drive, y_drive, strict=True)):
                states[t] = state
                rest = np.concatenate((state, np.tanh(state @ w_state + h_sums)))
                outputs = np.minimum(np.maximum(rest @ v_rest + y_sums, -1), 1)
                state = np.concatenate((outputs, rest))[self.feedback_indices]
        z = np.hstack([inputs, states])
        h = np.tanh(z @ w + b)
        return z, h, np.hstack([z, h]) @ v + c

    def iter_jacobians(self, z: Array, h: Array, y: Array) -> Iterator[Array]:
        """Yield ∂y/∂weights, shape (steps, outputs, weights), in batches, by real-time recurrent learning (RTRL)."""
        size, count, hidden_count = len(self.feedback_indices), len(self.weights), self.hidden_weights.size
        state_rows, sensitivity = slice(z.shape[1] - size, z.shape[1]), np.zeros((size, count))
        for zs, hs, ys in zip(*(split_batches(part, 256) for part in (z, h, y)), strict=True):
            # Within one step: derivatives with respect to the weights and, in the last columns, the state.
            steps, ones = len(zs), np.ones((len(zs), 1))
            state_jacobian = np.broadcast_to(np.eye(size, count + size, count), (steps, size, count + size))
            h_jacobian, y_jacobian = (np.zeros((*values.shape, count + size)) for values in (hs, ys))
            h_jacobian[..., :hidden_count] = compute_weight_jacobian(np.hstack([zs, ones]), hs.shape[1])
            h_jacobian[..., count:] = self.hidden_weights[state_rows].T
            h_jacobian *= 1 - hs[..., None] ** 2
            y_jacobian[..., hidden_count:count] = compute_weight_jacobian(np.hstack([zs, hs, ones]), ys.shape[1])
            y_jacobian[..., count:] = self.output_weights[state_rows].T
            y_jacobian += self.output_weights[z.shape[1] : -1].T @ h_jacobian
            history = np.empty((steps, size, count))
            if size:
                transitions = np.hstack([y_jacobian * (np.abs(ys) < 1)[..., None], state_jacobian, h_jacobian])
                for t, step in enumerate(transitions[:, self.feedback_indices]):
                    history[t] = sensitivity
                    sensitivity = step[:, :count] + step[:, count:] @ sensitivity
            yield y_jacobian[..., :count] + y_jacobian[..., count:] @ history

    def add_to_graph(self, graph: GraphBuilder, z: Signal) -> tuple[Signal, Signal]:
        """Add this cell to `graph`, and return h and y. The caller connects the feedback."""
        w = self.hidden_weights
        h = graph.add_dense(z, w[:-1], w[-1], tanh=True) if w.size else []
        return h, graph.add_dense(z + h, self.output_weights[:-1], self.output_weights[-1])


def compute_weight_jacobian(x: Array, units: int) -> Array:
    """Return ∂(x @ matrix)/∂matrix, shape (steps, units, matrix size)."""
    return (x[:, None, :, None] * np.eye(units)[:, None]).reshape(len(x), units, x.shape[1] * units)
