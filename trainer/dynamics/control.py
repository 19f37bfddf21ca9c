"""Controllers, trained on a time series of the plant. They map the setpoint r and the measured y to u.

All are built on the plant's inverse model, u(t) = g(y(t+1), past y, past u), which is given a target for y(t+1):

    rule             target                           past y
    inverse          r                                measured
    feed-forward     r                                past targets, so nothing is measured
    model-reference  m ← p m + (1 - p) r              measured
    internal-model   p ŷ + (1 - p) (r - (y - ŷ))      ŷ, from the forward model running free beside the plant
"""

from dataclasses import dataclass
from numbers import Real
from typing import ClassVar

import numpy as np

from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.progress import Progress, slice_progress
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.core.signatures import Use
from hebbit.trainer.dynamics.cell import RecurrentCell
from hebbit.trainer.dynamics.circuit import GraphBuilder, Signal
from hebbit.trainer.dynamics.narx import NARX
from hebbit.trainer.dynamics.series import ValueRange, make_lag_matrix

MAX_LIMIT_RATIO = 10  # times the range of u in the data. Beyond it the models extrapolate, and 16 bits are too few


@dataclass(kw_only=True, eq=False, repr=False)
class Controller(NARX):
    RULES: ClassVar[tuple[str, ...]] = ("inverse", "feed-forward", "model-reference", "internal-model")

    rule: str = "internal-model"
    order: int = 2
    pole: float = 0.7  # p: the fraction of an error that the target leaves for later
    limits: tuple[float, float] | None = None  # on every u. None: each one's range in the data

    @property
    def use(self) -> Use:
        return "control"

    def fit_ranges(self, u: Array, y: Array) -> tuple[ValueRange, ValueRange]:
        """Return the ranges of u and y. The limits are the ends of u's range, so no output can exceed them."""
        self.check_number("pole", 0, 0.99)
        low, high = u.min(axis=0).astype(np.float64), u.max(axis=0).astype(np.float64)
        if (low == high).any() or not np.ptp(y, axis=0).all():
            raise InputError("a column of the time series never changes: record the plant while its inputs vary")
        if self.limits is None:
            return ValueRange(low, high), ValueRange.from_values(y)
        is_pair = isinstance(self.limits, tuple | list) and [isinstance(end, Real) for end in self.limits] == [True] * 2
        if not (is_pair and self.limits[0] < self.limits[1]):
            raise InputError(f"limits is {self.limits!r}: give the lowest and the highest output, such as 0 and 5")
        lower, upper = self.limits
        if ((lower >= high) | (upper <= low) | (upper - lower > MAX_LIMIT_RATIO * (high - low))).any():
            raise InputError(
                f"limits is {self.limits!r}, but the recorded inputs run from {low.min():g} to {high.max():g}: "
                "give limits near those, or record the plant over the range that it will use"
            )
        return ValueRange(np.full_like(low, lower), np.full_like(high, upper)), ValueRange.from_values(y)

    def fit_inverse_model(self, u: Array, y: Array, progress: Progress) -> RecurrentCell:
        """Return the cell that maps y(t+1), past y and past u to u(t)."""
        earlier_u = make_lag_matrix(u[:-1], self.order)[:, u.shape[1] :]
        z = np.hstack([y[1:], make_lag_matrix(y[:-1], self.order), earlier_u])
        return self.train(lambda: self.initialize_cell(z, u[:-1]), z, u[:-1], progress)

    def fit_series(self, graph: GraphBuilder, u: Array, y: Array, progress: Progress) -> Signal:
        outputs, p, has_internal_model = y.shape[1], self.pole, self.rule == "internal-model"
        setpoint, measured = graph.sample[:outputs], graph.sample[outputs:]
        past_u, past_y = graph.add_delay_line(u[0], self.order), graph.add_delay_line(y[0], self.order)

        def add_weighted_sum(*terms: tuple[float, Signal]) -> Signal:
            weights = np.vstack([weight * np.eye(outputs) for weight, _ in terms])
            return graph.add_dense([tap for _, signal in terms for tap in signal], weights)

        target = setpoint
        if self.rule in ("inverse", "model-reference"):
            graph.push(measured, past_y)
        if self.rule == "model-reference":
            reference = graph.add_delay_line(y[0])
            target = add_weighted_sum((p, reference), (1 - p, setpoint))
            graph.push(target, reference)
        if has_internal_model:
            forward_model = self.fit_forward_model(u, y, True, slice_progress(progress, 0, 0.5))
            # An offset is left only where g fails to invert the forward model, so g learns from that and not the data.
            y = np.vstack([y[:1], forward_model.run(make_lag_matrix(u[:-1], self.order))[2].clip(-1, 1)])
            target = add_weighted_sum((1, past_y[:outputs]), (1 - p, setpoint), (p - 1, measured))

        inverse = self.fit_inverse_model(u, y, slice_progress(progress, 0.5, 1) if has_internal_model else progress)
        _, output = inverse.add_to_graph(graph, target + past_y + past_u[: -u.shape[1]])
        graph.push(output, past_u)
        if self.rule == "feed-forward":
            graph.push(target, past_y)
        if has_internal_model:
            graph.push(forward_model.add_to_graph(graph, past_u + past_y)[1], past_y)
        return output
