"""Lowers a piecewise-linear input encoding to fixed-point segments."""

from math import floor, frexp
from typing import NamedTuple

import numpy as np

from hebbit.codegen.lowering.builder import Builder, QuantizedTensor, require_finite
from hebbit.codegen.ops.encode import convert_to_fixed
from hebbit.codegen.ops.piecewise import FRACTION_BITS, PiecewiseLinearOp
from hebbit.codegen.ordered_keys import ceil_to_keys, decode_keys, floor_to_keys
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.layers.encoding import PiecewiseLinearLayer

POSITION_BITS = 29  # of a float in fixed point, below the limit at which the conversion saturates
STEP_BITS = 16  # of the distance along a segment


class Segment(NamedTuple):
    last_key: int
    origin: int
    shift: int
    multiplier: int
    offset: int
    exponent: int


def lower_piecewise_linear(layer: PiecewiseLinearLayer, builder: Builder, source: QuantizedTensor) -> QuantizedTensor:
    """Lower to uint16 outputs, with a segment between each two knots that are distinct in the input type."""
    require_finite(layer, "knot", layer.knots)
    is_float = source.element_type == "float32"
    knots, values = layer.knots.astype(np.float64) / source.scale[..., None], layer.values.astype(np.int64)
    low_keys, knot_keys = ceil_to_keys(knots[:, 0], is_float=is_float), floor_to_keys(knots, is_float=is_float)
    segments, segment_counts = [], []
    for feature, low_key in enumerate(low_keys):
        last_keys = np.union1d(knot_keys[feature, 1:], knot_keys[feature, -1])
        edges = np.append(low_key - 1, last_keys[last_keys >= low_key])
        segment_counts.append(len(edges) - 1)
        for keys in np.column_stack([edges[:-1] + 1, edges[1:]]):
            segments.append(fit_segment(keys, knots[feature], values[feature], is_float=is_float))
    columns = Segment(*np.array(segments, np.int64).reshape(-1, len(Segment._fields)).T)._asdict()
    output = builder.add_buffer(layer.output, "uint16", len(knots))
    builder.add_op(
        PiecewiseLinearOp,
        [source.buffer],
        [output],
        low_key=low_keys,
        high_key=knot_keys[:, -1],
        low_output=values[:, 0],
        high_output=values[:, -1],
        segment_count=np.array(segment_counts),
        **(columns if is_float else columns | {"exponent": None}),
    )
    return QuantizedTensor(output, shape=source.shape)


def fit_segment(keys: Array, knots: Array, values: Array, *, is_float: bool) -> Segment:
    """Fit the segment from keys[0] to keys[1], inclusive, which has no knot in its interior."""
    inputs = decode_keys(keys, is_float=is_float)
    exponent = POSITION_BITS - frexp(np.abs(inputs).max())[1]
    origin, end = (convert_to_fixed(inputs, np.array(exponent)) if is_float else keys).tolist()
    first_output, last_output = (np.interp(inputs, knots, values) + 0.5).tolist()  # the op's final shift truncates
    shift = max((end - origin).bit_length() - STEP_BITS, 0)
    slope = (last_output - first_output) / max(end - origin, 1)
    # One step covers 2**shift positions. Evaluating it at their center halves the error.
    offset = floor((first_output + slope * (2**shift - 1) / 2) * 2**FRACTION_BITS)
    # Staying at or below the last output keeps the function monotonic and within 16 bits.
    max_total = (floor(last_output) + 1 << FRACTION_BITS) - 1
    max_multiplier = (max_total - offset) // max((end - origin) >> shift, 1)
    multiplier = min(round(slope * 2 ** (shift + FRACTION_BITS)), max_multiplier)
    return Segment(int(keys[1]), origin, shift, multiplier, offset, exponent)
