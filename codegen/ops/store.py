"""A dense memory whose patterns are in state, and the op that stores and forgets them.

The state is `capacity` rows of 32-bit words, and a count of the rows in use. An out-of-range count is clamped and
bits past the last unit are ignored, so any state is safe.
"""

from dataclasses import dataclass

import numpy as np

from hebbit.codegen.arithmetic import pack_bit_rows
from hebbit.codegen.ir import ABSENT, FULL, REFUSED, Buffer, Buffers, Op, require, require_region
from hebbit.codegen.ops.relax import RelaxDenseOp
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.layers.memory import RecallConfig

STORE, FORGET = 1, -1  # the targets of an update


def count_row_words(units: int) -> int:
    """Return the scalar of 32-bit words in a pattern of `units` bits."""
    return -(-units // 32)


def get_used_rows(rows: Array, count: Array, units: int) -> Array:
    """Return the first `count` packed patterns of the state buffer `rows`."""
    return rows.reshape(-1, count_row_words(units))[: max(int(count.item()), 0)]


def get_pattern_capacity(cue: Buffer, rows: Buffer, count: Buffer) -> int:
    """Return how many patterns `rows` can hold. Raises InputError if `rows` or `count` is not valid state."""
    capacity = rows.size // count_row_words(cue.size)
    rows.check_type(("int32",), capacity * count_row_words(cue.size))
    count.check_type(("int32",), 1)
    require_region("state", rows, count)
    return capacity


@dataclass(frozen=True, kw_only=True, eq=False)
class RelaxStoredOp(Op):
    """`op.relax_dense` on the patterns in state. It reads the cue, the bit-packed rows and their count.

    An empty memory returns the cue unchanged, with the index -1.
    """

    kind = "op.relax_stored"

    recall: RecallConfig

    def make_constant_memory(self, patterns: Array) -> RelaxDenseOp:
        """Return the equivalent op whose stored `patterns` are constants."""
        return RelaxDenseOp(inputs=self.inputs[:1], outputs=self.outputs, recall=self.recall, patterns=patterns)

    def make_full_memory(self, buffers: Buffers) -> RelaxDenseOp:
        """Return a constant memory with as many patterns as the capacity, which is the worst case for overflow."""
        cue, rows, count, *_ = self.get_operands(buffers)
        return self.make_constant_memory(np.ones((get_pattern_capacity(cue, rows, count), cue.size), np.int8))

    def read_memory(self, rows: Array, count: Array, units: int) -> RelaxDenseOp | None:
        """Return the constant memory equivalent to the state `rows` and `count`, or None if it is empty."""
        words = get_used_rows(rows, count, units).astype("<i4")
        if not len(words):
            return None
        bits = np.unpackbits(words.view(np.uint8), axis=1, count=units, bitorder="little")
        return self.make_constant_memory(2 * bits.astype(np.int8) - 1)

    def evaluate(self, x: Array, /, *state: Array) -> tuple[Array, ...]:
        if memory := self.read_memory(state[0], state[1], x.shape[1]):
            return memory.evaluate(x)
        scalars = (-1, 1, 0, 0, x.shape[1])[: len(self.outputs) - 1]
        return x, *(np.full((len(x), 1), value) for value in scalars)

    def validate_operands(self, buffers: Buffers) -> None:
        self.make_full_memory(buffers).validate_operands(buffers)

    def describe(self) -> str:
        return "relax, dense, from the patterns in state"


@dataclass(frozen=True, kw_only=True, eq=False)
class StoreOp(Op):
    """Appends the cue to the stored patterns (target 1), or removes it and compacts the rows (target -1).

    It reads the cue, the rows, the count, the recall's match and sweep count, and the target. It writes the rows, the
    count and the status: FULL, ABSENT, or REFUSED for another target or a cue with unknown units. A pattern that is
    already stored is not appended again.
    """

    kind = "op.store"

    recall: RecallConfig

    def evaluate(self, x: Array, /, *others: Array) -> tuple[Array, ...]:
        rows, count = others[0].copy(), others[1]
        match, sweeps, target = (int(scalar.item()) for scalar in others[2:])
        spins, table = self.recall.to_spins(x), rows.reshape(-1, count_row_words(x.shape[1]))
        used_count, is_stored = len(get_used_rows(rows, count, x.shape[1])), match >= 0 and sweeps == 0
        status = 0
        if target not in (STORE, FORGET) or not spins.all():
            status = REFUSED
        elif target == FORGET and is_stored:
            table[match : used_count - 1], table[used_count - 1] = table[match + 1 : used_count].copy(), 0
            count = np.array([[used_count - 1]])
        elif target == FORGET:
            status = ABSENT
        elif not is_stored and used_count == len(table):
            status = FULL
        elif not is_stored:
            table[used_count], count = pack_bit_rows(spins).view("<i4"), np.array([[used_count + 1]])
        return rows, count, np.array([[status]])

    def validate_operands(self, buffers: Buffers) -> None:
        cue, rows, count, *scalars = (buffers[name] for name in self.inputs)
        get_pattern_capacity(cue, rows, count)
        cue.check_type(("uint8", "int8"), cue.size)
        require(
            len(scalars) == 3 and self.outputs[:-1] == self.inputs[1:3],
            "the op must have 6 inputs, and write its rows and count in place",
        )
        for scalar in (*scalars, buffers[self.outputs[-1]]):
            scalar.check_type(("int32",), 1)

    def describe(self) -> str:
        return "store or forget"
