"""Report sections for self-organizing maps, prototypes and reconstructions."""

from itertools import pairwise
from typing import cast

import numpy as np

from hebbit.host.reports.context import ReportContext, SectionFields
from hebbit.host.reports.images import render_heatmap, render_image
from hebbit.host.tasks.unsupervised import MapTask, decode_inputs
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.layers.dense import ArgMaxLayer
from hebbit.trainer.layers.distance import NegativeSquaredDistanceLayer
from hebbit.trainer.layers.encoding import MinMaxScaleLayer, PiecewiseLinearLayer
from hebbit.trainer.prototypes.som import compute_topographic_error

MAX_IMAGES, MAX_ROWS, MAX_COLUMNS, MAX_PLANES, MAX_RECONSTRUCTIONS = 96, 16, 10, 12, 8


def build_unit_map(context: ReportContext) -> SectionFields:
    if (prototypes := _get_prototypes(context)) is None or not context.output_count:
        return None
    column_count = cast(MapTask, context.task).column_count
    shape = len(prototypes) // column_count, column_count
    wins = np.bincount(context.outputs["winner"][:, 0], minlength=len(prototypes))
    grid = (prototypes / (1 if context.image_shape else np.ptp(prototypes, axis=0).clip(1e-30))).reshape(*shape, -1)
    padded = np.pad(grid, ((1, 1), (1, 1), (0, 0)), "reflect")
    neighbors = (padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:])
    gaps = np.mean([np.linalg.norm(grid - other, axis=2) for other in neighbors], axis=0)
    mosaic, planes = None, []
    if context.image_shape:
        height, width, channels = context.image_shape
        tiles = prototypes.reshape(*shape, height, width, channels).swapaxes(1, 2)
        mosaic = render_image(tiles.reshape(shape[0] * height, -1, channels), prototypes.min(), prototypes.max())
    else:
        values = zip(context.features[:MAX_PLANES], prototypes.T, strict=False)
        planes = [(name, render_heatmap((plane - plane.mean()).reshape(shape))) for name, plane in values]
    return {
        "shape": shape,
        "mosaic": mosaic,
        "planes": planes,
        "wins": render_heatmap(wins.reshape(shape)),
        "gaps": render_heatmap(gaps.min() - gaps),
        "topographic_error": compute_topographic_error(context.outputs["scores"], column_count),
    }


def build_prototypes(context: ReportContext, *, show_wins: bool = False) -> SectionFields:
    """Show the prototypes, each with its class, or with `show_wins` the fraction of samples nearest to it."""
    if (prototypes := _get_prototypes(context)) is None:
        return None
    labels, count = context.program.signature.labels, len(prototypes)
    captions = [f"unit {index}" for index in range(count)]
    layer_pairs = pairwise(layer.kind for layer in context.model.network.layers)
    if labels and (NegativeSquaredDistanceLayer.kind, ArgMaxLayer.kind) in layer_pairs:
        captions = [str(label) for label in labels for _ in range(count // len(labels))]
    elif show_wins and context.output_count:
        wins = np.bincount(context.outputs["winner"][:, 0], minlength=count) / context.output_count
        captions = [f"{index}: {fraction:.0%}" for index, fraction in enumerate(wins)]
    shown = np.unique(np.linspace(0, count - 1, MAX_IMAGES if context.image_shape else MAX_ROWS).round().astype(int))
    fields = {"count": count, "show_wins": show_wins}
    if shape := context.image_shape:
        low, high = prototypes.min(), prototypes.max()
        return fields | {
            "pictures": [(captions[n], render_image(prototypes[n].reshape(shape), low, high)) for n in shown]
        }
    rows = [(captions[n], prototypes[n, :MAX_COLUMNS]) for n in shown]
    return fields | {"rows": rows, "features": context.features[:MAX_COLUMNS]}


def build_reconstructions(context: ReportContext) -> SectionFields:
    if not context.output_count:
        return None
    outputs, anomaly = context.outputs, context.outputs["anomaly"][:, 0]
    first = np.arange(min(MAX_RECONSTRUCTIONS if context.image_shape else MAX_RECONSTRUCTIONS // 2, len(anomaly)))
    groups = []
    for title, rows in (("The first samples", first), ("The most anomalous", np.argsort(-anomaly)[: len(first)])):
        inputs, decoded = (
            context.evaluation_set.samples[rows],
            decode_inputs(context.program, outputs["reconstruction"][rows]),
        )
        if shape := context.image_shape:
            bounds = float(inputs.min()), float(inputs.max())
            pairs = [
                [render_image(x.reshape(shape), *bounds) for x in pair] for pair in zip(inputs, decoded, strict=True)
            ]
            groups.append((title, list(zip(rows + 1, anomaly[rows], pairs, strict=True))))
        else:
            values = np.stack([inputs, decoded], axis=1)[:, :, :MAX_COLUMNS]
            groups.append((title, list(zip(rows + 1, anomaly[rows], values, strict=True))))
    return {
        "groups": groups,
        "features": None if context.image_shape else context.features[:MAX_COLUMNS],
        "code": outputs["code"].shape[1],
        "inputs": context.program.signature.inputs,
        "quantiles": np.quantile(anomaly, [0.5, 0.99]),
    }


def _get_prototypes(context: ReportContext) -> Array | None:
    """Return the prototypes in raw units, shape (prototypes, features), or None unless they are in input space."""
    match context.model.network.layers:
        case (MinMaxScaleLayer() as scale, NegativeSquaredDistanceLayer() as distance, *_):
            return _convert_to_raw_units(scale, distance)
        case (
            PiecewiseLinearLayer() as encoder,
            MinMaxScaleLayer() as scale,
            NegativeSquaredDistanceLayer() as distance,
            *_,
        ):
            encoded = _convert_to_raw_units(scale, distance).T
            return np.column_stack(list(map(np.interp, encoded, encoder.values, encoder.knots, strict=True)))
    return None


def _convert_to_raw_units(scale: MinMaxScaleLayer, distance: NegativeSquaredDistanceLayer) -> Array:
    fractions = distance.prototypes.reshape(-1, len(scale.low)).round(5)  # or a zero may print as 3e-08
    return np.asarray(scale.low + fractions * (scale.high - scale.low))
