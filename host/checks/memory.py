"""Measures the recall of a quantized memory, and selects its learning rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from hebbit.codegen.ir import Op
from hebbit.codegen.lowering import lower_network
from hebbit.codegen.ops.relax import RelaxOp
from hebbit.codegen.program import Program
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.network import Network
from hebbit.trainer.core.progress import Progress
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.layers.evidence import compute_radii
from hebbit.trainer.memories.hopfield import UNITS_PER_OVERLAP, Hopfield, Rule
from hebbit.trainer.memories.patterns import find_binary_values

FLIP_FRACTIONS = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4)  # the noise levels that are measured
TYPICAL_FLIP = 0.1  # the search stops at a rule that tolerates this fraction of flipped bits
MIN_RECALL = 0.98
CUE_COUNT = 400
CUE_SEED_OFFSET = 2**32  # above users' seeds, so that `eval` never uses the cues that selected the rule
MAX_CUE_VALUES = 2**28


def make_cues(
    patterns: ArrayLike, *, flip: float, repeat: int = 1, seed: int = 0, values: tuple[int, int] | None = None
) -> tuple[Array, Array]:
    """Generate noisy cues. They cycle through the patterns, so that any prefix is a mix.

    Args:
        patterns: Two-valued patterns, shape (patterns, ...).
        flip: The fraction of bits to flip: exactly round(flip * units) in each cue.
        repeat: The number of cues for each pattern.
        seed: Selects the flipped bits.
        values: The off and on values, for patterns that may not contain both.

    Returns:
        The cues and the expected pattern of each, both of shape (repeat * patterns, units).

    Raises:
        InputError: If `patterns` is not two-valued, or `flip` or `repeat` is out of range.
    """
    stored = np.asarray(patterns)
    if stored.ndim < 2 or stored.dtype.kind not in "buif":
        raise InputError(f"expected numbers with a row for each pattern, but found {stored.dtype} {stored.shape}")
    if not 0 <= flip <= 1:
        raise InputError(f"flip is {flip}: give the fraction of bits to flip, from 0 to 1, such as 0.1")
    off, on = values or find_binary_values(stored)
    max_repeat = max(1, MAX_CUE_VALUES // stored.size)
    if not (isinstance(repeat, Integral) and 1 <= repeat <= max_repeat):
        raise InputError(f"repeat is {repeat}: give an integer from 1 to {max_repeat:,}")
    expected = np.tile(stored.reshape(len(stored), -1), (repeat, 1))
    units = expected.shape[1]
    flipped = np.tile(np.arange(units) < round(flip * units), (len(expected), 1))
    np.random.default_rng(seed).permuted(flipped, axis=1, out=flipped)
    return np.where((expected == on) != flipped, *np.array([on, off], stored.dtype)), expected


def recall_rate(states: ArrayLike, expected: ArrayLike) -> float:
    """Return the fraction of `states`, shape (cues, ...), that equal their `expected` pattern in every bit."""
    actual = np.asarray(states)
    return float((actual == np.reshape(expected, actual.shape)).reshape(len(actual), -1).all(axis=1).mean())


@dataclass(frozen=True)
class MemoryReport:
    """The measured recall of a quantized memory. `str` formats it for the user."""

    rule: Rule
    weight_bits: int | None
    patterns: int
    lost: tuple[int, ...]  # the indices of the patterns that are not recalled even from a noiseless cue
    noise: float  # the largest fraction of flipped bits with at least MIN_RECALL; 0 if there is none
    recall: float  # the fraction recalled exactly at TYPICAL_FLIP

    def __str__(self) -> str:
        rule = f"The {self.rule} rule" + (f" with {self.weight_bits}-bit weights" if self.weight_bits else "")
        recall = f"With {TYPICAL_FLIP:.0%} of the bits flipped, {self.recall:.1%} of cues are recalled exactly."
        advice = "Store fewer patterns, or ones that are larger or less alike"
        advice += "." if self.rule == "dense" else ", or use the dense rule."
        if self.lost:
            return f"{rule} {_format_unstable_patterns(self.lost, self.patterns, 'patterns')} {recall} {advice}"
        summary = f"{rule} holds " + ("the pattern" if self.patterns == 1 else f"all {self.patterns} patterns")
        if not self.noise:
            return f"{summary}, but does not reliably correct any noise. {recall} {advice}"
        return f"{summary}, and tolerates {self.noise:.0%} noise ({MIN_RECALL:.0%} recall or better). {recall}"


def format_radius(op: Op) -> str:
    """Describe the match radii of the patterns in a recall op: for a memory of pairs, those of its x side."""
    assert isinstance(op, RelaxOp)
    patterns = op.patterns[:, : op.recall.split or None]
    radii = compute_radii(patterns, op.recall.min_evidence)
    span = f"{radii.min()}" if radii.min() == radii.max() else f"{radii.min()} to {radii.max()}"
    return f"The match radius is {span} of {patterns.shape[1]} bits: beyond it, match is -1."


def _format_unstable_patterns(lost: Sequence[int], count: int, noun: str) -> str:
    indices = ", ".join(map(str, lost[:10])) + (", ..." if len(lost) > 10 else "")
    return (
        f"LOST {len(lost)} of the {count} {noun} (counting from 0: {indices}): "
        "they are not recalled even from a noiseless cue."
    )


def format_pairs_report(memory: str, is_wrong: Array, advice: str) -> str:
    """Describe the recall of a memory of pairs, from whether each pair `is_wrong`."""
    if is_wrong.any():
        return (
            f"{memory} {_format_unstable_patterns(np.flatnonzero(is_wrong).tolist(), len(is_wrong), 'pairs')} {advice}"
        )
    return f"{memory} holds " + ("the pair." if len(is_wrong) == 1 else f"all {len(is_wrong)} pairs.")


def fit_memory(
    estimator: Hopfield, patterns: ArrayLike, *, features: Sequence[str] = (), progress: Progress | None = None
) -> tuple[Network, Program, MemoryReport]:
    """Train and quantize a memory, and measure its recall.

    Parameters of `estimator` that are None are searched, for the cheapest memory that recalls every pattern and
    tolerates TYPICAL_FLIP, or else the best one. `estimator` keeps its parameters and gains the selected `network_`.

    Raises:
        InputError: If `patterns`, shape (patterns, ...), or a parameter is invalid.
    """
    candidates = _list_candidate_rules(estimator, np.shape(patterns))
    results = []
    for count, (rule, weight_bits) in enumerate(candidates, 1):
        candidate = Hopfield(**estimator.get_params()).set_params(rule=rule, weight_bits=weight_bits)
        network = candidate.fit(patterns, features=features).network_
        try:
            program = lower_network(network)
        except InputError:
            if count == len(candidates):
                raise
            continue  # Hebb's weights cannot be rescaled, so many large, correlated patterns can overflow them
        lost, noise, recall = _measure_recall(program, program.signature.raw(patterns), estimator.seed)
        results.append((network, program, MemoryReport(rule, weight_bits, np.shape(patterns)[0], lost, noise, recall)))
        # The dense rule finds the nearest pattern, so no other rule tolerates more noise.
        is_sufficient = not lost and (noise >= TYPICAL_FLIP or rule == "dense")
        if progress:
            progress(len(candidates) if is_sufficient else count, len(candidates))
        if is_sufficient:
            break
    best = max(results, key=lambda fit: (-len(fit[2].lost), fit[2].noise, fit[2].recall))
    estimator.network_ = best[0]
    return best


def _list_candidate_rules(estimator: Hopfield, shape: tuple[int, ...]) -> list[tuple[Rule, int | None]]:
    """Return the rules and weight widths that the parameters of `estimator` allow, cheapest first."""
    has_few_patterns = len(shape) > 1 and shape[0] * UNITS_PER_OVERLAP <= np.prod(shape[1:])
    widths: dict[Rule, list[int | None]] = {
        "dense": [None],
        "hebb": [None],
        "storkey": [4, 8],
        "projection": [None, 4, 8] if has_few_patterns else [4, 8],
        "robust": [4, 8],
    }
    estimator.check_choice("rule", (None, *widths))
    if estimator.weight_bits is not None and estimator.rule is None:
        del widths["dense"]
    return [
        (rule, bits)
        for rule in ([estimator.rule] if estimator.rule else widths)
        for bits in (widths[rule] if estimator.weight_bits is None else [estimator.weight_bits])
    ]


def _measure_recall(program: Program, patterns: Array, seed: int) -> tuple[tuple[int, ...], float, float]:
    """Return the `lost`, `noise` and `recall` of a MemoryReport."""

    def measure_recall_at(flip: float) -> float:
        repeat = -(-CUE_COUNT // len(patterns))
        cues, expected = make_cues(patterns, flip=flip, repeat=repeat, seed=CUE_SEED_OFFSET + seed)
        return recall_rate(program.run(cues)["state"], expected)

    lost = tuple(np.flatnonzero((program.run(patterns)["state"] != patterns).any(axis=1)).tolist())
    typical_recall, noise = measure_recall_at(TYPICAL_FLIP), 0.0
    for flip in () if lost else FLIP_FRACTIONS:
        if round(flip * patterns.shape[1]) == 0:
            continue  # too little noise to flip one bit proves nothing
        if (typical_recall if flip == TYPICAL_FLIP else measure_recall_at(flip)) < MIN_RECALL:
            break
        noise = flip
    return lost, noise, typical_recall
