"""Cycles, flash and RAM of Hebbit and its peers. Run `python -m benchmarks --help` from a clone."""

import sys
from pathlib import Path

sys.path.append(
    str(Path(__file__).parents[1] / "tests")
)  # for the synthetic programs and CPU emulators in tests/support
