"""Recognizes what a serial log holds besides plain rows: `name:value` lines, status lines and boot output."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from hebbit.host.data.text.numbers import is_number
from hebbit.host.data.text.sample_lines import parse_named_cells, parse_sample
from hebbit.host.data.text.strings import format_list
from hebbit.trainer.core.errors import InputError

_NAMED_CELL = re.compile(r"""[^\W\d][\d)'" ]*+[:=]""")
_BARE_NUMBER = re.compile(r"""(?:^|[,;\t|])[\s"]*+[-+]?[\d.]++[\s"]*+(?:[,;\t|]|$)""")
_TOKEN = re.compile(r"\d+(?::\d+)+|[^\s,;|:=]+")  # a time of day is one token
_BOOT_OUTPUT = re.compile(r"\w:0x[0-9a-f]|[\x01-\x08\x0e-\x1f\ufffd\u2e2e]")  # register dumps, or a wrong baud rate


def is_boot_output(row: Sequence[str]) -> bool:
    return any(map(_BOOT_OUTPUT.search, row))


def is_status_line(row: Sequence[str]) -> bool:
    """Return whether `row`, which does not have its table's shape, is a message and not a malformed sample."""
    cells = [cell for cell in row if cell.strip()]
    tokens = _TOKEN.findall(" ".join(cells))
    number_count = sum(map(is_number, tokens))
    starts_with_number = is_number(cells[0])
    return is_boot_output(cells) or not (starts_with_number or (number_count > 1 and 2 * number_count >= len(tokens)))


def find_cell_names(source: str, head: Sequence[str]) -> tuple[str, ...]:
    """Return the names in the `name:value` lines of `head`, or () if most of its samples are not of that form."""
    candidates = [line for line in head if (":" in line or "=" in line) and _NAMED_CELL.search(line)]
    named = {line: tuple(cells) for line in candidates if (cells := parse_named_cells(line))}
    if not named:
        return ()
    counts = Counter(named[line] for line in candidates if line in named)
    names = max(counts, key=lambda layout: (counts[layout], len(layout)))
    others = [line for line in head if line not in named]
    if counts[names] <= sum(bool(_BARE_NUMBER.search(line) or parse_sample(line.strip(), 0)) for line in others):
        return ()
    for other, count in counts.items():
        if set(other).isdisjoint(names) and count > max(1, counts[names] // 2):
            raise InputError(
                f"{source} has {names[0]!r} and {other[0]!r} on separate lines: print each sample's values on one line"
            )
    return names


def split_named_rows(source: str, lines: Iterable[str], names: Sequence[str]) -> Iterator[list[str]]:
    """Yield each line's values in the order of `names`. A line with none of them is a row of one cell.

    Raises InputError for a line that has a sample's first names but cannot be parsed, unless it is unterminated.
    """
    for number, line in enumerate(lines, 1):
        cells = parse_named_cells(line)
        if not cells and line.endswith(("\n", "\r")) and _has_names(line, names[:2]) and not is_boot_output([line]):
            raise InputError(
                f"{source}, row {number} is {line.strip()[:60]!r}: expected only `name:value` cells for "
                f"{format_list(names)}. Correct it or remove the row"
            )
        if cells.keys().isdisjoint(names):
            yield [line.strip()]
            continue
        row = [cells.pop(name, "") for name in names]
        # An unknown name makes a complete row too long. In an incomplete row it is the rest of a truncated name.
        yield [*row, *cells.values()] if all(row) else row


def _has_names(line: str, names: Sequence[str]) -> bool:
    return all(re.search(rf"(?<!\w){re.escape(name)}\s*[:=]", line) for name in names)
