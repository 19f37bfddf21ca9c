"""The test that decides whether a cue is closer to a stored pattern than chance allows.

The null hypothesis is that the cue's known bits are shuffled, so the count of bits that are on in both is
hypergeometric (Fisher's exact test). That holds for any density of cue and pattern, and any number of unknown bits.
The evidence is -log2 of that count's probability, in eighths of a bit.
"""

from functools import lru_cache
from math import ceil, log2, sqrt

import numpy as np

from hebbit.trainer.core.serialization import Array

FALSE_MATCH_RATE = 0.005  # the largest expected fraction of random cues that match any pattern
EVIDENCE_PER_BIT = 8
MAX_INNER_RADIUS = 256  # bounds the search for one


@lru_cache(maxsize=4)
def compute_log_factorials(unit_count: int) -> Array:
    """Return floor(8 log2 n!) for n in [0, unit_count], in integer arithmetic so that every host agrees."""
    power, logarithms = 1, [0]
    for factor in range(1, unit_count + 1):
        power *= factor**EVIDENCE_PER_BIT
        logarithms.append(power.bit_length() - 1)
    return np.array(logarithms)


def calibrate_min_evidence(unit_count: int) -> int:
    """Return the evidence that a match needs in a memory of one pattern."""
    tail_ratio = max(1, sqrt(unit_count) / 10)  # of the distribution's tail to its first term, near this threshold
    return ceil(EVIDENCE_PER_BIT * log2(tail_ratio / FALSE_MATCH_RATE))


def correct_min_evidence(min_evidence: int, pattern_count: int) -> int:
    """Add a bit for each doubling of `pattern_count` (Bonferroni), which changes as a memory stores patterns."""
    return min_evidence + EVIDENCE_PER_BIT * (pattern_count - 1).bit_length()


def compute_evidence(known: Array, cue_on: Array, pattern_on: Array, both_on: Array, unit_count: int) -> Array:
    """Return the evidence for these counts of known units, or 0 where the correlation is not positive."""
    table = compute_log_factorials(unit_count)
    cells = (both_on, cue_on - both_on, pattern_on - both_on, known - cue_on - pattern_on + both_on)
    margins = (cue_on, known - cue_on, pattern_on, known - pattern_on)
    evidence = table[known] + sum(table[count] for count in cells) - sum(table[count] for count in margins)
    one_sided: Array = np.where(both_on * known > cue_on * pattern_on, np.maximum(evidence, 0), 0)
    return one_sided


def compute_inner_radii(patterns: Array, min_evidence: int) -> Array:
    """Return, for each row of spins, a distance up to which every complete cue matches it, whichever bits flip."""
    unit_count, min_evidence = patterns.shape[1], correct_min_evidence(min_evidence, len(patterns))
    on_counts, inverse = np.unique((patterns > 0).sum(axis=1), return_inverse=True)
    radii = []
    for pattern_on in on_counts:
        cleared, added = np.indices(np.minimum((pattern_on, unit_count - pattern_on), MAX_INNER_RADIUS) + 1)
        both_on, distances = pattern_on - cleared, cleared + added
        evidence = compute_evidence(np.array(unit_count), both_on + added, pattern_on, both_on, unit_count)
        radii.append(distances[(evidence < min_evidence) & (distances > 0)].min(initial=MAX_INNER_RADIUS + 1) - 1)
    return np.array(radii)[inverse]


def compute_radii(patterns: Array, min_evidence: int) -> Array:
    """Return, for each row of spins, the largest distance up to which a complete cue matches it.

    The flips are divided between on and off units in proportion, as uniform noise divides them.
    """
    unit_count, min_evidence = patterns.shape[1], correct_min_evidence(min_evidence, len(patterns))
    on_counts, inverse = np.unique((patterns > 0).sum(axis=1), return_inverse=True)
    pattern_on, distances = on_counts[:, None], np.arange(1, unit_count + 1)
    cleared = (distances * pattern_on + unit_count // 2) // unit_count
    cue_on = pattern_on + distances - 2 * cleared
    evidence = compute_evidence(np.array(unit_count), cue_on, pattern_on, pattern_on - cleared, unit_count)
    return (evidence < min_evidence).argmax(axis=1)[inverse]
