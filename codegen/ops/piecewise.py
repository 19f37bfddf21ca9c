"""The op that maps each raw feature to uint16 through its own piecewise-linear function."""

from dataclasses import dataclass

import numpy as np

from hebbit.codegen.arithmetic import INT32_MAX, INT32_MIN
from hebbit.codegen.ir import Buffers, Op, require
from hebbit.codegen.ops.encode import INTEGER_TYPES, convert_to_fixed
from hebbit.codegen.ordered_keys import INFINITY_KEY, decode_keys, encode_keys
from hebbit.trainer.core.serialization import Array

FRACTION_BITS = 16  # of a segment's offset and multiplier


@dataclass(frozen=True, kw_only=True, eq=False)
class PiecewiseLinearOp(Op):
    """Interpolates within the first segment whose `last_key` is at or above the input's ordered key.

    The output is (offset + ((position - origin) >> shift) * multiplier) >> 16, as uint16. The position of an integer
    is its value, and that of a float is its fixed-point value with the segment's exponent.
    """

    kind = "op.piecewise_linear"

    low_key: Array  # (features,): a smaller key gives `low_output`
    high_key: Array  # a greater key gives `high_output`
    low_output: Array
    high_output: Array
    segment_count: Array  # 0 where no key lies between `low_key` and `high_key`
    last_key: Array  # (segments,), feature by feature
    origin: Array
    shift: Array
    multiplier: Array
    offset: Array
    exponent: Array | None = None  # None for an integer input

    @property
    def is_float(self) -> bool:
        return self.exponent is not None

    def get_segment_indices(self) -> list[Array]:
        """Return the indices of each feature's segments."""
        return np.split(np.arange(len(self.last_key)), np.cumsum(self.segment_count)[:-1])

    def compute_steps(self, keys: Array, segments: Array) -> Array:
        """Return (position - origin) >> shift for each key, in the segment whose index is given for it."""
        if self.exponent is not None:
            keys = convert_to_fixed(decode_keys(keys, is_float=True), self.exponent[segments])
        steps: Array = (keys - self.origin[segments]) >> self.shift[segments]
        return steps

    def evaluate_segments(self, keys: Array, segments: Array) -> Array:
        """Return the output for each key, in the segment whose index is given for it."""
        totals: Array = self.offset[segments] + self.compute_steps(keys, segments) * self.multiplier[segments]
        return totals >> FRACTION_BITS

    def evaluate(self, x: Array, /) -> tuple[Array, ...]:
        keys = encode_keys(x, is_float=self.is_float)
        outputs = np.where(keys < self.low_key, self.low_output, self.high_output)
        inside = (self.low_key <= keys) & (keys <= self.high_key)
        for feature, indices in enumerate(self.get_segment_indices()):
            column = keys[inside[:, feature], feature]
            segments = indices[np.searchsorted(self.last_key[indices], column)]
            outputs[inside[:, feature], feature] = self.evaluate_segments(column, segments)
        return (outputs,)

    def invert(self, outputs: Array) -> Array:
        """Return float64 inputs that give about `outputs`, of shape (samples, features)."""
        columns = []
        for feature, indices in enumerate(self.get_segment_indices()):
            if len(indices) == 0:
                keys, values = self.low_key[[feature]], self.high_output[[feature]]
            else:
                last_keys = self.last_key[indices]
                keys = np.column_stack([np.append(self.low_key[feature], last_keys[:-1] + 1), last_keys]).ravel()
                values = self.evaluate_segments(keys, indices.repeat(2))
            columns.append(np.interp(outputs[:, feature], values, decode_keys(keys, is_float=self.is_float)))
        return np.column_stack(columns)

    def validate_operands(self, buffers: Buffers) -> None:
        source, target = self.get_operands(buffers)
        source.check_type(("float32",) if self.is_float else INTEGER_TYPES, len(self.low_key))
        target.check_type(("uint16",), len(self.low_key))
        key_range = (-INFINITY_KEY, INFINITY_KEY) if self.is_float else (INT32_MIN, INT32_MAX)
        feature_shape, segment_shape = (source.size,), (int(self.segment_count.sum()),)
        for names, shape, (minimum, maximum) in (
            (("low_key", "high_key"), feature_shape, key_range),
            (("low_output", "high_output", "segment_count"), feature_shape, target.range),
            (("last_key",), segment_shape, key_range),
            (("origin",), segment_shape, (INT32_MIN, INT32_MAX)),
            (("shift",), segment_shape, (0, 16)),
            (("multiplier", "offset"), segment_shape, (0, 2**32 - 1)),
            (("exponent",) if self.is_float else (), segment_shape, (-255, 255)),
        ):
            for name in names:
                values = getattr(self, name)
                is_valid = values.shape == shape and ((minimum <= values) & (values <= maximum)).all()
                require(is_valid, f"{name} must hold {shape[0]} values in [{minimum}, {maximum}]")
        for feature, indices in enumerate(self.get_segment_indices()):
            edges = np.append(int(self.low_key[feature]) - 1, self.last_key[indices])
            is_covered = (np.diff(edges) > 0).all() and edges[-1] >= self.high_key[feature]
            require(is_covered, f"last_key of feature {feature} must increase from low_key to high_key")
            first, last = self.compute_steps(edges[:-1] + 1, indices), self.compute_steps(edges[1:], indices)
            totals = self.offset[indices] + last * self.multiplier[indices]
            is_bounded = (first >= 0) & (last < 2**16) & (totals < 2**32)
            require(is_bounded.all(), f"a segment of feature {feature} could overflow 32 bits")

    def describe(self) -> str:
        return f"encode {len(self.low_key)} features in 16 bits, through {len(self.last_key)} linear segments"
