"""Runs a Program's portable module on the desktop MicroPython."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

from hebbit.codegen.emit.micropython import emit_portable
from support.tools import require_executable

BATCH_SCRIPT = """
from array import array
import model
with open("inputs", "rb") as inputs, open("outputs", "wb") as outputs:
    while sample := inputs.read(model.INPUTS * len(bytes(array(model.TYPECODE, [0])))):
        model.run(array(model.TYPECODE, sample))
        for output in model.OUTPUTS:
            outputs.write(bytes(output) + bytes(-len(bytes(output)) % 4))
"""


def run_micropython(script, directory, *options):
    """Run `script` in `directory`, assert that it succeeds, and return its stdout."""
    process = subprocess.run(
        [require_executable("micropython"), *options, "-c", script], cwd=directory, capture_output=True, timeout=120
    )
    assert process.returncode == 0, (process.stdout + process.stderr).decode()
    return process.stdout.decode()


def run_portable(program, samples, *, viper=True):
    """Return the portable module's outputs for `samples`. With `viper` false, the module is plain bytecode."""
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "model.py").write_text(emit_portable(program, viper=viper), "utf-8")
        program.signature.raw(samples).tofile(Path(directory, "inputs"))
        run_micropython(BATCH_SCRIPT, directory, "-X", "heapsize=16M")
        return np.fromfile(Path(directory, "outputs"), program.output_dtype)
