"""The host's errors and shared message text. Invalid input is `hebbit.trainer.core.errors.InputError`."""

from importlib.util import find_spec

from hebbit.trainer.core.errors import InputError, format_option


class BoardError(Exception):
    """A board or its connection failed, which implies nothing about the model. Commands exit with status 3."""


def require_library(name: str, job: str) -> None:
    """Raise InputError if the optional library `name`, which the operation `job` uses, is not installed."""
    if find_spec(name) is None:
        raise InputError(f"{job} needs a library that is not installed: pip install {name}")


def format_size_advice() -> str:
    """Return the sentence that ends every error about a model that exceeds a board's memory."""
    return f"Train with fewer units ({format_option('hidden')}) or narrower weights ({format_option('weight_bits')})"
