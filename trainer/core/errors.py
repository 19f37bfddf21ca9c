"""The error for invalid input, and how its message names an option."""

from collections.abc import Callable
from contextvars import ContextVar


class InputError(ValueError):
    """Invalid input. The message names the parameter, its value, the allowed values and the next step."""


def _format_keyword(name: str, value: object) -> str:
    return f"{name}=" if value is None else f"{name}={value!r}"


# The command line sets its own, so that each interface sees options spelled as it takes them.
option_formatter: ContextVar[Callable[[str, object], str]] = ContextVar("option_formatter", default=_format_keyword)


def format_option(name: str, value: object = None) -> str:
    """Return the keyword argument `name`, with any `value`, as the caller's interface spells it."""
    return option_formatter.get()(name, value)
