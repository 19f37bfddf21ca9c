"""Combinatorial optimization of tours and quadratic costs, on the host or a board."""
