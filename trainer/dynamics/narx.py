"""NARX: y(t+1) = f(u(t) ... u(t-n+1), y(t) ... y(t-n+1)), where f is linear plus a layer of tanh units.

One step ahead, the past y are measured. Running free, they are the model's own outputs, and it is trained that way.
"""

from dataclasses import dataclass, replace

import numpy as np

from hebbit.trainer.core.progress import Progress
from hebbit.trainer.core.serialization import Array
from hebbit.trainer.dynamics.cell import RecurrentCell
from hebbit.trainer.dynamics.circuit import GraphBuilder, Signal
from hebbit.trainer.dynamics.series import MAX_ORDER, SeriesModel, make_lag_matrix


@dataclass(kw_only=True, eq=False, repr=False)
class NARX(SeriesModel):
    order: int = 4  # n

    @property
    def warmup_steps(self) -> int:
        return self.order - 1

    def check_options(self) -> None:
        super().check_options()
        self.check_integer("order", 1, MAX_ORDER)

    def fit_forward_model(self, u: Array, y: Array, is_free_running: bool, progress: Progress) -> RecurrentCell:
        """Return the cell from past u and y to y(t+1). The past y are its own outputs if `is_free_running`."""
        past_u, past_y = make_lag_matrix(u[:-1], self.order), make_lag_matrix(y[:-1], self.order)
        z = np.hstack([past_u, past_y])

        def make_cell() -> RecurrentCell:
            cell = self.initialize_cell(z, y[1:])
            feedback_indices = np.arange(past_y.shape[1] if is_free_running else 0)
            return replace(cell, feedback_indices=feedback_indices, initial_state=past_y[0, feedback_indices])

        return self.train(make_cell, past_u if is_free_running else z, y[1:], progress)

    def fit_series(self, graph: GraphBuilder, u: Array, y: Array, progress: Progress) -> Signal:
        is_free_running = self.use == "free"
        past_u, past_y = graph.add_delay_line(u[0], self.order), graph.add_delay_line(y[0], self.order)
        graph.push(graph.sample[: u.shape[1]], past_u)
        if not is_free_running:
            graph.push(graph.sample[u.shape[1] :], past_y)
        _, output = self.fit_forward_model(u, y, is_free_running, progress).add_to_graph(graph, past_u + past_y)
        if is_free_running:
            graph.push(output, past_y)
        return output
