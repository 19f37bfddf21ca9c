"""Report sections for memories: the stored patterns, and recall from a cue."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hebbit.codegen.ops.relax import RelaxOp
from hebbit.host.checks.memory import format_radius
from hebbit.host.reports.context import ReportContext, SectionFields
from hebbit.host.reports.images import render_heatmap, render_patterns
from hebbit.host.tasks.memory import get_couplings
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.core.signatures import get_pattern_labels

MAX_CUES, MAX_STORED, MAX_POINTS = 6, 48, 100
MAX_MATRIX_UNITS = 2048  # a larger weight matrix is not drawn


class EnergyTrace(NamedTuple):
    """The energy during recall, sampled at flip counts from 0 to the total."""

    flips: Array
    energies: Array

    @property
    def curve(self) -> str:
        """The points of an SVG polyline in the unit square."""
        if not self.flips[-1]:
            return "0,1 1,1"
        drops = (self.energies[0] - self.energies) / (np.ptp(self.energies) or 1)
        return " ".join(f"{x:.3f},{y:.3f}" for x, y in zip(self.flips / self.flips[-1], drops, strict=True))


def build_recall(context: ReportContext) -> SectionFields:
    if not context.output_count:
        return None
    cues, states, targets = (
        context.evaluation_set.samples,
        context.outputs[context.task.output_name],
        context.evaluation_set.targets,
    )
    misses = (context.task.select_scored(context.outputs) != targets).sum(axis=1)
    failed, exact = np.flatnonzero(misses), np.flatnonzero(misses == 0)
    shown_failures = failed[: max(MAX_CUES // 2, MAX_CUES - len(exact))]
    shown = np.concatenate([exact[: MAX_CUES - len(shown_failures)], shown_failures])
    op = context.recall_op
    rows = [op.recall.to_spins(table[shown]) if op else table[shown] for table in (cues, states, targets)]
    pictures = zip(*(_render_patterns(context, table) for table in rows), strict=True)
    return {
        "cases": [{"number": n + 1, "misses": misses[n], "pictures": p} for n, p in zip(shown, pictures, strict=True)],
        "matches": context.outputs[shown] if "distance" in context.program.buffers_by_name else None,
        "labels": get_pattern_labels(context.program.signature),
        "traces": op and trace_energies(op, cues[shown]),
        "failed": len(failed),
        "cues": len(cues),
    }


def trace_energies(op: RelaxOp, cues: Array) -> list[EnergyTrace]:
    """Return the energy trace of each of `cues`, shape (cues, units)."""
    one_sweep, no_sweep = (replace(op, recall=replace(op.recall, max_sweeps=sweeps)) for sweeps in (1, 0))
    sweeps = [cues]
    while len(sweeps) <= op.recall.max_sweeps and (recalled := one_sweep.run_recall(sweeps[-1])).sweeps.any():
        sweeps.append(recalled.state)
    order = op.recall.get_update_order(cues.shape[1])
    positions = np.argsort(order)
    counts, states = [], []
    for history in np.stack([*sweeps, sweeps[-1]], axis=1):
        # A sweep visits each unit once, so part of the way through it the state is a mix of those at its two ends.
        flips = [(0, -1), *np.argwhere(np.diff(history[:, order], axis=0))]
        counts.append(np.linspace(0, len(flips) - 1, min(len(flips), MAX_POINTS)).round().astype(int))
        states += [
            np.where(positions <= flips[n][1], history[flips[n][0] + 1], history[flips[n][0]]) for n in counts[-1]
        ]
    energies = np.split(no_sweep.run_recall(np.array(states)).energy, np.cumsum([len(some) for some in counts])[:-1])
    return list(map(EnergyTrace, counts, energies, strict=True))


def build_stored_patterns(context: ReportContext) -> SectionFields:
    if not (op := context.recall_op):
        return None
    couplings = get_couplings(op) if op.patterns.shape[1] <= MAX_MATRIX_UNITS else None
    weights = None if couplings is None else render_heatmap(couplings, np.quantile(np.abs(couplings), 0.99))
    return {
        "count": len(op.patterns),
        "pictures": _render_patterns(context, op.patterns[:MAX_STORED]),
        "labels": get_pattern_labels(context.program.signature),
        "weights": weights,
        "radius": op.recall.min_evidence and format_radius(op),
    }


def _render_patterns(context: ReportContext, rows: Array) -> list[str]:
    """Render `rows`, wrapped into a square if they are not images. Unknown units and padding are gray."""
    shape = context.image_shape or context.program.signature.input_shape
    return render_patterns(rows, shape, float(rows.min()), float(rows.max()))
