"""Exact solvers for small optimization problems."""

import numpy as np


def find_shortest_tour(distances):
    """Return the length of the shortest tour, by the Held-Karp algorithm."""
    others = len(distances) - 1
    cities = np.arange(others)
    best = np.full((1 << others, others), np.inf)
    best[1 << cities, cities] = distances[-1, :-1]
    for visited in range(3, 1 << others):
        if visited & (visited - 1):
            last = cities[visited >> cities & 1 == 1]
            best[visited, last] = (best[visited ^ 1 << last] + distances[last, :-1]).min(axis=1)
    return (best[-1] + distances[-1, :-1]).min()


def find_min_cost(matrix):
    """Return the minimum of x @ matrix @ x over binary vectors x, by exhaustive search."""
    bits = np.arange(1 << len(matrix))[:, None] >> np.arange(len(matrix)) & 1
    return (bits @ matrix * bits).sum(axis=1).min()
