"""Stream timing, category codes and pattern labels, as compiled C and MicroPython see them."""

import ast
import json
import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from hebbit import host
from hebbit.codegen.emit.c import emit_c
from hebbit.codegen.emit.constants import make_category_codes, make_category_constants
from hebbit.codegen.emit.micropython import emit_portable, emit_stub
from hebbit.trainer.core.network import Signature
from support.cli import run_cli_json, run_cli_ok
from support.emulators.desktop_micropython import run_micropython
from support.programs import make_random_classifier
from support.targets import STRICT_WARNINGS, run_zig, write_sources

WORDS = ("no", "A+", "A-", "a", "1", "", "*/", "/*", "??/", "back\\", "line\nbreak", "fermé", "开", "关", "\u202e", '"')
PATTERNS = np.random.default_rng(0).integers(0, 2, (len(WORDS), 64), np.uint8)


def replace_signature(program, **fields):
    return replace(program, signature=replace(program.signature, **fields))


def run_c(program, body, directory, language=("-std=c99", "-pedantic")):
    main = f'#include <stdio.h>\n#include "net.h"\nint main(void) {{ {body} return 0; }}\n'
    sources = [name for name in write_sources(emit_c(program, "net") | {"main.c": main}, directory) if name[-1] == "c"]
    run_zig("cc", *language, *STRICT_WARNINGS, *sources, "-o", "main.exe", directory=directory)
    return subprocess.run([directory / "main.exe"], capture_output=True, check=True).stdout.decode()


def evaluate_in_micropython(program, expression, directory):
    (directory / "net.py").write_text(emit_portable(program, viper=False))
    return json.loads(run_micropython(f"import json, net; print(json.dumps({expression}))", directory))


@pytest.fixture(scope="module")
def stream():
    labels = np.repeat([0, 1, 0, 1], 60)
    samples = (np.random.default_rng(0).integers(0, 20, (240, 2)) + 100 * labels[:, None]).astype(np.int16)
    return host.train(samples, labels, model="threshold", window=12, hop=5)


@pytest.fixture(scope="module")
def categorical_program():
    program = make_random_classifier(0)
    numeric_count = program.signature.inputs - 2
    features = ("valve */", *(f"x{index}" for index in range(numeric_count)), "阀")
    return replace_signature(program, features=features, categories=(WORDS, *[()] * numeric_count, ("no", "yes")))


@pytest.mark.parametrize(("rate", "rate_text"), [(16000.0, "16,000 Hz"), (12.5, "12.5 Hz"), (None, "unknown")])
def test_stream_exports_and_info_give_rate_window_and_hop(stream, rate, rate_text, tmp_path):
    program = replace_signature(stream.program, sample_rate=rate)
    body = '\n#ifdef NET_SAMPLE_RATE\nprintf("%g ", (double)NET_SAMPLE_RATE);\n#endif\n'
    output = run_c(program, body + 'printf("%d %d", NET_WINDOW, NET_HOP);', tmp_path)
    assert output == (f"{rate:g} 12 5" if rate else "12 5")
    assert evaluate_in_micropython(program, "[net.SAMPLE_RATE, net.WINDOW, net.HOP]", tmp_path) == [rate, 12, 5]
    assert {"SAMPLE_RATE", "WINDOW", "HOP"} <= set(re.findall(r"(\w+): Final", emit_stub(program)))
    replace(stream, program=program).save(tmp_path / "stream.hebbit")
    fields = run_cli_json("info", tmp_path / "stream.hebbit")
    assert [fields[key] for key in ("sample_rate", "window", "hop", "categories")] == [rate, 12, 5, {}]
    assert f"sample rate {rate_text}, window 12 samples, hop 5" in run_cli_ok("info", tmp_path / "stream.hebbit")


def test_numeric_table_model_exports_no_stream_or_category_constants():
    program = make_random_classifier(0)
    source = emit_c(program, "net")["net.h"] + emit_portable(program) + emit_stub(program)
    assert not re.search("SAMPLE_RATE|WINDOW|HOP|CATEGOR", source)


@pytest.mark.parametrize("language", [("-std=c99", "-pedantic"), ("-x", "c++", "-std=c++11")], ids=["c99", "c++11"])
def test_special_words_compile_to_constants_with_their_codes(categorical_program, language, tmp_path):
    header = emit_c(categorical_program, "net")["net.h"]
    names = re.findall(r"#define (NET_CATEGORY_\w+)", header)
    output = run_c(categorical_program, "".join(f'printf("%d ", {name});' for name in names), tmp_path, language)
    assert list(map(int, output.split())) == [*range(len(WORDS)), 0, 1]
    assert names[:2] == ["NET_CATEGORY_VALVE_NO", "NET_CATEGORY_VALVE_A_INPUT0_CODE1"]
    assert "NET_CATEGORY_VALVE_FERME" in names
    assert 'NET_CATEGORY_VALVE_CODE12 12 /* "开" */' in header
    assert "\u202e" not in header


def test_special_words_are_keys_of_micropython_categories(categorical_program, tmp_path):
    expected = {"valve */": {word: code for code, word in enumerate(WORDS)}, "阀": {"no": 0, "yes": 1}}
    assert evaluate_in_micropython(categorical_program, "net.CATEGORIES", tmp_path) == expected
    assert "CATEGORIES: Final[dict[str, dict[str, int]]]" in emit_stub(categorical_program)


def test_info_lists_category_codes(stream, tmp_path):
    program = replace_signature(stream.program, features=("speed", "valve"), categories=((), ("open", "shut")))
    replace(stream, program=program).save(tmp_path / "model.hebbit")
    assert run_cli_json("info", tmp_path / "model.hebbit")["categories"] == {"valve": {"open": 0, "shut": 1}}
    assert "'open' = 0, 'shut' = 1" in run_cli_ok("info", tmp_path / "model.hebbit")


@pytest.mark.parametrize("features", [(), ("a", "a")])
def test_feature_without_unique_name_is_keyed_by_index(features):
    signature = Signature(input_type="uint8", input_shape=(2,), features=features, categories=(("x",), ("y",)))
    assert make_category_codes(signature) == {0: {"x": 0}, 1: {"y": 0}}


def test_random_words_get_unique_valid_identifiers():
    rng = np.random.default_rng(0)
    parts = ["a", "A", "_", "+", "é", "开", "1", "code0", "_input0_code0", "_input0_code1", "input1", "x", "b" * 31]
    for _ in range(300):
        texts = ["".join(rng.choice(parts, rng.integers(4))) for _ in range(33)]
        categories = tuple(tuple(dict.fromkeys(texts[start : start + 10])) for start in (3, 13, 23))
        signature = Signature(input_type="uint8", input_shape=(3,), features=tuple(texts[:3]), categories=categories)
        identifiers = [constant.identifier for constant in make_category_constants(signature)]
        assert len(set(identifiers)) == sum(map(len, categories))
        assert all(re.fullmatch("[A-Z0-9]+(_[A-Z0-9]+)+", identifier) for identifier in identifiers)


def test_memory_exports_give_label_of_match_and_none_otherwise(tmp_path):
    program = replace_signature(host.train(PATTERNS, model="hopfield").program, pattern_labels=WORDS)
    body = f"""
        const net_input_t cue[] = {{{", ".join(map(str, PATTERNS[11]))}}};
        net_output_t output;
        if (net_predict(cue, &output) != HEBBIT_OK) return 1;
        if (net_label(-1) != NET_NO_LABEL || net_label(NET_PATTERNS) != NET_NO_LABEL) return 2;
        printf("%s", net_label(output.match[0]));
        for (int32_t i = 0; i < NET_PATTERNS; i++) printf("|%s", net_label(i));
    """
    assert run_c(program, body, tmp_path).split("|") == [WORDS[11], *WORDS]
    cue = PATTERNS[11].tolist()
    expression = f"[list(net.predict({cue})), net.get_label(net.match[0]), net.get_label(-1), net.LABELS]"
    assert evaluate_in_micropython(program, expression, tmp_path) == [cue, WORDS[11], None, list(WORDS)]
    assert "get_label" in [getattr(node, "name", "") for node in ast.parse(emit_stub(program)).body]
