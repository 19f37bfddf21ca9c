from dataclasses import replace

import numpy as np
import pytest

from hebbit.codegen.ir import Buffer
from hebbit.codegen.ops.activate import Relu16Op
from hebbit.codegen.ops.blend import WeightedAverageOp
from hebbit.codegen.ops.estimate import RegressionOutputOp
from hebbit.codegen.ops.gather import GatherOp
from hebbit.codegen.program import Program
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.network import Signature
from support.targets import assert_exact


def build_program(inputs, buffers, ops):
    """Return a program whose `ops` read the unchanged input as x, and whose output is the last of `buffers`."""
    size = buffers[-1].size
    return Program(
        signature=Signature(input_type="uint16", input_shape=(inputs,)),
        buffers=(
            Buffer(name="sums", type="int32", size=inputs),
            Buffer(name="x", type="uint16", size=inputs),
            Buffer(name="counts", type="int32", size=size, area="output"),
            *buffers,
        ),
        ops=(
            RegressionOutputOp(inputs=("input",), outputs=("sums",), scales=(1.0,) * inputs, offsets=(0.0,) * inputs),
            Relu16Op(inputs=("sums",), outputs=("x",), shift=0),
            *ops,
            RegressionOutputOp(
                inputs=(buffers[-1].name,), outputs=("counts",), scales=(1.0,) * size, offsets=(0.0,) * size
            ),
        ),
    )


LINE = Buffer(name="line", type="uint16", size=3, area="state", initial=np.array([7, 8, 9]))
DELAY_OP = GatherOp(inputs=("x", "line"), outputs=("line",), indices=np.array([1, 2, 3]))


def test_gather_on_state_holds_latest_samples():
    counts = assert_exact(build_program(2, [LINE], [DELAY_OP]), [[0, 65535], [0, 2], [0, 40000]])["counts"]
    assert counts.tolist() == [[65535, 7, 8], [2, 65535, 7], [40000, 2, 65535]]


@pytest.mark.parametrize(
    ("indices", "message"),
    [
        ([3, 2, 0], r"indices\[i\] - 2 <= i, but indices\[0\] is 3"),
        ([0, 1, 5], r"\[0, 4\], got 5"),
        ([-1, 0, 0], r"\[0, 4\], got -1"),
    ],
)
def test_gather_with_unsafe_indices_is_rejected(indices, message):
    with pytest.raises(InputError, match=message):
        build_program(2, [LINE], [replace(DELAY_OP, indices=np.array(indices))])


def test_weighted_average_op_matches_float_weighted_mean():
    sizes = {"distances": 3, "values": 6, "means": 2}
    blend = build_program(
        9,
        [Buffer(name=name, type="uint16", size=size) for name, size in sizes.items()],
        [
            GatherOp(inputs=("x", "x"), outputs=("distances",), indices=np.arange(3)),
            GatherOp(inputs=("x", "x"), outputs=("values",), indices=np.arange(3, 9)),
            WeightedAverageOp(inputs=("distances", "values"), outputs=("means",)),
        ],
    )
    rng = np.random.default_rng(0)
    x = rng.integers(0, 65536, (200, 9))
    x[:, :3] = rng.integers(0, 60000, (200, 1)) + rng.integers(0, 5000, (200, 3)) // rng.integers(1, 20, (200, 1))
    x[:3] = [[256, 0, 256, 400, 0, 0, 40, 800, 0], [65535] * 9, [65535, 0, 65535, 1, 2, 3, 4, 5, 6]]
    means = assert_exact(blend, x)["counts"]
    assert means[:3].tolist() == [[300, 20], [65535, 65535], [3, 4]]
    weights = np.exp2(-x[:, :3, None] / 256)
    assert np.abs(means - (weights * x[:, 3:].reshape(-1, 3, 2)).sum(axis=1) / weights.sum(axis=1)).max() < 10
