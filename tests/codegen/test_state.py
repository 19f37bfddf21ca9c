"""State, on the smallest model that has any: a layer that reads its previous output."""

from dataclasses import replace

import numpy as np
import pytest

from hebbit.codegen.interpreter import ReferenceInterpreter
from hebbit.codegen.ir import Buffer
from hebbit.codegen.ops.activate import ReluOp
from hebbit.codegen.ops.decide import ArgMaxOp
from hebbit.codegen.ops.dense import DenseOp
from hebbit.codegen.program import Program
from hebbit.host.boards.connect import connect
from hebbit.host.checks.verify import verify
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.network import Signature
from support.targets import assert_exact

FIBONACCI = Program(
    signature=Signature(input_type="uint8", input_shape=(1,)),
    buffers=(
        Buffer(name="pair", type="uint8", size=2, area="state", initial=np.array([0, 1])),
        Buffer(name="sums", type="int32", size=2),
        Buffer(name="winner", type="int32", size=1, area="output"),
        Buffer(name="scores", type="int32", size=2, area="output"),
    ),
    ops=(
        DenseOp(inputs=("pair",), outputs=("sums",), weights=np.array([[0, 1], [1, 1]]), bias=np.zeros(2, int), bits=2),
        ReluOp(inputs=("sums",), outputs=("pair",), shift=0),
        ArgMaxOp(inputs=("sums",), outputs=("winner", "scores")),
    ),
)
TICKS = np.zeros((7, 1))


def test_state_persists_between_inferences_on_every_target():
    assert assert_exact(FIBONACCI, TICKS)["scores"][:, 1].tolist() == [1, 2, 3, 5, 8, 13, 21]


def test_interpreter_keeps_state_and_program_run_resets_it():
    np.full((8, 4), 255, np.uint8).max(axis=0)  # leaves nonzero bytes in the memory that the state will reuse
    reference = ReferenceInterpreter(FIBONACCI)
    reference.run(TICKS)
    assert reference.state.tobytes() == bytes([13, 21, 0, 0])
    assert reference.trace(TICKS[:1])["pair"].tolist() == [[21, 34]]
    assert FIBONACCI.trace(TICKS[:2])["pair"].tolist() == [[1, 1], [1, 2]]


def test_each_verification_starts_from_the_initial_state():
    with connect(FIBONACCI, "native") as board:
        assert [verify(FIBONACCI, TICKS, board).mismatches for _ in range(2)] == [0, 0]


def test_out_of_range_initial_state_is_rejected():
    with pytest.raises(InputError, match=r"initial value of 'pair' must be in \[0, 255\], got 256"):
        replace(FIBONACCI, buffers=(replace(FIBONACCI.buffers[0], initial=np.array([0, 256])), *FIBONACCI.buffers[1:]))
