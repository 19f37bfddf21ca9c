"""Synthesizes a truth table as a decision list: threshold units, of which the first to fire gives the label.

Small tables of two classes are searched exhaustively, and others greedily. Each search returns its units, and the
default label for when none fires.
"""

from collections.abc import Iterator
from functools import cache
from itertools import count, product
from typing import NamedTuple

import numpy as np

from hebbit.trainer.core.quantization import WEIGHT_QMAX
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.units.separation import find_separating_weights


class Unit(NamedTuple):
    """Fires when x @ weights ≥ threshold, and then assigns `label` to the row."""

    weights: Array
    threshold: int
    label: int


def enumerate_binary_rows(inputs: int) -> Array:
    """Return all rows of `inputs` bits in increasing order, with the first input as the most significant bit."""
    return (np.arange(2**inputs)[:, None] >> np.arange(inputs)[::-1] & 1).astype(np.uint8)


def to_row_indices(x: Array) -> Array:
    """Return the index of each row of `x` in `enumerate_binary_rows`."""
    indices: Array = x @ (1 << np.arange(x.shape[1])[::-1])
    return indices


MAX_SEARCH_INPUTS, MAX_SEARCH_WEIGHT = 4, 3  # every threshold function of 4 inputs has weights no larger than 3


@cache
def enumerate_threshold_functions(inputs: int) -> tuple[Array, Array, Array]:
    """Return every threshold function, simplest first: bit masks of the rows where they fire, weights, thresholds."""
    weights = np.array(list(product(range(-MAX_SEARCH_WEIGHT, MAX_SEARCH_WEIGHT + 1), repeat=inputs)))
    weights = weights[np.argsort(np.abs(weights).sum(axis=1), kind="stable")]
    thresholds = np.arange(-MAX_SEARCH_WEIGHT * inputs, MAX_SEARCH_WEIGHT * inputs + 1)
    masks = ((weights @ enumerate_binary_rows(inputs).T)[:, None] >= thresholds[:, None]) @ (1 << np.arange(2**inputs))
    first = np.sort(np.unique(masks, return_index=True)[1])
    weight_indices, threshold_indices = np.divmod(first, len(thresholds))
    return masks.ravel()[first].astype(np.uint16), weights[weight_indices], thresholds[threshold_indices]


def find_shortest_list(x: Array, targets: Array) -> tuple[list[Unit], int]:
    """Return the shortest decision list, by iterative deepening. Sets of rows are bit masks."""
    masks, weights, thresholds = enumerate_threshold_functions(x.shape[1])

    def iter_maximal_functions(positives: int, negatives: int) -> Iterator[int]:
        """Yield the functions that fire on no `negatives`, except those whose `positives` are a subset of another's."""
        allowed = np.flatnonzero(masks & negatives == 0)
        coverage = masks[allowed] & positives
        while coverage.any():
            best = np.bitwise_count(coverage).argmax()
            yield int(allowed[best])
            coverage[coverage & ~coverage[best] == 0] = 0

    def search(off: int, on: int, length: int) -> tuple[list[Unit], int] | None:
        if not off or not on:
            return [], int(not off)
        if length == 1:
            fits = masks & (off | on) == on
            return ([Unit(weights[last], thresholds[last], 1)], 0) if fits[last := fits.argmax()] else None
        for label, positives, negatives in ((1, on, off), (0, off, on)):
            for function in iter_maximal_functions(positives, negatives):
                uncovered = positives & ~int(masks[function])
                if rest := search(*((off, uncovered) if label else (uncovered, on)), length - 1):
                    return [Unit(weights[function], thresholds[function], label), *rest[0]], rest[1]
        return None

    rows = 1 << to_row_indices(x)
    on = int(rows @ targets)
    return next(filter(None, (search(int(rows.sum()) - on, on, length) for length in count(1))))


START_COUNT, CLIMB_COUNT = 64, 3


def find_greedy_list(x: Array, targets: Array) -> tuple[list[Unit], int]:
    """Return a decision list in which each unit covers as many remaining rows as it can, ignoring covered ones."""
    x, uncovered = x.astype(np.float32), np.ones(len(x), bool)
    units: list[Unit] = []
    while len(labels := np.unique(targets[uncovered])) > 1:
        candidates = []
        for label in labels[::-1]:
            positives, negatives = x[uncovered & (targets == label)], x[uncovered & (targets != label)]
            weights = find_separating_weights(positives, negatives)
            if weights is None:
                initial_weights = [sign * unit.weights for unit in units[-2:] for sign in (1, -1)]
                weights = run_hill_climbing(positives, negatives, initial_weights)
            unit = Unit(weights, int((negatives @ weights).max()) + 1, int(label))
            candidates.append((np.mean(positives @ weights >= unit.threshold), unit))
        units.append(max(candidates, key=lambda candidate: candidate[0])[1])
        uncovered &= x @ units[-1].weights < units[-1].threshold
    return units, int(labels[0])


def run_hill_climbing(positives: Array, negatives: Array, initial_weights: list[Array]) -> Array:
    """Return weights that rank many `positives` above all `negatives`, by coordinate search from several starts."""

    def score_weights(weights: Array) -> Array:
        counts = (weights @ positives.T > (weights @ negatives.T).max(axis=1, keepdims=True)).sum(axis=1)
        scores: Array = counts - np.abs(weights).sum(axis=1) / 2**12  # ties go to the smaller weights
        return scores

    eye = np.eye(positives.shape[1], dtype=np.float32)
    moves = np.vstack([0 * eye[0], eye, -eye, 2 * eye, -2 * eye])
    # The weights 2 row - 1 rank that row above every other, so each unit covers at least one.
    selectors = 2 * positives[:: len(positives) // START_COUNT + 1] - 1
    starts = np.vstack([*initial_weights, selectors, moves]).astype(np.float32)
    candidates = starts[np.argsort(-score_weights(starts), kind="stable")[:CLIMB_COUNT]]
    for weights in candidates:
        while move := score_weights(near := (weights + moves).clip(-WEIGHT_QMAX[8], WEIGHT_QMAX[8])).argmax():
            weights[:] = near[move]
    best: Array = candidates[score_weights(candidates).argmax()]
    return best


def find_sum_of_products(x: Array, targets: Array, default_label: int) -> tuple[list[Unit], int]:
    """Return units that are each an AND of literals. Handwritten rules are often shortest in this form."""
    bits, rows, units = enumerate_binary_rows(x.shape[1]).astype(int), to_row_indices(x).astype(np.uint16), []
    for label in np.setdiff1d(targets, default_label):
        # A term is a row and a mask of the inputs that it looks at. It drops each that no other class needs.
        positives = rows[targets == label]
        masks, differences = np.full_like(positives, len(bits) - 1), positives[:, None] ^ rows[targets != label]
        for bit in range(x.shape[1]):
            fewer = masks ^ (1 << bit)
            masks = np.where((differences & fewer[:, None]).min(axis=1, initial=1), fewer, masks)
        coverage = (positives[:, None] ^ positives) & masks == 0  # (rows, terms)
        counts, uncovered = coverage.sum(axis=0), np.ones(len(positives), bool)
        while uncovered.any():
            best = counts.argmax()
            weights = bits[masks[best]] * (2 * bits[positives[best]] - 1)
            units.append(Unit(weights, int(np.sum(weights > 0)), int(label)))
            counts -= coverage[uncovered & coverage[:, best]].sum(axis=0)
            uncovered &= ~coverage[:, best]
    return units, default_label


def synthesize(x: Array, targets: Array, classes: int) -> tuple[list[Unit], Array]:
    """Return units for the distinct rows `x`, and their votes, shape (units + 1, classes), with the bias last."""
    if x.shape[1] <= MAX_SEARCH_INPUTS and classes == 2:
        lists = [find_shortest_list(x, targets)]
    else:
        top_labels = np.argsort(-np.bincount(targets))[:2].tolist()
        lists = [find_greedy_list(x, targets), *(find_sum_of_products(x, targets, label) for label in top_labels)]
    lists.sort(key=lambda decision_list: len(decision_list[0]))
    # A long list may need more votes than a weight can hold. A sum of products never does.
    voted = ((units, compute_votes(units, default_label, x, classes)) for units, default_label in lists)
    units, votes = next((units, votes) for units, votes in voted if votes.max() <= WEIGHT_QMAX[8])
    voting_indices = np.flatnonzero(votes[:-1].any(axis=1))
    return [units[index] for index in voting_indices], votes[[*voting_indices, -1]]


def compute_votes(units: list[Unit], default_label: int, x: Array, classes: int) -> Array:
    """Return the smallest votes with which each unit outweighs all later ones, on the rows where it fires first."""
    fires = np.array([*(x @ unit.weights >= unit.threshold for unit in units), np.ones(len(x), bool)])
    first, votes = fires.argmax(axis=0), np.zeros((len(fires), classes))
    votes[-1, :default_label] = -1  # a tie goes to the lowest class
    for index, unit in reversed(list(enumerate(units))):
        scores = fires[:, first == index].T @ votes
        scores[:, : unit.label] += 1
        votes[index, unit.label] = (scores.max(axis=1) - scores[:, unit.label]).max(initial=0)
    return votes
