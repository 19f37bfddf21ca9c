"""The interface of the portable module. Its arithmetic is tested beside the C's, by `assert_exact`."""

import ast
import re
from dataclasses import replace

import numpy as np
import pytest

from hebbit.codegen.emit.bundle import load_runtime_functions
from hebbit.codegen.emit.micropython import check_module_name, emit_portable
from hebbit.codegen.lowering import lower_network
from hebbit.trainer.core.errors import InputError
from hebbit.trainer.memories.hopfield import Hopfield
from support.emulators.desktop_micropython import run_micropython
from support.module_checks import make_input_checks
from support.programs import make_random_classifier, make_random_samples

SPECIAL_LABELS = ("zebra", "10", "2", 'é"x', "*/", "it's", "back\\", "line\nbreak", "# (runtime)", "hebbit_pool(", "🙂")
forms = pytest.mark.parametrize("viper", [True, False], ids=["viper", "bytecode"])


def run_with(program, script, directory, viper=True):
    (directory / "model.py").write_text(emit_portable(program, viper=viper), "utf-8")
    return run_micropython(script, directory)


@forms
@pytest.mark.parametrize("input_type", ["uint8", "int16", "int32", "float32"])
def test_module_accepts_sequences_and_rejects_other_inputs(tmp_path, input_type, viper):
    program = make_random_classifier(1, kind="mlp", input_type=input_type)
    script, expected = make_input_checks(program)
    assert run_with(program, script, tmp_path, viper).split() == expected


@pytest.mark.parametrize("labels", [SPECIAL_LABELS, (0, 2, 5), (-7, 2**40)])
def test_predict_returns_original_label(tmp_path, labels):
    program = make_random_classifier(0, classes=len(labels), labels=labels, hidden=(64,))
    program = replace(program, signature=replace(program.signature, features=(SPECIAL_LABELS * 2)[:20]))
    x = make_random_samples(program, 300)
    expected = [labels[winner] for winner in program.run(x)["winner"][:, 0]]
    assert set(expected) == set(labels)
    (tmp_path / "patterns").write_bytes(x.tobytes())
    script = "import model\nx = open('patterns', 'rb')\nprint([model.predict(x.read(20)) for _ in range(300)])"
    assert ast.literal_eval(run_with(program, script, tmp_path)) == expected


@forms
def test_memory_prediction_is_unchanged_by_next_call(tmp_path, viper):
    stored = np.random.default_rng(0).choice([-1, 1], (2, 40))
    cues = (stored * (np.arange(40) > 5)).tolist()
    script = f"import model\nstates = [model.predict(cue) for cue in {cues}]\nprint([list(s) for s in states])"
    said = run_with(lower_network(Hopfield(rule="hebb").fit(stored).network_), script, tmp_path, viper)
    assert ast.literal_eval(said) == stored.tolist()


def test_failed_self_test_removes_predict(tmp_path):
    module = emit_portable(make_random_classifier(0, kind="mlp"))
    assert "b += w * x" in module
    (tmp_path / "model.py").write_text(module.replace("b += w * x", "b += w * i"), "utf-8")
    script = """
import sys
for _ in range(2):
    try:
        import model
    except RuntimeError as error:
        print(error, hasattr(sys.modules.get("model"), "predict"))
"""
    assert re.fullmatch("(the model's self-test failed.* False\n){2}", run_micropython(script, tmp_path))


def test_bytecode_needs_no_emitter():
    assert not re.search("micropython|ptr", emit_portable(make_random_classifier(2, input_type="float32"), viper=False))


def find_miscompiled_expressions(source):
    """Yield the expressions of a viper function that some MicroPython release miscompiles."""
    function = ast.parse(source).body[0]
    wide = set(re.findall(r"(\w+)(?::| =) ptr(?:16|32)", source))
    for node in ast.walk(function):
        match node:
            case ast.Subscript(ast.Name(name), ast.Name()) | ast.AugAssign(ast.Subscript(ast.Name(name))) if (
                name in wide
            ):
                yield ast.unparse(node)
            case ast.UnaryOp(ast.USub() | ast.Invert(), operand) if not isinstance(operand, ast.Constant):
                yield ast.unparse(node)


def test_runtime_has_no_expression_that_viper_miscompiles():
    assert (
        len(list(find_miscompiled_expressions("def f(p: ptr32, i: int):\n p[0] += p[i] + -i + ~i + p[i + 0] - 1"))) == 4
    )
    viper = [source for source in load_runtime_functions().values() if source.startswith("@micropython.viper")]
    assert viper
    assert [fault for source in viper for fault in find_miscompiled_expressions(source)] == []


@pytest.mark.parametrize("name", ["main", "boot", "machine", "Time", "ujson", "class", "2x", "a-b", "é", ""])
def test_invalid_or_reserved_module_name_is_rejected(name):
    with pytest.raises(InputError, match="name="):
        check_module_name(name)
