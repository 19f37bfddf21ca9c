"""A saved solver, which has outputs but is neither trained nor scored."""

from typing import Any, NoReturn

from hebbit.codegen.program import Program
from hebbit.host.tasks.task import Table, Task, make_indexed_names
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.serialization import Array


class SolverTask(Task):
    name, output_name, metric_label = "solver", "cost", "cost"

    def check_accepts_data(self, *arguments: Any, **options: Any) -> NoReturn:
        raise InputError("this model is a solver: run and check it with `hebbit solve FILE --port PORT`")

    fit = make_evaluation_set = score = check_accepts_data

    def answers(self, program: Program, outputs: Array) -> Array:
        return outputs[program.buffers[0].name]

    def make_table(self, program: Program, outputs: Array) -> Table:
        columns = self.answers(program, outputs).T
        names = make_indexed_names(program.buffers[0].name, len(columns))
        return [*zip(names, columns, strict=True), ("cost", outputs["cost"][:, 0])]
