"""Type-checks the board's Python, and a module of each form of every model, against MicroPython's stubs."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from hebbit.codegen.emit.micropython import MachineCode, emit_fast, emit_portable, emit_stub
from hebbit.host import train

stubs, root = Path(sys.argv[1]), Path(__file__).resolve().parents[1]
sys.path.append(str(root / "tests"))
from support.catalogue import CASES, DATA  # noqa: E402

models = {case.replace("-", "_"): train(*DATA[data], **options) for case, (data, options) in CASES.items()}


def mypy(*arguments: object) -> None:
    options = ["--config-file=mypy.ini", "--no-site-packages", "--custom-typeshed-dir", stubs]
    command = [sys.executable, "-m", "mypy", *options, *arguments]
    subprocess.run(list(map(str, command)), env=os.environ | {"MYPYPATH": str(stubs)}, cwd=directory, check=True)


with TemporaryDirectory() as directory:
    Path(directory, "mypy.ini").write_text("[mypy]\n[mypy-_mpy_shed.*]\nignore_errors = True\n")  # the stubs' own
    for kind, model in models.items():
        modules = {
            "viper.py": emit_portable(model.program),
            "bytecode.py": emit_portable(model.program, viper=False),
            "fast.py": emit_fast(model.program, MachineCode(bytes(2), 4)),
            "stub.pyi": emit_stub(model.program),
        }
        for name, text in modules.items():
            Path(directory, f"{kind}_{name}").write_text(text, "utf-8")
    mypy("--check-untyped-defs", *Path(directory).glob("*.py*"))
    mypy("--strict", *(root / "firmware" / "micropython").rglob("*.py"))
