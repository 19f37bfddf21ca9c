"""The op that finds a short tour by simulated annealing."""

from dataclasses import dataclass

import numpy as np

from hebbit.codegen.arithmetic import UINT16_MAX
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


@dataclass(frozen=True, kw_only=True, eq=False)
class TourAnnealOp(SearchOp):
    """Runs 2-opt annealing. Writes the shortest tour at the end of any sweep, and its length.

    The uint16 input is the lower triangle of the distance matrix, then a seed. A sweep visits each city a, whose
    successor is b, and samples the maximum length increase to accept. It tries the cities c from the nearest, and
    makes the first accepted move from the edges a-b and c-d to a-c and b-d. Sweeps alternate between the tour's two
    directions. The temperature is a fraction of the shortest tour's mean edge length.
    """

    kind = "op.tour_anneal"

    cooling: int  # the decrease of that fraction per sweep, in units of 2**-16. It ends at 0

    def evaluate(self, x: Array, /) -> tuple[Array, ...]:
        tours, lengths = np.zeros((len(x), self.size), np.uint8), np.zeros((len(x), 1), np.int32)
        negative_log2 = NEGATIVE_LOG2.tolist()
        for row, (table, state) in enumerate(zip(*unpack_triangle(x, self.size, diagonal=False), strict=True)):
            tours[row], lengths[row] = self._run_annealing(table, int(state), negative_log2)
        return tours, lengths

    def _run_annealing(self, table: Array, state: int, negative_log2: list[int]) -> tuple[list[int], int]:
        """Return the best tour and its length. A move reads only a few cities, so lists are faster than arrays."""
        size, distance = self.size, table.tolist()
        nearest = np.argsort(table + 2**16 * np.eye(size), kind="stable")[:, :-1].tolist()
        tour, position = list(range(size)), list(range(size))
        length = sum(distance[city][city - 1] for city in tour)
        best, shortest = tour.copy(), length
        for remaining in reversed(range(self.sweeps)):
            temperature = 16 * shortest // size * (remaining * self.cooling >> 6) >> 10
            forward = remaining & 1
            step = 1 - size if forward else -1
            for a, from_a in enumerate(distance):
                state, bits = advance_random(state)
                threshold = temperature * negative_log2[bits] >> 8
                b = tour[position[a] + step]
                for c in nearest[a]:
                    if from_a[c] - from_a[b] >= threshold:
                        break
                    d = tour[position[c] + step]
                    increase = from_a[c] - from_a[b] + distance[d][b] - distance[d][c]
                    if increase < threshold and c != b and d != a:
                        low, high = sorted((position[a] + forward, position[c] + forward))
                        for index, city in enumerate(tour[low:high][::-1], low):
                            tour[index], position[city] = city, index
                        length += increase
                        break
            if length < shortest:
                best, shortest = tour.copy(), length
        return best, shortest

    def validate_operands(self, buffers: Buffers) -> None:
        require_range("the number of cities", self.size, 3, MAX_PROBLEM_SIZE)
        require_range("sweeps, and sweeps * cooling,", (self.sweeps, self.sweeps * self.cooling), 1, UINT16_MAX)
        source, tour, length = self.get_operands(buffers)
        source.check_type(("uint16",), compute_input_size(self.size, diagonal=False))
        tour.check_type(("uint8",), self.size)
        length.check_type(("int32",), 1)

    def describe(self) -> str:
        return f"tour of {self.size} cities by annealing, {self.sweeps} sweeps"
