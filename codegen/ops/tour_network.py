"""The op that finds a short tour with a continuous Hopfield-Tank network."""

from dataclasses import dataclass

import numpy as np

from hebbit.codegen.ir import Buffers, require_range
from hebbit.codegen.ops.search import NO_TOUR, SearchOp, advance_random, compute_input_size, unpack_triangle
from hebbit.trainer.core.serialization import Array

MAX_NETWORK_CITIES = 64  # a sweep's work is cubic in the city count
MAX_SWEEPS = 300  # beyond this the rising penalty could overflow
ONE = 4096  # a unit that is fully on


@dataclass(frozen=True, kw_only=True, eq=False)
class TourNetworkOp(SearchOp):
    """Runs a network with a unit per city and stop. Writes the shortest is_valid tour, and its length or -1 if none.

    The uint16 input is the lower triangle of the distance matrix, then a seed. A unit's field is the distance to the
    adjacent stops, plus a penalty proportional to the city's occupancy at other stops, plus the city's Lagrange
    multiplier, which rises with its occupancy. The units of a stop are a base-2 softmax of `-field / temperature`,
    and sum to at most 4096. Temperature and penalty scale with the mean distance and, like fields, have 4 fraction
    bits. Each sweep lowers the temperature and raises the penalty, until the most active units form a tour and each
    exceeds three quarters of its stop's total.
    """

    kind = "op.tour_network"

    def evaluate(self, x: Array, /) -> tuple[Array, ...]:
        size = self.size
        tables, state = unpack_triangle(x, size, diagonal=False)
        distances = tables.astype(np.float64)  # for fast products, which are exact
        mean = (16 * (tables.sum(axis=(1, 2), dtype=np.int64) // size) // size)[:, None]
        mean[mean == 0] = ONE  # or there would be no penalty
        units: Array = np.zeros(tables.shape, np.int64)  # (samples, stops, cities)
        for stop, city in np.ndindex(size, size):
            state, bits = advance_random(state)
            units[:, stop, city] = bits * (2 * ONE // size) >> 16
        occupancy, multipliers, temperature = units.sum(axis=1), np.zeros((len(x), size), np.int64), (mean >> 2) + 1
        tours, lengths = np.zeros((len(x), size), np.uint8), np.full(len(x), NO_TOUR, np.int32)
        winners, is_running = np.zeros_like(tours), np.ones(len(x), bool)
        for sweep in range(self.sweeps):
            penalty = mean * (96 + sweep) >> 7
            for stop in range(size):
                adjacent = units[:, stop - 1] + units[:, stop + 1 - size]
                occupancy -= units[:, stop]
                travel = (adjacent[:, None] @ distances)[:, 0].astype(np.int64)
                fields = (travel >> 8) + (penalty * _clip_occupancy(occupancy) >> 8) + multipliers
                winners[:, stop], units[:, stop] = fields.argmin(axis=1), _compute_softmax(fields, temperature)
                occupancy += units[:, stop]
            multipliers += mean * _clip_occupancy(occupancy) >> 10
            temperature = np.maximum(temperature - (temperature >> 6) - 1, 1)
            is_valid = is_running & (np.sort(winners) == np.arange(size)).all(axis=1)
            length = tables[np.arange(len(x))[:, None], winners, np.roll(winners, 1, axis=1)].sum(axis=1)
            is_shorter = is_valid & ((lengths == NO_TOUR) | (length < lengths))
            tours[is_shorter], lengths[is_shorter] = winners[is_shorter], length[is_shorter]
            is_running &= ~(is_valid & (units.max(axis=2) > ONE * 3 // 4).all(axis=1))
            if not is_running.any():
                break
        return tours, lengths[:, None]

    def validate_operands(self, buffers: Buffers) -> None:
        require_range("the number of cities", self.size, 3, MAX_NETWORK_CITIES)
        require_range("sweeps", self.sweeps, 1, MAX_SWEEPS)
        source, tour, length = self.get_operands(buffers)
        source.check_type(("uint16",), compute_input_size(self.size, diagonal=False))
        tour.check_type(("uint8",), self.size)
        length.check_type(("int32",), 1)

    def describe(self) -> str:
        return f"tour of {self.size} cities by a Hopfield-Tank network, up to {self.sweeps} sweeps"


def _clip_occupancy(occupancy: Array) -> Array:
    """Return `occupancy` with 8 fraction bits, saturating at two stops."""
    clipped: Array = np.minimum(occupancy >> 4, 512)
    return clipped


def _compute_softmax(fields: Array, temperature: Array) -> Array:
    """Return each row's base-2 softmax. 2**-x is linear between integers, and 0 from x = 5."""
    excess = fields - fields.min(axis=1, keepdims=True)
    exponent = excess * (2**26 // temperature) >> 21  # with 5 fraction bits
    powers = np.where(excess < 5 * temperature, (64 - (exponent & 31)) << 6 >> (exponent >> 5), 0)
    activations: Array = powers * (ONE * ONE // powers.sum(axis=1, keepdims=True)) >> 12
    return activations
