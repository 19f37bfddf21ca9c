"""The quantization levels for each weight width, and rounding to them."""

import numpy as np

from hebbit.trainer.core.serialization import Array

# Levels are symmetric, so that a negated unit is representable. One bit is -1 or +1, and two bits are ternary.
WEIGHT_QMAX = {1: 1, 2: 1, 4: 7, 8: 127}


def quantize_weights(weights: Array, bits: int) -> Array:
    """Round `weights`, in units of the weight scale, to the nearest level. Halves round up. The dtype is kept."""
    if bits == 1:
        return np.where(weights >= 0, 1, -1).astype(weights.dtype)
    quantized: Array = np.clip(np.floor(weights + 0.5), -WEIGHT_QMAX[bits], WEIGHT_QMAX[bits])
    return quantized


INT8_BITS, INT16_BITS = 8, 16
