"""The duty-cycled loop outside the bare RP2040: in MicroPython, and from the C export on the host."""

import json
import subprocess
from pathlib import Path

import pytest

from hebbit import firmware
from hebbit.host.build.compiler import HOST_COMPILER_FLAGS, compile_c
from support.emulators.desktop_micropython import run_micropython
from support.examples import export_example, get_example

MICROPYTHON = Path(firmware.__file__).parent / "micropython"
# With a period of 10: how long each tick works, when it must begin, and the overruns by then.
WORK = [0, 3, 10, 13, 0, 35, 0, 0]
TICKS = [[0, 0], [10, 0], [20, 0], [30, 0], [43, 1], [50, 1], [85, 4], [90, 4]]


def test_micropython_loop_with_wraparound_and_early_wake_does_not_drift():
    script = f"""
from time import ticks_add
from hebbit_loop import Loop
time = 0
def sleep(length):
    global time
    time += min(length, 4)
loop, ticks = Loop(10, lambda: ticks_add(0, time - 25), sleep), []
for work in {WORK}:
    loop.wait()
    ticks.append([time, loop.overruns])
    time += work
print(ticks)
"""
    assert json.loads(run_micropython(script, MICROPYTHON)) == TICKS


def test_micropython_step_acts_on_predictions_and_counts_failures():
    script = """
from hebbit_loop import Loop
class Model:
    predict = {"a": 0, "waiting": None, "b": "label"}.get
loop = Loop(1)
for sample in "a", None, "waiting", "b":
    loop.step(Model, lambda: sample, print)
print(loop.failures)
"""
    assert run_micropython(script, MICROPYTHON).split() == ["0", "label", "1"]


@pytest.mark.parametrize("period", [0, -1, 2.5, 2**70])
def test_micropython_loop_rejects_invalid_period(period):
    script = f"from hebbit_loop import Loop\ntry: Loop({period})\nexcept ValueError as error: print(error)"
    assert "integer from 1" in run_micropython(script, MICROPYTHON)


def test_exported_c_loop_has_same_schedule(tmp_path):
    export_example(get_example("threshold")[0], tmp_path, "c", "net")
    (tmp_path / "app.c").write_text(f"""
#include <stdio.h>
#include "hebbit_loop.h"
#include "net.h"
static uint32_t elapsed, work[] = {{{str(WORK)[1:-1]}}}, tick;
static uint32_t now(void) {{ return elapsed - 25; }}
static void sleep_briefly(uint32_t length) {{ elapsed += length < 4 ? length : 4; }}
static hebbit_loop loop = HEBBIT_LOOP(10, now, sleep_briefly);
static bool sense(net_input_t *input) {{ return input != NULL; }}
static void act(const net_output_t *output)
{{
    (void)output;
    printf("[%u, %u]\\n", (unsigned)elapsed, (unsigned)loop.overruns);
    elapsed += work[tick];
}}
int main(void)
{{
    net_state_t state;
    net_init(&state);
    for (; tick < {len(WORK)}; tick++)
        HEBBIT_LOOP_STEP(net, NET, &loop, &state, sense, act);
    return !hebbit_label_is("ab", "ab") || hebbit_label_is("ab", "a") || hebbit_label_is("a", "ab");
}}
""")
    flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    program = compile_c(sorted(tmp_path.glob("*.c")), tmp_path / "app", HOST_COMPILER_FLAGS, flags=flags)
    lines = subprocess.run([program], capture_output=True, check=True, timeout=10).stdout.splitlines()
    assert list(map(json.loads, lines)) == TICKS
