"""The integer ops. Each file holds the NumPy specifications and the overflow checks of one family."""
