"""Elman's network: h(t) = tanh([x(t), h(t-1)] W + b), and y(t+1) is linear in x(t), h(t-1) and h(t).

x is u and the measured y one step ahead, and u alone running free. The hidden units are the only state.
"""

from dataclasses import dataclass, replace

import numpy as np

from hebbit.trainer.core.progress import Progress
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.dynamics.cell import RecurrentCell
from hebbit.trainer.dynamics.circuit import GraphBuilder, Signal
from hebbit.trainer.dynamics.series import MAX_HIDDEN, SeriesModel, check_one_layer

WARMUP_STEPS = 8


@dataclass(kw_only=True, eq=False, repr=False)
class Elman(SeriesModel):
    @property
    def warmup_steps(self) -> int:
        return WARMUP_STEPS

    def check_options(self) -> None:
        super().check_options()
        check_one_layer(self.hidden, 1, MAX_HIDDEN)

    def fit_series(self, graph: GraphBuilder, u: Array, y: Array, progress: Progress) -> Signal:
        x, (units,) = (u if self.use == "free" else np.hstack([u, y]))[:-1], self.hidden

        def make_cell() -> RecurrentCell:
            """Return a cell whose units are leaky filters of x with different time constants, so the state decays."""
            cell = self.initialize_cell(np.hstack([x, np.zeros((len(x), units))]), y[1:])
            leak = np.geomspace(0.9, 0.05, units)
            cell.hidden_weights[:] *= leak
            cell.hidden_weights[x.shape[1] : -1] = np.diag(1 - leak)
            return replace(cell, feedback_indices=y.shape[1] + units + np.arange(units), initial_state=np.zeros(units))

        context = graph.add_delay_line(np.zeros(units))
        h, output = self.train(make_cell, x, y[1:], progress).add_to_graph(graph, graph.sample + context)
        graph.push(h, context)
        return output
