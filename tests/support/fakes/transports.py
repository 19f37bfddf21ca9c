"""Fakes around the server: a minimal probe model, and scripted or fault-injecting transports."""

import struct
from collections import deque

import numpy as np

from hebbit.host.boards.emulator import Pico
from hebbit.host.build.sources import emit_binding
from hebbit.host.build.uf2 import from_uf2
from hebbit.host.protocol.frames import Command, Request

PROBE_HASH = "0123456789abcdef"
ADD, SPIN, READ = range(3)
CYCLES_PER_SPIN = 30  # three times (LDM of six: 7, SUBS: 1, NOP: 1), then SUBS: 1 and a branch taken: 2

PROBE = {
    "served.c": emit_binding("probe"),
    "probe.h": """
#include "hebbit.h"
#define PROBE_HASH "0123456789abcdef"
#define PROBE_INPUTS 2
typedef uint32_t probe_input_t;
typedef struct { uint32_t total; } probe_output_t, probe_state_t, probe_scratch_t;
void probe_init(probe_state_t *state);
int probe_run(const probe_input_t *, probe_output_t *, probe_state_t *, probe_scratch_t *);
hebbit_view probe_trace(const probe_input_t *, probe_output_t *, probe_state_t *, probe_scratch_t *, unsigned);
""",
    "probe.c": r"""
#include "probe.h"
void probe_init(probe_state_t *state) { state->total = 0; }

int probe_run(const probe_input_t *input, probe_output_t *output, probe_state_t *state, probe_scratch_t *scratch)
{
    uint32_t value = input[1];
    (void)scratch;
    if (input[0] == 0)
        state->total += value;
#ifdef __thumb__
    if (input[0] == 1)
        __asm__ volatile(".syntax unified\n push {r0-r7}\n mov r1, %0\n mov r0, sp\n"
                         "1: .rept 3\n ldm r0!, {r2-r7}\n subs r0, #24\n nop\n .endr\n subs r1, #1\n bne 1b\n"
                         "pop {r0-r7}" : : "l"(value) : "cc", "memory");
    if (input[0] == 2)
        state->total = *(volatile uint32_t *)value;
#endif
    output->total = state->total;
    return HEBBIT_OK;
}

hebbit_view probe_trace(const probe_input_t *input, probe_output_t *output, probe_state_t *state,
                        probe_scratch_t *scratch, unsigned result)
{
    static const hebbit_sparse_bits second_and_last[] = {2, 1 * HEBBIT_BIT_STRIDE, 4 * HEBBIT_BIT_STRIDE};
    hebbit_view view = {second_and_last, 0, HEBBIT_BIT};
    probe_run(input, output, state, scratch);
    view.size = result == 0 ? 5 : 0;
    return view;
}
""",
}


def make_probe_request(action, value, command=Command.RUN, argument=0):
    """Return a request to the probe model: ADD `value` to its total, SPIN `value` times, or READ an address."""
    return Request(command, struct.pack("<II", action, value), argument)


def read_cycles_and_total(payload):
    return struct.unpack("<II", payload)


class FaultInjectingTransport:
    """Drops, doubles or flips a byte in a fraction of the lines, in both directions."""

    name = "faulty"

    def __init__(self, transport, fraction, seed=0):
        self.transport, self.fraction, self.rng = transport, fraction, np.random.default_rng(seed)
        self.corrupted_count, self.partial = 0, b""

    def corrupt_lines(self, data):
        lines = [bytearray(line) for line in data.splitlines(keepends=True)]
        for line in lines:
            if self.rng.random() < self.fraction:
                offset, bit = self.rng.integers(len(line)), self.rng.integers(8)
                choices = [b"", line[offset : offset + 1] * 2, bytes([line[offset] ^ 1 << bit])]
                line[offset : offset + 1] = choices[self.rng.integers(3)]
                self.corrupted_count += 1
        return b"".join(lines)

    def write(self, data):
        self.transport.write(self.corrupt_lines(data))

    def read(self):
        lines, newline, self.partial = (self.partial + self.transport.read()).rpartition(b"\n")  # reads may be partial
        return self.corrupt_lines(lines + newline)


class ScriptedTransport:
    """Replies to each write with `respond(data)`."""

    name = "scripted"

    def __init__(self, respond):
        self.respond, self.pending = respond, deque()

    def write(self, data):
        self.pending.append(self.respond(data))

    def read(self):
        return self.pending.popleft() if self.pending else b""


class PicoTransport:
    """The emulated Pico in this process."""

    name = "pico"

    def __init__(self, uf2, line):
        self.pico = Pico(from_uf2(uf2), line)

    def write(self, data):
        self.pico.incoming += data

    def read(self):
        self.pico.run()
        self.pico.sleep()
        data = bytes(self.pico.outgoing)
        self.pico.outgoing.clear()
        return data
