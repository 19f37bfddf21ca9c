"""Traveling salesman by a Hopfield-Tank network. codegen/ops/tour_network.py is the specification."""

from typing import Any

import micropython

from .common import make_zeros
from .search import get_next_random, unpack_triangle


def hebbit_tour_network(triangle: "Any", tour: "Any", length: "Any", work: "Any", cities: int, sweeps: int) -> None:
    """The table in `work` is followed by the units, a stop at a time."""
    state = unpack_triangle(triangle, work, cities, 0)
    fields, usage, price = (make_zeros("i", 4 * cities) for _ in range(3))
    winners = make_zeros("B", cities)
    mean = 0
    for unit in range(cities * cities):
        state = get_next_random(state)
        work[cities * cities + unit] = (state >> 14) * (8192 // cities) >> 16
        usage[unit % cities] += work[cities * cities + unit]
        mean += work[unit]
    mean = 16 * (mean // cities) // cities or 4096
    temperature = (mean >> 2) + 1
    length[0], tour[:] = -1, winners
    for sweep in range(sweeps):
        decided_count = run_tour_sweep(
            work, fields, usage, price, winners, cities, mean * (96 + sweep) >> 7, temperature
        )
        for city in range(cities):
            price[city] += mean * min(usage[city] >> 4, 512) >> 10
        temperature = max(temperature - (temperature >> 6) - 1, 1)
        if len(set(winners)) == cities:
            tour_length = sum(work[winners[stop] * cities + winners[stop - 1]] for stop in range(cities))
            if length[0] < 0 or tour_length < length[0]:
                length[0], tour[:] = tour_length, winners
            if decided_count == cities:
                return


@micropython.viper
def run_tour_sweep(
    work: ptr16, fields: ptr32, usage: ptr32, price: ptr32, winners: ptr8, cities: int, penalty: int, temperature: int
) -> int:
    """Return how many stops have a winner above 3/4. No value that it loads from a ptr32 is negative."""
    gain = 0x4000000 // temperature
    decided_count = 0
    for stop in range(cities):
        here = (cities + stop) * cities
        before = (cities + (stop + cities - 1) % cities) * cities
        after = (cities + (stop + 1) % cities) * cities
        for other in range(cities):
            weight = work[before + other] + work[after + other]
            row = other * cities
            for city in range(cities if weight else 0):
                fields[city + 0] = fields[city + 0] + weight * (work[row + city] & 0xFFFF)
        lowest = 0x3FFFFFFF
        for city in range(cities):
            used = usage[city + 0] - work[here + city]
            usage[city + 0] = used
            field = (fields[city + 0] >> 8) + (penalty * (used >> 4 if used < 8192 else 512) >> 8) + price[city + 0]
            fields[city + 0] = field
            if field < lowest:
                lowest = field
                winners[stop] = city
        total = 0
        for city in range(cities):
            excess = fields[city + 0] - lowest
            power = 0
            if excess < 5 * temperature:
                exponent = (excess * gain) >> 21
                power = ((64 - (exponent & 31)) << 6) >> (exponent >> 5)
            fields[city + 0] = power
            total += power
        scale = 0x1000000 // total
        for city in range(cities):
            value = (fields[city + 0] * scale) >> 12
            work[here + city] = value
            usage[city + 0] = usage[city + 0] + value
            fields[city + 0] = 0
        if work[here + winners[stop]] > 3072:
            decided_count += 1
    return decided_count
