"""Report sections on weights: those of the first layer, and a histogram of each layer's integers."""

import numpy as np

from hebbit.host.reports.context import ReportContext, SectionFields
from hebbit.host.reports.images import render_heatmap
from hebbit.trainer.core.network import Network
from hebbit.trainer.core.quantization import WEIGHT_QMAX
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.layers import dense as layers
from hebbit.trainer.layers.encoding import MinMaxScaleLayer, PiecewiseLinearLayer, PoolLayer, ThermometerLayer

MAX_IMAGES, MAX_FEATURES, MAX_UNITS, MAX_BARS = 48, 24, 64, 51


def build_first_layer(context: ReportContext) -> SectionFields:
    if (weights := compute_input_weights(context.model.network)) is None:
        return None
    units, first = weights.shape[1], context.model.network.layers[0]
    if context.image_shape:
        height, width, channels = context.image_shape
        size = first.size if isinstance(first, PoolLayer) else 1
        fields = weights.T[:MAX_IMAGES].reshape(-1, height // size, width // size, channels).sum(axis=3)
        return {"units": units, "pictures": [render_heatmap(field) for field in fields]}
    strengths, max_abs, names = np.abs(weights).mean(axis=1), np.abs(weights).max(), context.features
    rows = [
        (names[n], strengths[n] / (strengths.sum() or 1), render_heatmap(weights[n : n + 1, :MAX_UNITS], max_abs))
        for n in np.argsort(-strengths, kind="stable")[:MAX_FEATURES]
    ]
    return {"units": units, "rows": rows, "features": len(weights), "drawn": min(units, MAX_UNITS)}


def compute_input_weights(network: Network) -> Array | None:
    """Return each input's contribution to each first-layer unit over its full range, shape (inputs, units).

    Return None if a layer other than an input encoding precedes the first dense layer.
    """
    signs = None  # (inputs, encoded values of each): whether the value rises or falls as the input rises
    for layer in network.layers:
        match layer:
            case MinMaxScaleLayer():
                signs = np.sign(layer.high - layer.low)[:, None]
            case ThermometerLayer():
                falling = 0 if layer.inverted_count is None else layer.inverted_count[:, None]
                signs = np.isfinite(layer.levels) * np.where(np.arange(layer.levels.shape[1]) < falling, -1, 1)
            case layers.DenseLayer() if signs is None:
                return layer.weights
            case layers.DenseLayer() if signs is not None and signs.size == len(layer.weights):
                return np.asarray(np.einsum("iv,ivu->iu", signs, layer.weights.reshape(*signs.shape, -1)))
            case PoolLayer() if layer is network.layers[0]:
                pass
            case PiecewiseLinearLayer():  # non-decreasing, so it changes no sign
                pass
            case _:
                break
    return None


def build_weight_histograms(context: ReportContext) -> SectionFields:
    histograms = []
    for index, op in enumerate(context.program.ops):
        if hasattr(op, "weights") and hasattr(op, "bits"):
            max_abs = WEIGHT_QMAX[op.bits]
            counts, _ = np.histogram(op.weights, min(2 * max_abs + 1, MAX_BARS), (-max_abs - 0.5, max_abs + 0.5))
            histograms.append((index, op.describe(), max_abs, np.mean(op.weights == 0), counts / counts.max()))
    return {"histograms": histograms} if histograms else None
