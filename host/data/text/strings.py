"""Text normalization for comparisons, and list formatting for messages."""

import unicodedata
from collections.abc import Sequence


def normalize_text(text: str) -> str:
    """Strip outer whitespace, replace no-break spaces and apply Unicode NFC normalization."""
    return unicodedata.normalize("NFC", text.replace("\xa0", " ").strip())


def normalize_name(name: str) -> str:
    """Normalize and case-fold `name`."""
    return normalize_text(name).casefold()


def format_list(items: Sequence[object], max_items: int = 6) -> str:
    """Join the reprs of the first `max_items` items, followed by a count of the rest."""
    suffix = f" and {len(items) - max_items:,} more" if len(items) > max_items else ""
    return ", ".join(map(repr, items[:max_items])) + suffix
