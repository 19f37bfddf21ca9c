"""Enables on-device learning: moves a classifier's last layer, or a memory's patterns, into writable state."""

from dataclasses import replace

import numpy as np

from hebbit.codegen.arithmetic import INT32_MAX, pack_bit_rows
from hebbit.codegen.ir import LESSON, STATUS, Buffer
from hebbit.codegen.ops.decide import ArgMaxOp
from hebbit.codegen.ops.dense import DenseOp
from hebbit.codegen.ops.relax import RelaxDenseOp
from hebbit.codegen.ops.store import RelaxStoredOp, StoreOp, count_row_words
from hebbit.codegen.ops.teach import (
    ERROR_SHIFT,
    MAX_ERROR,
    WEIGHT_ZERO_POINT,
    Rule,
    TrainableDenseOp,
    WeightUpdateOp,
    compute_accumulator_bound,
    to_blocks,
)
from hebbit.codegen.program import MAX_STATE_SIZE, Program
from hebbit.trainer.core.errors import InputError, format_option
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.memories.patterns import MAX_PATTERNS

WEIGHTS, ROWS, COUNT = "learned_weights", "stored_rows", "stored_count"  # buffer names
MAX_INITIAL_WEIGHT = WEIGHT_ZERO_POINT // 4  # leaves headroom for updates
MAX_CALIBRATION_SAMPLES = 2000
MARGIN_FRACTION = 0.5  # as a fraction of the median gap between the two highest scores
LEARNING_RATE_SHIFT = 1  # an update corrects at most half of a unit's error


def make_last_layer_trainable(program: Program, rule: Rule, samples: Array) -> Program:
    """Return `program` with its last dense op's weights in state, and a learning op that updates them by `rule`.

    Until the first update it predicts the same classes, with scores that are larger by a power of two. The margin is
    calibrated on raw `samples`, which should resemble the training data. Raises InputError unless `program` is a
    stateless classifier that ends in a dense op whose accumulators cannot overflow for any weights.
    """
    last_op, argmax = program.ops[-2:] if len(program.ops) > 1 else (None, None)
    if not (isinstance(last_op, DenseOp) and isinstance(argmax, ArgMaxOp)) or len(last_op.bias) < 2:
        raise InputError(
            "only a classifier that ends in a dense layer can learn on the device: "
            f"use {format_option('model', 'threshold')} or mlp"
        )
    if program.has_state:  # its other ops may not be safe from any restored state
        raise InputError(
            "a model that already keeps state, such as a stream, cannot learn on the device: "
            f"leave out {format_option('learn')}"
        )
    source = program.buffers_by_name[last_op.inputs[0]]
    gain_bits, shift = _choose_shifts(last_op, source)
    indices = np.linspace(0, len(samples) - 1, min(len(samples), MAX_CALIBRATION_SAMPLES)).astype(int)
    trace = program.trace(samples[indices])
    x = trace[source.name].astype(np.float64)
    constant = max(1, round(np.sqrt(np.square(x).sum() / (np.count_nonzero(x) or 1))))  # the RMS of nonzero inputs
    median_gap = np.median(np.diff(np.sort(trace["scores"].astype(np.float64))[:, -2:])) * 2.0 ** (
        gain_bits - ERROR_SHIFT
    )
    weights = (
        to_blocks(np.pad(last_op.weights.astype(int), ((0, 1), (0, 0))) << (gain_bits + shift)) + WEIGHT_ZERO_POINT
    )
    bias = last_op.bias.astype(int) << gain_bits
    layer = TrainableDenseOp(
        inputs=(source.name, WEIGHTS), outputs=last_op.outputs, bias=bias, constant=constant, shift=shift
    )
    update = WeightUpdateOp(
        inputs=(source.name, WEIGHTS, *argmax.outputs, LESSON),
        outputs=(WEIGHTS, STATUS),
        rule=rule,
        constant=constant,
        margin=int(np.clip(MARGIN_FRACTION * median_gap, 1, MAX_ERROR)),
        rate=LEARNING_RATE_SHIFT - ERROR_SHIFT - shift,
    )
    added = (
        Buffer(name=WEIGHTS, type="uint16", size=len(weights), area="state", initial=weights.astype(np.uint16)),
        Buffer(name=STATUS, type="int32", size=1, area="output"),
    )
    ops = (*program.ops[:-2], layer, argmax)
    return replace(program, buffers=(*program.buffers, *added), ops=ops, learning=(update,))


def _choose_shifts(last_op: DenseOp, source: Buffer) -> tuple[int, int]:
    """Return the maximum left shift of the accumulators, and the number of fraction bits that the weights add."""
    spare_bits = (MAX_INITIAL_WEIGHT // max(int(np.abs(last_op.weights.astype(int)).max()), 1)).bit_length() - 1
    for gain_bits in range(spare_bits, -1, -1):
        shift = 0 if source.type == "bit" else spare_bits - gain_bits
        if compute_accumulator_bound(source, last_op.bias.astype(int) << gain_bits, shift) <= INT32_MAX:
            return gain_bits, shift
    raise InputError(
        f"a trainable last layer with {source.size} inputs could overflow: use fewer units in {format_option('hidden')}"
    )


def make_memory_writable(program: Program, capacity: int, *, empty: bool = False) -> Program:
    """Return the dense memory `program` with state for `capacity` patterns, and an op that stores and forgets them.

    The state starts with the program's distinct patterns, unless `empty`. Raises InputError for another kind of
    model, or if `capacity` is below the initial pattern count or above the state limit.
    """
    memory_op = program.ops[-1]
    if not isinstance(memory_op, RelaxDenseOp):
        raise InputError(
            "only a dense memory can store patterns on the board: "
            f"leave out {format_option('rule')} and {format_option('weight_bits')}"
        )
    words = count_row_words(memory_op.patterns.shape[1])
    first_indices = np.sort(np.unique(memory_op.patterns, axis=0, return_index=True)[1])
    rows = pack_bit_rows(memory_op.patterns[first_indices]).view("<i4")[: 0 if empty else None]
    min_capacity, max_capacity = max(len(rows), 1), min(MAX_PATTERNS, (MAX_STATE_SIZE - 1) // words)
    if not min_capacity <= capacity <= max_capacity:
        raise InputError(
            f"{format_option('learn')} is {capacity:,}, but this memory starts with {len(rows):,} patterns: "
            f"give a capacity from {min_capacity:,} to {max_capacity:,}"
        )
    initial = np.pad(rows, ((0, capacity - len(rows)), (0, 0))).ravel() if len(rows) else None
    added = (
        Buffer(name=ROWS, type="int32", size=capacity * words, area="state", initial=initial),
        Buffer(name=COUNT, type="int32", size=1, area="state", initial=np.array([len(rows)])),
        Buffer(name=STATUS, type="int32", size=1, area="output"),
    )
    inputs = (*memory_op.inputs, ROWS, COUNT)
    return replace(
        program,
        buffers=(*program.buffers, *added),
        ops=(*program.ops[:-1], RelaxStoredOp(inputs=inputs, outputs=memory_op.outputs, recall=memory_op.recall)),
        learning=(
            StoreOp(
                inputs=(*inputs, "match", "sweeps", LESSON), outputs=(ROWS, COUNT, STATUS), recall=memory_op.recall
            ),
        ),
    )
