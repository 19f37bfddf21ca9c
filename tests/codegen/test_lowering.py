from dataclasses import replace

import numpy as np
import pytest

from hebbit.codegen.kernels.dense import pack_weights
from hebbit.codegen.lowering import LOWERING_RULES, lower_network
from hebbit.codegen.lowering.builder import Builder
from hebbit.codegen.lowering.feedforward import round_with_error_compensation
from hebbit.codegen.ops.dense import DenseOp
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.inputs import INPUT_TYPES
from hebbit.trainer.core.network import Layer, Network, Signature, connect_layers
from hebbit.trainer.layers import dense as layers
from hebbit.trainer.layers.encoding import MinMaxScaleLayer
from support.programs import make_random_network, make_random_samples, make_random_values
from support.targets import assert_exact


def build_network(input_type, inputs, *stack):
    return Network(signature=Signature(input_type=input_type, input_shape=(inputs,)), layers=connect_layers(*stack))


def build_float_mlp(x, seed=0, unit_sizes=1.0):
    rng = np.random.default_rng(seed)
    scale = MinMaxScaleLayer(low=x.min(axis=0).astype(float), high=x.max(axis=0).astype(float))
    weights = rng.normal(size=(x.shape[1], 32)) * unit_sizes
    hidden = layers.DenseLayer(weights=weights, bias=-weights.sum(axis=0) / 2, bits=8)
    relu = layers.ActivationLayer(
        function="relu", activation_max=np.maximum(hidden.apply(scale.apply(x)).max(axis=0), 0)
    )
    output = layers.DenseLayer(weights=(rng.normal(size=(4, 32)) / unit_sizes).T, bias=np.zeros(4), bits=8)
    return build_network(x.dtype.name, x.shape[1], scale, hidden, relu, output, layers.ArgMaxLayer())


def measure_agreement(network, x):
    return (lower_network(network).run(x)["winner"] == network.run(x)).mean()


@pytest.mark.parametrize("input_type", INPUT_TYPES)
@pytest.mark.parametrize("bits", [1, 2, 4, 8])
def test_lowered_threshold_network_matches_float_activations(input_type, bits):
    network = make_random_network(bits, hidden=(17, 12), bits=bits, input_type=input_type)
    program = lower_network(network)
    x = make_random_samples(program, 300)
    floats, integers = network.trace(x), program.trace(x)
    for name in ("thermometer0", "activate2", "activate4"):
        np.testing.assert_array_equal(integers[name], floats[name])


def test_quantization_aware_weights_are_unchanged():
    network = make_random_network(0, kind="mlp", bits=4)
    lowered = [op.weights for op in lower_network(network).ops if isinstance(op, DenseOp)]
    trained = [layer.weights for layer in network.layers if isinstance(layer, layers.DenseLayer)]
    assert [weights.tolist() for weights in lowered] == [weights.tolist() for weights in trained]


@pytest.mark.parametrize("input_type", INPUT_TYPES)
def test_8_bit_predictions_agree_with_float(input_type):
    x = make_random_values(np.random.default_rng(0), input_type, (1000, 12))
    assert measure_agreement(build_float_mlp(x), x) > 0.98


def test_units_of_different_magnitudes_keep_precision():
    x = make_random_values(np.random.default_rng(0), "uint8", (1000, 12))
    assert measure_agreement(build_float_mlp(x, unit_sizes=np.logspace(-3, 3, 32)), x) > 0.98


def test_rounding_errors_cancel_within_each_unit():
    assert round_with_error_compensation(np.array([[0.3, 1.4, -2.8, 0.2]]).T, 8).T.tolist() == [[0, 2, -3, 0]]
    steps = np.random.default_rng(0).uniform(-127, 127, (500, 20))
    errors = round_with_error_compensation(steps, 8) - steps
    assert np.abs(errors.sum(axis=0)).max() <= 0.5 and np.abs(errors).max() < 0.6


def test_activations_above_calibrated_maximum_do_not_saturate():
    x = make_random_values(np.random.default_rng(0), "uint8", (1000, 12))
    network = build_float_mlp(x)
    lowered = [
        replace(one, activation_max=one.activation_max / 2.9) if isinstance(one, layers.ActivationLayer) else one
        for one in network.layers
    ]
    assert lower_network(replace(network, layers=tuple(lowered))).trace(x)["activate2"].max() < 255


def test_program_scales_features_of_extreme_ranges():
    noise = np.random.default_rng(0).uniform(-1, 1, (1000, 5))
    x = (noise * [1, 1e-4, 0, 0, 1e30] + [1000, 1e-3, 7, 0, 0]).astype(np.float32)
    network = build_float_mlp(x)
    assert measure_agreement(network, x) > 0.98
    assert_exact(lower_network(network), np.vstack([x[:50], x[:50] * 3 + 1]))


def test_a_bias_far_larger_than_the_weights_is_rescaled():
    scale = MinMaxScaleLayer(low=np.zeros(1), high=np.full(1, 255.0))
    dense = layers.DenseLayer(weights=np.array([[1e-9, -1e-9]]), bias=np.array([5.0, 6.0]), bits=8)
    assert lower_network(build_network("uint8", 1, scale, dense, layers.ArgMaxLayer())).run([[255]])["winner"] == 1
    with pytest.raises(InputError, match="overflow"):
        lower_network(
            build_network("uint8", 1, scale, replace(dense, weight_scale=np.array(1e-9)), layers.ArgMaxLayer())
        )


def test_non_finite_weights_are_rejected():
    dense = layers.DenseLayer(weights=np.array([[np.nan]]), bias=np.zeros(1), bits=8)
    with pytest.raises(InputError, match="not finite"):
        lower_network(build_network("uint8", 1, dense, layers.ArgMaxLayer()))


@pytest.mark.parametrize(
    ("bits", "weights", "word"),
    [
        (8, [-127, 0, 1, 127], 0xFE807F00),
        (4, [-7, -6, -5, -4, 0, 1, 2, 7], 0xE3928170),
        (2, [1, 0, -1, -1, -1, -1, -1, 1], 0x08000102),
        (1, [1, -1, -1, -1, -1, 1], 0x00000201),
    ],
)
def test_pack_weights_matches_worked_examples(bits, weights, word):
    assert pack_weights(np.array([weights]), bits).tolist() == [[word]]


def test_layer_without_lowering_rule_is_rejected():
    class CustomLayer(Layer):
        kind = "layer.custom"

    with pytest.raises(InputError, match="no lowering rule for the layer type CustomLayer"):
        lower_network(build_network("uint8", 1, CustomLayer()))


@pytest.mark.parametrize(("bits", "element_type"), [(8, "uint8"), (16, "uint16")])
def test_tensor_takes_element_type_of_its_consumer(bits, element_type):
    scale = MinMaxScaleLayer(low=np.zeros(2), high=np.full(2, 1000.0))
    network = build_network("int16", 2, scale, layers.DenseLayer(weights=np.eye(2), bias=np.zeros(2), bits=bits))
    builder = Builder(network, LOWERING_RULES)
    builder.lower_layers()
    tensor = builder.tensors[network.layers[0].output]
    assert (tensor.element_type, tensor.shape, tensor.zero_point) == (element_type, (2,), 0)
    assert tensor.scale * (255 << (bits - 8)) == pytest.approx(1)


def test_input_zero_point_is_folded_into_dense_bias_and_rejected_elsewhere():
    def lower_with_zero_point(layer):
        builder = Builder(build_network("uint8", 2, layer), LOWERING_RULES)
        builder.tensors["input"] = replace(builder.tensors["input"], zero_point=128)
        builder.lower_layers()
        return builder.ops[0]

    op = lower_with_zero_point(layers.DenseLayer(weights=np.array([[127.0], [-5.0]]), bias=np.array([3.0]), bits=8))
    assert op.evaluate(np.array([[128, 128], [129, 126]]))[0].tolist() == [[3], [3 + 127 + 10]]
    with pytest.raises(InputError, match="must have zero point 0, got 128"):
        lower_with_zero_point(MinMaxScaleLayer(low=np.zeros(2), high=np.ones(2)))
