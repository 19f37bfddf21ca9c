from dataclasses import replace

import numpy as np
import pytest

from hebbit.codegen.ir import Buffer
from hebbit.codegen.lowering import lower_network
from hebbit.codegen.ops.dense import DenseOp
from hebbit.codegen.ops.lookup import LookupOp
from hebbit.codegen.program import Program
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.network import INPUT, Network, Signature, connect_layers
from hebbit.trainer.layers import dense as layers
from hebbit.trainer.layers import lookup
from hebbit.trainer.layers.encoding import MinMaxScaleLayer
from support.targets import assert_exact

BYTES = np.arange(256, dtype=np.uint8)[:, None]
SIGNATURE = Signature(input_type="uint8", input_shape=(1,))
ACTIVATIONS = {
    "linear": lambda x: x,
    "saturating": lambda x: np.clip(x, -1, 1),
    "steep sigmoid": lambda x: lookup.sigmoid(4 * x),
    "tanh": np.tanh,
    "arctan": np.arctan,
    "gaussian": lambda x: np.exp(-x * x),
    "leaky": lambda x: np.maximum(x, x / 10),
}


def make_lookup_program(weights, bias, **table):
    dense = DenseOp(inputs=(INPUT,), outputs=("sums",), weights=np.int8([weights]), bias=np.array(bias), bits=8)
    buffers = (
        Buffer(name="sums", type="int32", size=len(bias)),
        Buffer(name="levels", type="uint8", size=len(bias), area="output"),
    )
    return Program(
        signature=SIGNATURE, buffers=buffers, ops=(dense, LookupOp(inputs=("sums",), outputs=("levels",), **table))
    )


def test_lookup_worked_example_gives_expected_output():
    program = make_lookup_program([1], [-4], low=-2, shift=2, table=np.array([10, 20, 0]) * 256)
    assert program.run(BYTES[:12])["levels"].ravel().tolist() == [10, 10, 10, 13, 15, 18, 20, 15, 10, 5, 0, 0]


@pytest.mark.parametrize(
    ("shift", "entries", "low"), [(0, 1025, -500), (5, 1025, 7), (11, 2, -(2**30) + 1), (22, 256, 2**30 - 1)]
)
def test_random_tables_are_exact_on_every_target(shift, entries, low):
    rng = np.random.default_rng(shift)
    span, int32_max = (entries - 1) << shift, 2**31 - 1
    bias = [
        low - 9,
        low + span - 9,
        int32_max - 255,
        -int32_max,
        *rng.integers(low, low + span - 255 * 127 * (shift > 20), 19),
    ]
    table = np.where(rng.random(entries) < 0.3, np.arange(entries) % 2 * 65280, rng.integers(0, 65281, entries))
    program = make_lookup_program([1, 1, 1, 1, *rng.integers(-127, 128, 19)], bias, low=low, shift=shift, table=table)
    assert_exact(program, BYTES[np.r_[:20, 20:256:5]])


@pytest.mark.parametrize(
    "change", [{"shift": 23}, {"low": 2**30}, {"table": np.array([0, 65281])}, {"table": np.zeros(257, int)}]
)
def test_table_that_could_overflow_is_rejected(change):
    with pytest.raises(InputError):
        make_lookup_program([1], [0], **{"low": 0, "shift": 22, "table": np.array([0, 256])} | change)


@pytest.mark.parametrize("bound", [0.3, 4, 40])
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_lowered_table_is_within_one_step_of_activation(name, bound):
    scale = MinMaxScaleLayer(low=np.zeros(1), high=np.full(1, 255.0))
    dense = layers.DenseLayer(weights=np.full((1, 3), 2.0 * bound), bias=-bound * np.array([1, 0.997, 0.9]), bits=8)
    sums = dense.apply(scale.apply(BYTES))
    layer = lookup.LookupLayer.from_function(ACTIVATIONS[name], sums)
    program = lower_network(
        Network(signature=SIGNATURE, layers=connect_layers(scale, dense, replace(layer, output="levels")))
    )
    step = np.ptp(layer.values) / 255
    assert np.abs(program.trace(BYTES)["levels"] * step + layer.floor - ACTIVATIONS[name](sums)).max() < step


def test_next_layer_compensates_activation_offset():
    rng = np.random.default_rng(0)
    sums, after = rng.normal(size=(50, 6)), layers.DenseLayer(weights=rng.normal(size=(6, 2)), bias=np.ones(2), bits=8)
    layer = lookup.LookupLayer.from_function(np.tanh, sums)
    assert layer.apply(sums).min() >= 0
    assert np.allclose(layer.compensate_bias(after).apply(layer.apply(sums)), after.apply(np.tanh(sums)), atol=1e-3)
