import numpy as np
import pytest

from hebbit.codegen.ir import Buffer
from hebbit.codegen.lowering import lower_network
from hebbit.codegen.lowering.dynamics import IDENTITY_MULTIPLIER, NORMALIZED_ONE
from hebbit.codegen.ops.dense import DenseOp
from hebbit.codegen.ops.distance import Distance16Op, DistanceOp
from hebbit.codegen.ops.encode import Scale16Op
from hebbit.codegen.program import Program
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.network import Network, Signature, connect_layers
from hebbit.trainer.layers.dense import ArgMaxLayer
from hebbit.trainer.layers.distance import NegativeSquaredDistanceLayer, compute_squared_distances
from hebbit.trainer.layers.encoding import MinMaxScaleLayer
from support.targets import assert_exact


def make_distance_program(prototypes):
    features = prototypes.shape[2]
    layers = (
        MinMaxScaleLayer(low=np.zeros(features), high=np.full(features, 255)),
        NegativeSquaredDistanceLayer(prototypes=prototypes / 255),
        ArgMaxLayer(),
    )
    return lower_network(
        Network(signature=Signature(input_type="uint8", input_shape=(features,)), layers=connect_layers(*layers))
    )


@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 3, 7), (2, 1, 3001)])
def test_scores_equal_negative_squared_distance_to_nearest_in_group(shape):
    rng = np.random.default_rng(0)
    prototypes, x = rng.integers(0, 255, shape), rng.integers(0, 256, (8, shape[2]))
    prototypes[0, 0], x[0], x[1], x[2] = 0, 0, 255, prototypes[-1, -1]
    expected = compute_squared_distances(x, prototypes.reshape(-1, shape[2])).reshape(8, *shape[:2]).min(axis=2)
    assert set(np.unique(-assert_exact(make_distance_program(prototypes), x)["scores"] - expected)) <= {0, 1}


def make_program_with_accumulators(bias, size, group):
    buffers = (
        Buffer(name="sums", type="int32", size=len(bias)),
        Buffer(name="y", type="int32", size=size, area="output"),
    )
    dense = DenseOp(
        inputs=("input",), outputs=("sums",), weights=np.zeros((2, len(bias)), np.int8), bias=np.array(bias), bits=8
    )
    ops = dense, DistanceOp(inputs=("input", "sums"), outputs=("y",), group=group)
    return Program(signature=Signature(input_type="uint8", input_shape=(2,)), buffers=buffers, ops=ops)


def test_accumulators_beyond_limit_saturate():
    outputs = assert_exact(make_program_with_accumulators([2**31 - 1, 1 - 2**31, -5], 3, 1), [[127, 130]])
    assert outputs["y"].tolist() == [[2**30 - 9, -(2**30) - 9, -19]]


@pytest.mark.parametrize("group", [-1, 0, 2])
def test_group_size_mismatch_is_rejected(group):
    with pytest.raises(InputError):
        make_program_with_accumulators([1, 2, 3], 1, group)


def make_distance16_program(prototypes, shift, group=1):
    prototypes = np.array(prototypes, np.uint16)
    units, features = prototypes.shape
    buffers = (
        Buffer(name="x", type="uint16", size=features),
        Buffer(name="y", type="int32", size=units // group, area="output"),
    )
    ones = np.ones(features, int)
    copy = Scale16Op(
        inputs=("input",),
        outputs=("x",),
        low=0 * ones,
        high=NORMALIZED_ONE * ones,
        multiplier=IDENTITY_MULTIPLIER * ones,
    )
    ops = copy, Distance16Op(inputs=("x",), outputs=("y",), prototypes=prototypes, shift=shift, group=group)
    return Program(signature=Signature(input_type="uint16", input_shape=(features,)), buffers=buffers, ops=ops)


def test_distance16_worked_example_gives_expected_scores():
    outputs = assert_exact(make_distance16_program([[10, 10], [65535, 65535]], 0), [[3, 15], [0, 0]])
    assert outputs["y"].tolist() == [[-(12 + 6), -(65532**2 // 4 + 65520**2 // 4)], [-50, -2 * (65535**2 // 4)]]
    with pytest.raises(InputError, match="overflow"):
        make_distance16_program([[0, 0, 0]], 0)


def test_distance16_groups_select_nearest_prototype():
    prototypes = [[0], [100], [65535], [50], [60000], [40]]
    outputs = assert_exact(make_distance16_program(prototypes, 0, group=3), [[2], [90], [65000]])
    assert outputs["y"].tolist() == [[-1, -361], [-25, -400], [-(535**2 // 4), -(5000**2 // 4)]]
    with pytest.raises(InputError, match="group must divide 6 prototypes, got 4"):
        make_distance16_program(prototypes, 0, group=4)


@pytest.mark.parametrize(("units", "features", "shift"), [(1, 1, 0), (7, 4, 1), (3, 33, 29), (2, 512, 8)])
def test_distance16_is_exact_on_every_target(units, features, shift):
    rng = np.random.default_rng(shift)
    prototypes, x = rng.integers(0, 2**16, (units, features)), rng.integers(0, NORMALIZED_ONE, (6, features))
    prototypes[0], x[0] = 65535, 0
    found = -assert_exact(make_distance16_program(prototypes, shift), x)["y"]
    assert np.abs(found - compute_squared_distances(x, prototypes) / (4 << shift)).max() <= features
