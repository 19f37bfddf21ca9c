"""Compiling a Program into a UF2 image, a native executable or a MicroPython .mpy file."""
