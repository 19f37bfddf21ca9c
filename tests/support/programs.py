"""Synthetic Programs and input samples for tests."""

from dataclasses import replace

import numpy as np

from hebbit.codegen.input_range import get_key_range
from hebbit.codegen.ir import Buffer
from hebbit.codegen.lowering import LOWERING_RULES, lower_network
from hebbit.codegen.lowering.builder import Builder
from hebbit.codegen.ops.activate import ReluOp, StepOp
from hebbit.codegen.ops.decide import ArgMaxOp
from hebbit.codegen.ops.dense import DenseOp
from hebbit.codegen.ops.encode import ThermometerOp
from hebbit.codegen.ordered_keys import decode_keys
from hebbit.codegen.program import Program
from hebbit.trainer.core.network import INPUT, Network, Signature, connect_layers
from hebbit.trainer.core.quantization import WEIGHT_QMAX, quantize_weights
from hebbit.trainer.layers import dense as layers
from hebbit.trainer.layers.encoding import MinMaxScaleLayer, PiecewiseLinearLayer, ThermometerLayer

INT32_EXTREMES = np.array([-(2**31), 1 - 2**31, -(2**30) - 1, -1, 0, 2**30 - 1, 2**30, 2**31 - 2, 2**31 - 1])


def make_random_weights(rng, inputs, units, bits):
    """Return uniform quantized weights of shape (inputs, units)."""
    qmax = WEIGHT_QMAX[bits]
    return quantize_weights(rng.uniform(-qmax - 0.5, qmax + 0.5, (inputs, units)), bits)


def make_random_values(rng, input_type, shape):
    """Return values over the full range of an integer `input_type`, or over seven decades for float32."""
    if input_type == "float32":
        return (rng.normal(size=shape) * 10.0 ** (np.arange(shape[1]) % 7 - 3)).astype(np.float32)
    limits = np.iinfo(input_type)
    return rng.integers(limits.min, limits.max, shape, endpoint=True).astype(input_type)


def make_random_samples(program, count, seed=0):
    """Return `count` raw samples over the range of the input type, each with a different fraction of zeros."""
    rng = np.random.default_rng(seed)
    x = make_random_values(rng, program.signature.input_type, (count, program.signature.inputs))
    return x * (rng.random(x.shape) < rng.uniform(0, 1.3, (count, 1)))


def make_random_network(
    seed, inputs=20, hidden=(24,), classes=5, bits=None, kind="threshold", input_type="uint8", labels=()
):
    """Return an untrained classifier whose biases make each unit active for about half of the inputs."""
    rng = np.random.default_rng(seed)
    bits = bits or (2 if kind == "threshold" else 8)
    x = make_random_values(rng, input_type, (32, inputs))
    if kind == "threshold":
        sequence = [ThermometerLayer(levels=np.sort(x[: 1 + seed % 3].T.astype(float)))]
    else:
        sequence = [MinMaxScaleLayer(low=x.min(axis=0).astype(float), high=x.max(axis=0).astype(float))]
    x = sequence[0].apply(x)
    for index, units in enumerate((*hidden, classes)):
        weights = make_random_weights(rng, x.shape[1], units, bits)
        bias = -np.median(x @ weights, axis=0)
        sequence.append(layers.DenseLayer(weights=weights, bias=bias, bits=bits, weight_scale=np.ones(())))
        x = sequence[-1].apply(x)
        if index < len(hidden):
            function = "step" if kind == "threshold" else "relu"
            sequence.append(layers.ActivationLayer(function=function, activation_max=np.maximum(x.max(axis=0), 0)))
            x = sequence[-1].apply(x)
    signature = Signature(input_type=input_type, input_shape=(inputs,), labels=tuple(labels or range(classes)))
    return Network(signature=signature, layers=connect_layers(*sequence, layers.ArgMaxLayer()))


def make_random_classifier(seed, **options):
    """Return the Program of `make_random_network(seed, **options)`."""
    return lower_network(make_random_network(seed, **options))


def make_single_op_program(op, input_type, inputs, output_type, outputs):
    """Return a Program that consists of `op`, which must read "input" and write "result"."""
    return Program(
        signature=Signature(input_type=input_type, input_shape=(inputs,)),
        buffers=(Buffer(name="result", type=output_type, size=outputs, area="output"),),
        ops=(op,),
    )


def lower_single_layer(layer, input_type, input_count, *, wide=False):
    """Return a Program whose output "result" is that of `layer`. `wide` selects the layer's 16-bit form."""
    layer = replace(layer, inputs=(INPUT,), output="result")
    signature = Signature(input_type=input_type, input_shape=(input_count,))
    builder = Builder(Network(signature=signature, layers=(layer,)), LOWERING_RULES, "uint16" if wide else "uint8")
    builder.lower_layers()
    buffers = [replace(buffer, area="output") if buffer.name == "result" else buffer for buffer in builder.buffers]
    return Program(signature=signature, buffers=tuple(buffers), ops=tuple(builder.ops))


def make_piecewise_case(seed, input_type, feature_count=8):
    """Return a layer with knots of every magnitude, and sorted samples at, between and beyond them."""
    rng = np.random.default_rng(seed)
    is_float = input_type == "float32"
    limits = np.finfo(np.float32) if is_float else np.iinfo(input_type)
    minimum, maximum = float(limits.min), float(limits.max)
    shape = feature_count, 12
    knots = rng.choice([-1, 1], shape) * 2 ** rng.uniform(-150 if is_float else -1, np.log2(maximum) + 1, shape)
    knots[:, 1] = knots[:, 0] * (1 + 2 ** rng.uniform(-30, 0, feature_count))
    knots[-1, :2] = minimum, maximum
    values = rng.integers(2**16, size=shape)
    values[:, :2] = 0, 2**16 - 1
    knot_counts = np.resize([2, 12, 2, 3, 1, 2, 7, 2], feature_count)
    for feature, knot_count in enumerate(knot_counts):
        for table in (knots, values):
            table[feature] = np.pad(np.sort(table[feature, :knot_count]), (0, shape[1] - knot_count), "edge")
    positions = rng.random((feature_count, 40)) * (knot_counts[:, None] - 1)
    interior = [np.interp(row, np.arange(shape[1]), table) for row, table in zip(positions, knots, strict=True)]
    neighbors = [knots * (1 + step * 2.0**-23) if is_float else knots + step for step in (-1, 0, 1)]
    samples = np.hstack([interior, *neighbors, np.tile([minimum, -0.0, maximum], (feature_count, 1))]).T
    samples = np.sort(samples, axis=0).clip(minimum, maximum).astype(input_type)
    return PiecewiseLinearLayer(knots=knots, values=values), samples


def make_boundary_samples(program):
    """Return six samples: one step below, at and one step above the low bounds, then the same for the high bounds."""
    input_type = program.signature.input_type
    keys = np.array([bound + step for bound in get_key_range(program) for step in (-1, 0, 1)])
    return decode_keys(keys, is_float=input_type == "float32").astype(input_type)


def make_single_layer_program(weights, bias, bits, *, bit_inputs=False, final_op="argmax", shift=0):
    """Return a Program of one dense op and `final_op`: "argmax" (which outputs all accumulators), "relu" or "step".

    The dense op reads the uint8 input or, with `bit_inputs`, whether each element is nonzero.
    """
    weights, bias = np.asarray(weights).astype(np.int8), np.asarray(bias, np.int64)
    inputs, units = weights.shape
    buffers, ops = [Buffer(name="sums", type="int32", size=units)], []
    if bit_inputs:
        buffers.append(Buffer(name="bits", type="bit", size=inputs))
        ops.append(ThermometerOp(inputs=(INPUT,), outputs=("bits",), levels=np.ones((inputs, 1), np.int32)))
    ops.append(
        DenseOp(inputs=("bits" if bit_inputs else INPUT,), outputs=("sums",), weights=weights, bias=bias, bits=bits)
    )
    if final_op == "argmax":
        buffers.append(Buffer(name="winner", type="int32", size=1, area="output"))
        buffers.append(Buffer(name="scores", type="int32", size=units, area="output"))
        ops.append(ArgMaxOp(inputs=("sums",), outputs=("winner", "scores")))
    elif final_op == "relu":
        buffers.append(Buffer(name="result", type="uint8", size=units, area="output"))
        ops.append(ReluOp(inputs=("sums",), outputs=("result",), shift=shift))
    else:
        # Bits cannot be an output, so an identity layer converts them to accumulators.
        buffers.append(Buffer(name="fired", type="bit", size=units))
        ops.append(StepOp(inputs=("sums",), outputs=("fired",)))
        tail = make_single_layer_program(np.eye(units), np.zeros(units), 2)
        buffers += [Buffer(name="copies", type="int32", size=units), *tail.buffers[1:]]
        ops.append(DenseOp(inputs=("fired",), outputs=("copies",), weights=tail.ops[0].weights, bias=0 * bias, bits=2))
        ops.append(ArgMaxOp(inputs=("copies",), outputs=("winner", "scores")))
    signature = Signature(input_type="uint8", input_shape=(inputs,))
    return Program(signature=signature, buffers=tuple(buffers), ops=tuple(ops))
