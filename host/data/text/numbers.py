"""Parses cells as numbers, with a decimal point or a decimal comma."""

import logging
import re
from collections.abc import Callable, Iterable
from math import isfinite, isnan

import numpy as np

from hebbit.trainer.core.errors import InputError
from hebbit.trainer.core.serialization import Array

logger = logging.getLogger(__name__)

_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,' \xa0\u202f]\d{3})+([.,]\d+)?")
_THOUSANDS_OR_DECIMALS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_SPACED = re.compile(r"[-+]?[1-9]\d{0,2}([' \xa0\u2009\u2019\u202f]\d{3})+([.,]\d+)?")
_GROUPED_BY = {
    ",": re.compile(r"\s*[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?\s*"),
    ".": re.compile(r"\s*[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?\s*"),
}
_FRACTION = re.compile(r"\s*[-+]?\d*[.,]\d*[1-9]\d*\s*|.*\d[eE]-\d+\s*")
_ASCII_SYMBOLS = str.maketrans("\u2212\uff0d\uff0e", "--.")  # a true minus sign, and the full-width minus and point
_BOOLEANS = {"false": "0", "true": "1"}
_GROUPING_ADVICE = "save the numbers without thousands separators"


def is_number(cell: str) -> bool:
    """Return whether `cell` has the form of a number, including one that NumberReader rejects."""
    return parse_number(cell) is not None or bool(_GROUPED.fullmatch(cell.strip()))


def has_fractions(cells: Iterable[str]) -> bool:
    """Return whether any cell is a number with a non-zero fractional part."""
    return any(map(_FRACTION.fullmatch, cells))


def _normalize_number(cell: str) -> str:
    """Rewrite unambiguous notations: Unicode signs, digits grouped by spaces or apostrophes, and booleans."""
    text = cell.strip().translate(_ASCII_SYMBOLS)
    return re.sub(r"[^-\d.,]", "", text) if _SPACED.fullmatch(text) else _BOOLEANS.get(text.lower(), text)


def parse_number(cell: str) -> float | None:
    """Return the value of `cell`, with either decimal mark, or None if it is not a number."""
    try:
        return None if "_" in cell else float(_normalize_number(cell).replace(",", "."))
    except ValueError:
        return None


class NumberReader:
    """Parses the numbers of one file, which must use one decimal mark. An ambiguous 1,234 is an error."""

    def __init__(self, default_mark: str, *, thousands: bool = False) -> None:
        """With `thousands`, accept the other mark as a digit separator once `default_mark` has marked decimals."""
        self._default_mark, self._other_mark = default_mark, ",."[default_mark == ","]
        self._allows_thousands, self._is_default_confirmed, self._has_warned = thousands, False, False
        self._first_uses: dict[str, str] = {}  # the location of each mark's first use
        self._unambiguous_marks = {default_mark}

    @property
    def decimal_mark(self) -> str:
        """The file's decimal mark, or an empty string while it is ambiguous."""
        return "".join(self._first_uses.keys() & self._unambiguous_marks)

    def read(self, cells: list[str], locate_cell: Callable[[int], str]) -> Array:
        """Parse `cells` to float64. `locate_cell` maps a cell's index to its location for messages.

        Raises InputError for a cell that is not a finite number, or if both decimal marks occur.
        """
        text = "\0".join(cells)
        if self._allows_thousands and not self._is_default_confirmed and self._default_mark in text:
            self._is_default_confirmed = any(
                self._default_mark in cell and not _GROUPED_BY[self._default_mark].fullmatch(cell) for cell in cells
            )
        if self._is_default_confirmed and self._other_mark in text:
            cells = self._remove_grouping(cells, locate_cell)
            text = "\0".join(cells)
        if (values := _parse_floats(cells, text)) is None:
            cells = list(map(_normalize_number, cells))
            text = "\0".join(cells)
            if (values := _parse_floats(cells, text)) is None:
                index = next(i for i, cell in enumerate(cells) if describe_invalid_cell(cell))
                advice = _GROUPING_ADVICE if _GROUPED.fullmatch(cells[index]) else "correct it or remove the row"
                raise InputError(f"{locate_cell(index)} {describe_invalid_cell(cells[index])}: {advice}")
        for mark in ".,":
            if mark in text and mark not in self._first_uses:
                index = next(i for i, cell in enumerate(cells) if mark in cell)
                self._first_uses[mark] = f"{locate_cell(index)} is {cells[index].strip()!r}"
            if mark in text and mark not in self._unambiguous_marks:
                marked = (cell.strip() for cell in cells if mark in cell)
                if not all(map(_THOUSANDS_OR_DECIMALS.fullmatch, marked)):
                    self._unambiguous_marks.add(mark)
        if len(self._first_uses) > 1:
            raise InputError(
                f"{self._first_uses[',']}, but {self._first_uses['.']}: use one decimal mark, and {_GROUPING_ADVICE}"
            )
        return values

    def _remove_grouping(self, cells: list[str], locate_cell: Callable[[int], str]) -> list[str]:
        cells = cells.copy()
        for index, cell in enumerate(cells):
            if self._other_mark in cell and _GROUPED_BY[self._other_mark].fullmatch(cell):
                cells[index] = cell.replace(self._other_mark, "")
                if not self._has_warned:
                    reason = f"since {self._default_mark!r} marks decimals"
                    logger.warning(f"{locate_cell(index)}: reading {cell!r} as {cells[index]}, {reason}")
                    self._has_warned = True
        return cells

    def finish(self) -> None:
        """Raise InputError if the decimal mark is still ambiguous at the end of the file."""
        for mark in self._first_uses.keys() - self._unambiguous_marks:
            raise InputError(
                f"{self._first_uses[mark]}, where {mark!r} could mark decimals or thousands: {_GROUPING_ADVICE}, "
                "with commas between cells and decimal points, or semicolons and decimal commas"
            )


def _parse_floats(cells: list[str], joined: str) -> Array | None:
    normalized = joined.replace(",", ".").split("\0") if "," in joined else cells
    try:
        values = np.fromiter(map(float, normalized), np.float64, len(normalized))
    except ValueError:
        return None
    return values if len(values) == len(cells) and "_" not in joined and np.isfinite(values).all() else None


def describe_invalid_cell(cell: str) -> str | None:
    """Return a predicate such as `is empty` for a message, or None if `cell` is a finite number."""
    value, cell = parse_number(cell), cell.strip()
    if value is not None:
        return None if isfinite(value) else f"is {'NaN' if isnan(value) else 'infinite'}"
    if _GROUPED.fullmatch(cell):
        return f"is {cell!r}"
    return f"is {cell[:40]!r}, not a number" if cell else "is empty"
