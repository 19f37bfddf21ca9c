"""Measures every model with the commands in docs/benchmarks.md, on the files from examples/samples."""

import json
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import print_table
from hebbit import host
from hebbit.codegen.memory_plan import plan_memory

ROOT = Path(__file__).parents[1]
SAMPLE_LIMIT = 20  # on the virtual Pico


def read_commands() -> list[tuple[str, str]]:
    """Return the data file and the training options of each row of the table."""
    page = (ROOT / "docs/benchmarks.md").read_text("utf-8")
    commands = re.findall(r"\| `(\w+\.(?:csv|np[yz])) (--model [^`]+)` \|", page)
    assert commands, "docs/benchmarks.md has no row with a training command"
    return commands


def iter_rows(directory: Path) -> Iterator[Sequence[object]]:
    def run_hebbit(*arguments: str) -> str:
        command = [sys.executable, "-m", "hebbit.host", *arguments]
        return subprocess.run(command, cwd=directory, check=True, stdout=subprocess.PIPE, text=True).stdout

    subprocess.run([sys.executable, ROOT / "examples/samples/make_data.py"], cwd=directory, check=True)
    for data, options in read_commands():
        run_hebbit("train", data, *shlex.split(options), "-o", "m.hebbit")
        model, test = host.load(directory / "m.hebbit"), data.replace(".", "_test.")
        inputs = [test if (directory / test).exists() else data]
        inputs += [] if data.endswith(".csv") else ["--flip", "0.1", "--repeat", "20"]
        score = json.loads(run_hebbit("eval", "m.hebbit", *inputs, "--json"))[model.task.metric]
        board = json.loads(
            run_hebbit("verify", "m.hebbit", *inputs, "--port=virtual", f"--limit={SAMPLE_LIMIT}", "--json")
        )
        score_text = (
            None if "controller" in options else model.task.format_score(score)
        )  # a controller is evaluated in a closed loop
        yield f"`{data} {options}`", score_text, board["cycles_mean"], plan_memory(model.program).weight_bytes


def report() -> None:
    with TemporaryDirectory() as directory:
        print_table(
            "Every model", ["Command", "Accuracy or RMSE", "Cycles", "Weight bytes"], iter_rows(Path(directory))
        )
