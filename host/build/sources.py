"""The source files of a firmware build: the model, the runtime kernels that it calls, the server and a port."""

from collections.abc import Mapping
from pathlib import Path

from hebbit import firmware
from hebbit.codegen.emit.c import RUNTIME_FILES, emit_c
from hebbit.codegen.program import Program

FIRMWARE = Path(firmware.__file__).parent / "c"
RUNTIME, SERVER, PORTS = FIRMWARE / "runtime", FIRMWARE / "server", FIRMWARE / "ports"
INCLUDES = (f"-I{RUNTIME}", f"-I{SERVER}")


def emit_binding(name: str) -> str:
    """Return the C source that registers the model in `name`.h with the server."""
    return f'#include "{name}.h"\n#include "hebbit_server.h"\n\nHEBBIT_SERVE({name}, {name.upper()})\n'


def emit_server_sources(program: Program) -> dict[str, str]:
    """Return the text of each server source file that depends on the model, by file name."""
    return {**emit_c(program, "model"), "served.c": emit_binding("model")}


def gather_sources(files: Mapping[str, str], port: str, directory: Path) -> list[Path]:
    """Write `files` to `directory`, and return their paths with those of the server and the port directory `port`."""
    return [*sorted(SERVER.iterdir()), *sorted((PORTS / port).iterdir()), *emit_model_sources(files, directory)]


def emit_model_sources(files: Mapping[str, str], directory: Path) -> list[Path]:
    """Write the generated files among `files` to `directory`, and return the path of every file.

    Runtime files are not copied, so that the compiler's cache of them stays valid between builds.
    """
    generated = {name: text for name, text in files.items() if name not in RUNTIME_FILES}
    for name, text in generated.items():
        (directory / name).write_text(text, encoding="utf-8")
    return [RUNTIME_FILES.get(name, directory / name) for name in files]
