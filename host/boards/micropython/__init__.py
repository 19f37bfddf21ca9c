"""Boards that run MicroPython, which the host controls through the raw REPL."""
