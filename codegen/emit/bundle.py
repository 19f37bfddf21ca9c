"""Bundles the MicroPython runtime functions that a generated module uses, so that the module is one file."""

import ast
import re
from functools import cache
from importlib.resources import files

RUNTIME = files("hebbit.firmware") / "micropython" / "runtime"
RUNTIME_MARKER = "\n# (runtime)\n"  # the line of a template that they replace
CALLED_NAME = re.compile(r"\b\w+(?=\()")


@cache
def load_runtime_functions() -> dict[str, str]:
    """Return the source of each runtime function, by name."""
    sources = {}
    for path in sorted(RUNTIME.iterdir(), key=lambda path: path.name):
        if path.name.endswith(".py"):
            source = path.read_text("utf-8")
            for node in ast.parse(source).body:
                if isinstance(node, ast.FunctionDef):
                    first = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
                    sources[node.name] = "\n".join(source.splitlines()[first - 1 : node.end_lineno]) + "\n"
    return sources


def insert_runtime(module: str, *, viper: bool) -> str:
    """Return `module` with the runtime functions that it calls, transitively, in place of RUNTIME_MARKER."""
    used: set[str] = set()
    pending = [module]
    while pending:
        new = set(CALLED_NAME.findall(pending.pop())) & load_runtime_functions().keys() - used
        used |= new
        pending += [load_runtime_functions()[name] for name in new]
    runtime = "\n\n".join(source for name, source in load_runtime_functions().items() if name in used)
    # Viper has no None annotation.
    runtime = runtime.replace(") -> None:", "):") if viper else convert_to_bytecode(runtime)
    return module.replace(RUNTIME_MARKER, "\n" + runtime, 1)


def convert_to_bytecode(runtime: str) -> str:
    """Remove the viper decorators, pointer casts and pointer annotations."""
    uncast = re.sub(r"= ptr\d+\((\w+)\).*", r"= \1", runtime.replace("@micropython.viper\n", ""))
    return re.sub(r": (ptr\d+|object)\b", ': "Any"', uncast)
