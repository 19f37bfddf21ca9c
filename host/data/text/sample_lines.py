"""Parses the lines that firmware prints into samples. Ambiguous lines are counted and skipped."""

import re
import zlib
from collections.abc import Callable, Iterator
from math import isfinite
from typing import NamedTuple

from hebbit.host.data.text.strings import normalize_name

MAX_LINE_BYTES = 65_536
_NUMBER_PATTERN = r"(?<![\w.])(?:[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?|True|False)(?![\w.]|['\"]?\s*+[:=])"
_NUMBER = re.compile(f"({_NUMBER_PATTERN})", re.A)
_GAP = re.compile(r"""[\s,;|()\[\]{}]*+(?:['"]?([^\W\d][\w. ()/%°-]{0,60}+)['"]?\s*+[:=]\s*+[(\[]?\s*+)?""")
# In a saved log, a named value may also be words, such as a label or `nan`.
_WORD = r"""[^\s\d,;|:=()\[\]{}'".+-][^\s,;|:=()\[\]{}]*+(?!\s*+[:=])"""
_EMPTY_VALUE = re.compile(r"(?<=[:=]) *+-?(?=[,;]|$)")
_NUMBER_OR_WORDS = re.compile(rf"({_NUMBER_PATTERN}|(?<=[:=]) *+{_WORD}(?: {_WORD})*+)")
_TRAILING_WORDS = re.compile(rf"(?<=[,;\t]) *+(?={_WORD}(?: {_WORD})*+$)")
_TIMESTAMPED = re.compile(r"((\d+) (.*)) \*([0-9a-f]+)")
_BOOLEANS = {"True": "1", "False": "0"}
_REBOOT_LINE_COUNT = 2  # this many consecutive skipped lines may be boot output, so the layout must be confirmed again
_STRAY_LINE_COUNT = 20  # this many consecutive lines of one layout are not boot output


class Sample(NamedTuple):
    values: tuple[str, ...]  # as printed, so that nothing is rounded
    layout: tuple[str, ...]  # the text between the values
    names: tuple[str, ...]  # empty unless every value has a unique name
    time: float  # seconds, from an arbitrary origin
    has_checksum: bool = False


def parse_sample(line: str, time: float) -> Sample | None:
    """Parse a line such as `1,2`, `1 2`, `(1, 2)` or `x:1 y:2`. Return None for any other line."""
    tokens = _NUMBER.split(line)
    values = tuple(_BOOLEANS.get(value, value) for value in tokens[1::2])
    if not (names := _parse_names(tokens[::2])) or not all(isfinite(float(value)) for value in values):
        return None
    is_named = len(set(map(normalize_name, names)) - {"", "label"}) == len(names)
    return Sample(values, tuple("".join(gap.split()) for gap in tokens[::2]), names if is_named else (), time)


def parse_named_cells(line: str) -> dict[str, str]:
    """Parse a line such as `x:1 y:2`, `x=1,door=open` or `x:1,y:2,idle`, whose last cell is named `label`.

    Return the values by name, or {} unless every value has a unique name and one is a number.
    """
    tokens = _NUMBER_OR_WORDS.split(_TRAILING_WORDS.sub("label:", _EMPTY_VALUE.sub("nan", line.strip())))
    names, values = _parse_names(tokens[::2]), [value.strip() for value in tokens[1::2]]
    is_named = names and len(set(names) - {""}) == len(names) and any(map(_NUMBER.fullmatch, values))
    return dict(zip(names, values, strict=True)) if is_named else {}


def _parse_names(gaps: list[str]) -> tuple[str, ...]:
    """Return the name, possibly empty, before each value. Return () if the `gaps` around them hold other text."""
    matches = [match for gap in gaps if (match := _GAP.fullmatch(gap))]
    if len(matches) < len(gaps) or matches[-1][1]:
        return ()
    return tuple((match[1] or "").strip() for match in matches[:-1])


def parse_timestamped_sample(line: str, _: float) -> Sample | None:
    """Parse a line from Hebbit's sampler: the board's time in microseconds, the values, and a CRC-32 of both."""
    match = _TIMESTAMPED.fullmatch(line)
    if not match or zlib.crc32(match[1].encode()) != int(match[4], 16):
        return None
    sample = parse_sample(match[3], int(match[2]) / 1e6)
    return sample and sample._replace(has_checksum=True)


class SampleLineFilter:
    """Infers the sample layout from a run of consecutive similar lines, then accepts only lines of that layout."""

    def __init__(self, parse: Callable[[str, float], Sample | None], width: int | None, *, mid_line: bool) -> None:
        """`width` is the number of values per sample, if known. With `mid_line`, the first line may be partial."""
        self.width = width
        self.skipped = 0
        self.last_line = ""
        self._parse = parse
        self._layout: tuple[str, ...] | None = None
        self._run: list[Sample] = []  # consecutive lines of one layout, not yet accepted
        self._miss_count = 0
        self._partial_line = b""
        self._is_partial = mid_line

    @property
    def stray(self) -> Sample | None:
        """The latest line of a long run that does not match the expected layout, or None."""
        return self._run[-1] if len(self._run) >= _STRAY_LINE_COUNT else None

    def feed(self, data: bytes, time: float) -> Iterator[Sample]:
        """Yield the samples that the chunk `data`, received at `time` seconds, completes."""
        *lines, rest = (self._partial_line + data).replace(b"\r", b"\n").split(b"\n")
        self._partial_line = rest[-MAX_LINE_BYTES:]
        for line in lines:
            is_complete, self._is_partial = not self._is_partial and len(line) < MAX_LINE_BYTES, False
            if text := line.decode(errors="replace").strip():
                self.last_line = text
                yield from self._filter_sample(self._parse(text, time) if is_complete else None)

    def discard_partial_line(self) -> None:
        """Count an unterminated last line as skipped, at the end of the input."""
        self.skipped += bool(self._partial_line.strip())

    def _filter_sample(self, sample: Sample | None) -> list[Sample]:
        if sample and sample.layout == self._layout and self._miss_count < _REBOOT_LINE_COUNT:
            self._run, self._miss_count = [], 0
            return [sample]
        self.skipped += 1
        self._miss_count += 1
        if not sample or (self._run and self._run[-1].layout != sample.layout):
            self._run = []
        if not sample:
            return []
        self._run.append(sample)
        count = len(sample.values)
        min_run_length = 1 if sample.has_checksum else 3 if count > 1 else 6  # one number may be a countdown
        is_expected = self._layout in (None, sample.layout) and self.width in (None, count)
        if not is_expected or len(self._run) < min_run_length:
            return []
        samples, self._run, self._miss_count = self._run, [], 0
        self._layout, self.width = sample.layout, count
        self.skipped -= len(samples)
        return samples
