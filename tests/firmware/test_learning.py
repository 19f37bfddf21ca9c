"""Learning as a user's own C and MicroPython call it, and saves that are interrupted at every byte."""

import re
import subprocess

import numpy as np
import pytest

from hebbit.codegen.emit.c import emit_c
from hebbit.codegen.emit.micropython import emit_portable
from hebbit.codegen.interpreter import ReferenceInterpreter
from hebbit.codegen.probes import generate_test_inputs
from hebbit.host.storage.state_file import read_state, save_state
from hebbit.trainer.core.errors import InputError
from support.emulators.desktop_micropython import run_micropython
from support.learners import make_learning_classifier, make_learning_memory
from support.targets import STRICT_WARNINGS, write_sources
from support.tools import require_executable

MEMORY = make_learning_memory(4, capacity=2).program
A, B = [1, 0, 0, 0], [0, 1, 1, 0]

MEMORY_MAIN = """
#include <assert.h>
#include <stdio.h>
#include <string.h>
#include "model.h"

/* Flash, which is erased before it is written, and whose power fails after `budget` bytes. */
static uint8_t flash[2][MODEL_SLOT_BYTES], copy[sizeof flash];
static int budget = -1, broken;

static int get(void *context, unsigned slot, size_t offset, void *bytes, size_t count)
{
    assert(context == flash && offset + count <= MODEL_SLOT_BYTES);
    memcpy(bytes, flash[slot] + offset, count);
    return broken;
}

static int put(void *context, unsigned slot, size_t offset, const void *bytes, size_t count)
{
    assert(context == flash && offset + count <= MODEL_SLOT_BYTES && count % 4 == 0);
    if (offset == 0 && ERASES) memset(flash[slot], 0xff, MODEL_SLOT_BYTES);
    for (size_t i = 0; i < count; i++) {
        if (budget-- == 0) return 1;
        flash[slot][offset + i] = ((const uint8_t *)bytes)[i];
    }
    return 0;
}

int main(void)
{
    const hebbit_storage storage = {get, put, flash};
    const uint8_t a[] = {1, 0, 0, 0}, b[] = {0, 1, 1, 0}, c[] = {1, 1, 1, 1}, vague[] = {0, 9, 1, 0};
    model_state_t state, saved, found;
    model_output_t output;
    FILE *file = fopen("saved", "wb");

    model_init(&state), model_init(&saved);
    assert(model_forget(a, &state) == HEBBIT_ABSENT && model_store(vague, &state) == HEBBIT_REFUSED);
    for (int step = 0; step < 5; step++) {
        const uint8_t *pattern = step == 0 || step == 2 ? a : b;
        assert((step == 2 || step == 3 ? model_forget : model_store)(pattern, &state) == HEBBIT_OK);
        assert(step != 1 || model_store(c, &state) == HEBBIT_FULL);
        memcpy(copy, flash, sizeof flash);
        uint8_t finished[sizeof flash];
        budget = MODEL_SLOT_BYTES;
        assert(model_save(&state, &storage) == HEBBIT_OK);
        memcpy(finished, flash, sizeof flash);
        for (int cut = 0; cut <= MODEL_SLOT_BYTES; cut++) {
            const int whole = cut == MODEL_SLOT_BYTES;
            memcpy(flash, copy, sizeof flash);
            budget = cut;
            assert(model_save(&state, &storage) == (whole ? HEBBIT_OK : HEBBIT_STORAGE_FAILED));
            model_init(&found);
            const int is_stored = !memcmp(flash, finished, sizeof flash); /* the unwritten bytes may match by chance */
            assert(is_stored || !whole);
            assert(model_restore(&found, &storage) == (is_stored || step ? HEBBIT_OK : HEBBIT_NOTHING_SAVED));
            assert(!memcmp(&found, is_stored ? &state : &saved, sizeof found));
        }
        saved = state;
    }
    assert(model_predict(vague, &output, &found) == HEBBIT_OK && !memcmp(output.state, b, 4));
    assert(hebbit_restore(&storage, "another model's!", &found, sizeof found) == HEBBIT_NOTHING_SAVED);
    budget = -1, broken = 1;
    assert(model_save(&state, &storage) == HEBBIT_STORAGE_FAILED && budget == -1);
    assert(model_restore(&found, &storage) == HEBBIT_STORAGE_FAILED && !memcmp(&found, &state, sizeof found));
    fwrite(flash, sizeof flash, 1, file);
    return fclose(file);
}
"""

TEACHING = """
static const uint8_t x[] = {PATTERN};
static model_state_t state;

static int teach(void)
{
    model_init(&state);
    for (int i = 0; i < 3; i++)
        if (model_teach(x, WANTED, &state) != HEBBIT_OK || model_teach(x, UNKNOWN, &state) != HEBBIT_REFUSED) return 1;
    return 0;
}
"""
HOST_MAIN = """
#include <stdio.h>
int main(void) { return teach() || fwrite(&state, sizeof state, 1, stdout) != 1; }
"""
AVR_MAIN = """
#include <avr/interrupt.h>
#include <avr/sleep.h>
static void say(char letter) { loop_until_bit_is_set(UCSR0A, UDRE0); UDR0 = letter; }
int main(void)
{
    UCSR0B = _BV(TXEN0);
    if (!teach())
        for (const uint8_t *byte = (const uint8_t *)&state; byte != (const uint8_t *)(&state + 1); byte++)
            say('<'), say("0123456789abcdef"[*byte >> 4]), say("0123456789abcdef"[*byte & 15]), say('\\n');
    cli();
    sleep_mode();
}
"""


def run_c(program, main, directory, *flags, compiler="gcc"):
    sources = write_sources(emit_c(program, "model") | {"main.c": main}, directory)
    flags = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all", *STRICT_WARNINGS, *flags)
    subprocess.run([require_executable(compiler), *flags, *sources, "-o", "main"], cwd=directory, check=True)
    environment = {"ASAN_OPTIONS": "detect_leaks=0"}
    return subprocess.run(
        [directory / "main"], cwd=directory, check=True, stdout=subprocess.PIPE, env=environment
    ).stdout


def make_memory_state(*patterns):
    reference = ReferenceInterpreter(MEMORY)
    reference.run(patterns, 1)
    return reference.state


def make_update(program):
    """Return a sample, the label of its lowest-scoring class, and the state after three such updates."""
    x, reference = generate_test_inputs(program, 1), ReferenceInterpreter(program)
    expected = int(program.run(x)["scores"].argmin())
    reference.run(x.repeat(3, axis=0), expected)
    assert reference.state != program.initial_state
    return x[0].tolist(), program.signature.labels[expected], reference.state.tobytes()


def format_teaching_source(pattern, label):
    names = {"PATTERN": str(pattern)[1:-1], "WANTED": repr(label).replace("'", '"')}
    names["UNKNOWN"] = '"ca"' if isinstance(label, str) else "6"
    return '#include "model.h"\n' + re.sub("|".join(names), lambda match: names[match[0]], TEACHING)


@pytest.mark.parametrize(("erases", "compiler"), [(0, "gcc"), (1, "g++")])
def test_c_save_interrupted_at_any_byte_keeps_previous_state(tmp_path, erases, compiler):
    run_c(MEMORY, MEMORY_MAIN, tmp_path, f"-DERASES={erases}", compiler=compiler)
    assert read_state(tmp_path / "saved", MEMORY) == make_memory_state(B)


@pytest.mark.parametrize(("labels", "compiler"), [(("cat", "cats", "c"), "g++"), ((-5, 70000, 2), "gcc")])
def test_c_teach_by_label_matches_reference(tmp_path, labels, compiler):
    program = make_learning_classifier("widrow-hoff", classes=3, labels=labels)
    pattern, label, state = make_update(program)
    assert run_c(program, format_teaching_source(pattern, label) + HOST_MAIN, tmp_path, compiler=compiler) == state


@pytest.mark.parametrize(("rule", "kind"), [("perceptron", "threshold"), ("widrow-hoff", "mlp")])
def test_avr_teach_by_label_matches_reference(tmp_path, rule, kind):
    program = make_learning_classifier(rule, kind=kind)
    pattern, label, state = make_update(program)
    sources = write_sources(
        emit_c(program, "model") | {"main.c": format_teaching_source(pattern, label) + AVR_MAIN}, tmp_path
    )
    flags = ["-mmcu=atmega1284p", "-std=gnu99", "-Os", *STRICT_WARNINGS]
    subprocess.run([require_executable("avr-gcc"), *flags, *sources, "-o", "model.elf"], cwd=tmp_path, check=True)
    simulate = [require_executable("simavr"), "-m", "atmega1284p", "-f", "16000000", "model.elf"]
    said = subprocess.run(simulate, cwd=tmp_path, capture_output=True, text=True, timeout=60, check=True)
    assert bytes.fromhex("".join(re.findall("<(..)", said.stdout + said.stderr))) == state


RAISES = """
import model
def raises(kind, call, *arguments):
    try:
        call(*arguments)
    except kind:
        return True
"""

INTERRUPTED_SAVES = """
class TruncatingFile:
    def __init__(self, path, mode):
        self.file = open(path, mode)
        self.read, self.seek = self.file.read, self.file.seek
    def __enter__(self):
        return self
    def __exit__(self, *_):
        self.file.close()
    def write(self, data):
        global budget
        budget -= len(data)
        return self.file.write(data[: len(data) + min(budget, 0)])

a, b, before, saved = [1, 0, 0, 0], [0, 1, 1, 0], b"", None
assert raises(OSError, model.restore, "saved") and raises(ValueError, model.store, [0, 9, 1, 0])
assert model.forget(a) is False
model.open = TruncatingFile
for change, pattern in ((model.store, a), (model.store, b), (model.forget, a), (model.forget, b), (model.store, b)):
    change(pattern)
    state = model._get_state()
    for cut in range(len(state) + 29):
        with open("saved", "wb") as file:
            file.write(before)
        budget, whole = cut, cut == len(state) + 28
        assert bool(raises(OSError, model.save, "saved")) != whole
        model.reset()
        if whole or saved:
            model.restore("saved")
            assert model._get_state() == (state if whole else saved)
        else:
            assert raises(ValueError, model.restore, "saved")
        model._set_state(state)
    with open("saved", "rb") as file:
        before, saved = file.read(), state
model.restore("from_host")
assert model.self_test() and list(model.predict([0, 9, 1, 0])) == b and list(model.predict([1, 0, 9, 0])) == a
assert raises(OverflowError, model.store, [1, 1, 1, 1]) and model.forget(a) is True
"""


def test_micropython_save_interrupted_at_any_byte_keeps_previous_state(tmp_path):
    (tmp_path / "model.py").write_text(emit_portable(MEMORY), "utf-8")
    save_state(tmp_path / "from_host", MEMORY, make_memory_state(A, B))
    run_micropython(RAISES + INTERRUPTED_SAVES, tmp_path)
    assert read_state(tmp_path / "saved", MEMORY) == make_memory_state(B)


def test_micropython_teach_by_label_matches_reference(tmp_path):
    program = make_learning_classifier("perceptron", classes=3, labels=("cat", "dog", "owl"))
    pattern, label, state = make_update(program)
    (tmp_path / "model.py").write_text(emit_portable(program), "utf-8")
    script = f"""
for _ in range(3):
    model.teach({pattern}, {label!r})
assert raises(ValueError, model.teach, {pattern}, "yak") and raises(ValueError, model.teach, [1], "cat")
model.save("saved")
"""
    run_micropython(RAISES + script, tmp_path)
    assert read_state(tmp_path / "saved", program).tobytes() == state


def test_host_rejects_truncated_corrupt_or_foreign_state(tmp_path):
    path = tmp_path / "saved"
    save_state(path, MEMORY, make_memory_state(A))
    saved_bytes = path.read_bytes()
    with pytest.raises(InputError, match=f"saved by the model '{MEMORY.hash}'"):
        read_state(path, make_learning_memory(4, capacity=3).program)
    flips = np.frombuffer(saved_bytes, np.uint8) ^ np.eye(len(saved_bytes), dtype=np.uint8)
    for corrupt in [saved_bytes[:cut] for cut in range(len(saved_bytes))] + [row.tobytes() for row in flips]:
        path.write_bytes(corrupt)
        with pytest.raises(InputError):
            read_state(path, MEMORY)
