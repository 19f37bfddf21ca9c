"""Reads the lines of a text file, a gzip file or a pipe, within size limits."""

import gzip
import io
import re
import sys
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import TextIO

from hebbit.trainer.core.errors import InputError

MAX_LINE_LENGTH = 2**20
STANDARD_INPUT = Path("-")
_BLOCK_LENGTH = 2**16
_GZIP_MAGIC = b"\x1f"  # the first byte only, since a pipe may not have delivered the second
# The Arduino Serial Monitor writes `09:13:59.950 -> `, and PlatformIO's `09:13:59.950 > `.
_TIME_PREFIX = re.compile(r"\d\d:\d\d:\d\d[.:]\d{3} -?> ?")


class LineReader:
    """Reads lines with their terminators, without a serial monitor's time prefix. Supports lookahead."""

    def __init__(self, path: Path, file: TextIO, max_length: int) -> None:
        self._path, self._file, self._max_length = path, file, max_length
        self.is_unterminated = False  # the text read so far does not end with a line terminator
        self._length = 0
        self._pending: deque[str] = deque()

    def __iter__(self) -> Iterator[str]:
        while self._pending or self._read_block():
            yield self._pending.popleft()

    def is_at_end(self) -> bool:
        return not (self._pending or self._read_block())

    def peek_lines(self, count: int) -> list[str]:
        """Return up to `count` lines without consuming them."""
        while len(self._pending) < count and self._read_block():
            pass
        return list(islice(self._pending, count))

    def skip_lines(self, count: int) -> None:
        """Consume `count` lines that `peek_lines` has returned."""
        self._pending = deque(islice(self._pending, count, None))

    def _read_block(self) -> bool:
        text = self._file.read(_BLOCK_LENGTH)
        if not text:
            return False
        text += self._file.readline(MAX_LINE_LENGTH)
        self._length += len(text)
        _check_size(self._path, self._length, self._max_length)
        if "\0" in text:
            raise UnicodeError
        lines = io.StringIO(text, newline="").readlines()
        if max(map(len, lines)) >= MAX_LINE_LENGTH:
            raise InputError(f"{self._path} has a line longer than the limit of {MAX_LINE_LENGTH:,} characters")
        if ">" in text:
            lines = [line[match.end() :] if (match := _TIME_PREFIX.match(line)) else line for line in lines]
        self._pending += lines
        self.is_unterminated = not text.endswith(("\n", "\r"))
        return True


@contextmanager
def open_lines(path: Path, max_bytes: int) -> Iterator[LineReader]:
    """Open `path`, or standard input for `-`. `max_bytes` applies after decompression. Raises InputError.

    A byte that is not UTF-8 becomes a surrogate, since boot noise has such bytes. A UnicodeError in the caller's block,
    as from encoding a cell that has one, is reported as the file's.
    """
    with ExitStack() as stack:
        is_standard_input = path == STANDARD_INPUT
        if not is_standard_input:
            _check_size(path, path.stat().st_size, max_bytes)
        raw = stack.enter_context(
            open(sys.stdin.fileno() if is_standard_input else path, "rb", closefd=not is_standard_input)
        )
        stream = stack.enter_context(gzip.GzipFile(fileobj=raw)) if raw.peek().startswith(_GZIP_MAGIC) else raw
        text = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape", newline="")
        try:
            yield LineReader(path, stack.enter_context(text), max_bytes)
        except UnicodeError:
            raise InputError(
                f'{path} is not UTF-8 text, or holds NUL bytes: save it as "CSV UTF-8", .xlsx, .npy or .npz'
            ) from None
        except (gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise InputError(f"{path} is a truncated or corrupt gzip file ({error}): copy it again") from None


def _check_size(path: Path, size: int, max_size: int) -> None:
    if size > max_size:
        raise InputError(f"{path} holds more text than the limit of {max_size >> 30} GiB: use a sample of its rows")
