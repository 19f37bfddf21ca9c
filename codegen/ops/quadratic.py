"""The op that minimizes a quadratic cost of binary variables, by annealing or as a continuous Hopfield network."""

from dataclasses import dataclass

import numpy as np

from hebbit.codegen.arithmetic import INT16_MAX
from hebbit.codegen.ir import Buffers, require_range
from hebbit.codegen.ops.search import (
    MAX_PROBLEM_SIZE,
    NEGATIVE_LOG2,
    SearchOp,
    advance_random,
    compute_input_size,
    unpack_triangle,
)
from hebbit.trainer.core.serialization import Array

ONE = 128  # a unit that is fully on. A field is at most 180 * 2^15 * ONE, which is below 2^30
MAX_GREEDY_SWEEPS = 32


@dataclass(frozen=True, kw_only=True, eq=False)
class QuadraticOp(SearchOp):
    """Writes bits x and their cost: `Σ table[i, j] x[i] x[j]` over the lower triangle, diagonal included.

    The int16 input is that triangle, then a seed. A sweep updates each unit in order from its field and random noise.
    In annealing a unit is binary, the noise favors a flip, and the result is the best_cost-cost state visited. If
    `graded`, a unit follows a ramp that steepens as the temperature falls, and the result is the final state. The
    temperature has 3 fraction bits, and starts at an eighth of the maximum absolute row sum. After `sweeps` it is 0,
    and up to 32 more sweeps run until one changes nothing.
    """

    kind = "op.quadratic"

    graded: bool
    cooling: int  # each sweep lowers the temperature by the fraction 2^-cooling

    def evaluate(self, x: Array, /) -> tuple[Array, ...]:
        weights, state = unpack_triangle(x, self.size, diagonal=True)
        temperature = np.abs(weights).sum(axis=2, dtype=np.int64).max(axis=1)
        diagonal = np.diagonal(weights, axis1=1, axis2=2).astype(np.int64)
        weights *= 1 - np.eye(self.size, dtype=np.int32)
        units, fields = np.zeros_like(diagonal), diagonal * ONE
        best, (cost, best_cost) = np.zeros_like(diagonal), np.zeros((2, len(x)), np.int64)
        for sweep in range(self.sweeps + MAX_GREEDY_SWEEPS):
            temperature *= sweep < self.sweeps
            previous = units.copy()
            for unit in range(self.size):
                state, bits = advance_random(state)
                change = self._compute_activation(units[:, unit], fields[:, unit], temperature, bits) - units[:, unit]
                units[:, unit] += change
                fields += weights[:, unit] * change[:, None]
                if not self.graded:
                    cost += change * fields[:, unit] // ONE**2
                    best[cost < best_cost], best_cost = units[cost < best_cost], np.minimum(cost, best_cost)
            if not temperature.any() and (units == previous).all():
                break
            temperature = np.maximum(temperature - (temperature >> self.cooling) - 1, 0)
        if self.graded:
            best, best_cost = units, (units * (diagonal * ONE + fields)).sum(axis=1) // (2 * ONE**2)
        return (best // ONE).astype(np.uint8), best_cost.astype(np.int32)[:, None]

    def _compute_activation(self, value: Array, field: Array, temperature: Array, bits: Array) -> Array:
        noise = temperature * NEGATIVE_LOG2[bits] >> self.graded
        drive: Array = np.where(bits & 1 if self.graded else value == 0, noise, -noise) - field
        if not self.graded:
            return ONE * (drive > 0)
        ramp = (ONE // 2 + drive // np.maximum(temperature, 1)).clip(0, ONE)
        return np.where(temperature, ramp, ONE * (drive > 0))

    def validate_operands(self, buffers: Buffers) -> None:
        require_range("the number of variables", self.size, 1, MAX_PROBLEM_SIZE)
        require_range("sweeps", self.sweeps, 0, INT16_MAX)
        require_range("cooling", self.cooling, 1, 15)
        source, bits, cost = self.get_operands(buffers)
        source.check_type(("int16",), compute_input_size(self.size, diagonal=True))
        bits.check_type(("uint8",), self.size)
        cost.check_type(("int32",), 1)

    def describe(self) -> str:
        method = "a Hopfield-Tank network" if self.graded else "annealing"
        return f"quadratic cost of {self.size} bits by {method}, {self.sweeps} sweeps"
