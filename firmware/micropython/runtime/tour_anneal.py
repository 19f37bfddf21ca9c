"""Traveling salesman by simulated annealing. codegen/ops/tour_anneal.py is the specification."""

from typing import Any

import micropython

from .search import compute_negative_log2, get_next_random, unpack_triangle


def hebbit_tour_anneal(
    triangle: "Any", tour: "Any", length: "Any", work: "Any", cities: int, sweeps: int, cooling: int
) -> None:
    state = unpack_triangle(triangle, work, cities, 0)
    for city in range(cities):  # the table is followed by each city's neighbors, nearest first, two to an element
        keys = sorted(work[city * cities + other] << 8 | other for other in range(cities) if other != city)
        for rank in range(cities - 1):
            index = cities * cities + ((city * (cities - 1) + rank) >> 1)
            upper = (city * (cities - 1) + rank) & 1
            work[index] = work[index] | (keys[rank] & 255) << 8 if upper else keys[rank] & 255
    ring: Any = bytearray(range(cities))
    length[0] = run_annealing(work, tour, ring, ring[:], cities, sweeps, cooling, state)


@micropython.viper
def run_annealing(
    work: ptr16, tour: ptr8, ring: ptr8, positions: ptr8, cities: int, left: int, cooling: int, state: int
) -> int:
    """Return the shortest length."""
    length = work[cities - 1] & 0xFFFF
    for i in range(1, cities):
        length += work[i * cities + i - 1] & 0xFFFF
    shortest = length + 1
    while True:
        if length < shortest:
            shortest = length
            for i in range(cities):
                tour[i] = ring[i]
        if left == 0:
            return shortest
        left -= 1
        temperature = (16 * shortest // cities * (left * cooling >> 6)) >> 10
        forward = left & 1
        step = 1 if forward else cities - 1
        for a in range(cities):
            state = int(get_next_random(state))
            allowed = (temperature * int(compute_negative_log2(state >> 14))) >> 8
            here = positions[a] & 255
            b = ring[(here + step) % cities] & 255
            for rank in range(a * (cities - 1), (a + 1) * (cities - 1)):
                c = (work[cities * cities + (rank >> 1)] >> (8 * (rank & 1))) & 255
                rise = (work[a * cities + c] & 0xFFFF) - (work[a * cities + b] & 0xFFFF)
                if rise >= allowed:
                    break
                there = positions[c] & 255
                d = ring[(there + step) % cities] & 255
                rise += (work[d * cities + b] & 0xFFFF) - (work[d * cities + c] & 0xFFFF)
                if rise < allowed and c != b and d != a:
                    low = (here if here < there else there) + forward
                    high = here + there + 2 * forward - 1 - low
                    while low < high:
                        city = ring[low] & 255
                        other = ring[high] & 255
                        ring[low] = other
                        ring[high] = city
                        positions[other] = low
                        positions[city] = high
                        low += 1
                        high -= 1
                    length += rise
                    break
