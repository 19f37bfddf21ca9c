"""Denoises each glyph that is pasted into the serial port. The button stores the most recent one."""

import select
import sys
from time import sleep_ms

import glyphs
from hebbit_loop import Loop
from machine import Pin

SIDE = 8
STATE_PATH = "glyphs.state"

button = Pin(15, Pin.IN, Pin.PULL_UP)
port = select.poll()
port.register(sys.stdin, select.POLLIN)
pending = bytearray()
last_glyph = None


def read_glyph():
    global pending, last_glyph
    while len(pending) < glyphs.INPUTS and port.poll(0):
        character = sys.stdin.buffer.read(1)
        if character in (b"#", b"."):
            pending.append(character == b"#")
        elif character == b"x":
            pending = bytearray()
    if len(pending) < glyphs.INPUTS:
        return None
    last_glyph, pending = pending, bytearray()
    return last_glyph


def print_glyph(pixels):
    for start in range(0, glyphs.INPUTS, SIDE):
        print("".join(".#"[pixel] for pixel in pixels[start : start + SIDE]))
    print("glyph", glyphs.match[0])


def store_glyph():
    global last_glyph
    try:
        glyphs.store(last_glyph)
        glyphs.save(STATE_PATH)
        print("stored")
    except OverflowError:
        print("the memory is full")
    last_glyph = None  # one press stores once, however long it is held


try:
    glyphs.restore(STATE_PATH)
except OSError:
    print("no saved state")

loop = Loop(20, sleep=sleep_ms)  # a computer is attached, so every clock stays on
while True:
    loop.step(glyphs, read_glyph, print_glyph)
    if last_glyph and not button.value():
        store_glyph()
