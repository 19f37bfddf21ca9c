"""Emitters: C and MicroPython source from a Program, its kernel calls and its memory plan."""
