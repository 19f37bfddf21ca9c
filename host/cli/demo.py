"""`hebbit demo`."""

import sys

from hebbit.host.cli.failures import ExitCode


def run_demo() -> None:
    """Train two models and check them on an emulated Pico."""
    from hebbit.host.demo.tour import run_demo

    if not run_demo():
        sys.exit(ExitCode.MISMATCH)
