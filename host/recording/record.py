"""Records labelled samples from a board, appending each to a CSV file as it arrives."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from math import inf
from pathlib import Path

from hebbit.host.boards.micropython.repl import RemoteError
from hebbit.host.data.text.numbers import is_number
from hebbit.host.data.text.sample_lines import Sample, SampleLineFilter, parse_sample, parse_timestamped_sample
from hebbit.host.data.text.strings import format_list, normalize_name
from hebbit.host.errors import BoardError
from hebbit.host.model import PathLike
from hebbit.host.protocol.transport import POLL_SECONDS, Transport
from hebbit.host.recording.file import SampleFile, validate_text
from hebbit.host.recording.source import generate_sampler_code, open_line_source
from hebbit.host.signals import STOP_SIGNALS, handle_signals
from hebbit.trainer.core.errors import InputError, format_option

logger = logging.getLogger(__name__)

HINT_SECONDS = 4.0  # a warning explains the wait if no sample has arrived by then
BOOT_SECONDS = 10.0  # how much longer than `seconds` the first sample may take


@dataclass
class Recording:
    """Statistics of a recording."""

    samples: int = 0
    skipped: int = 0  # lines that were not samples
    gaps: int = 0  # skipped lines between the first sample and the last
    seconds: float = 0.0  # from the first sample to the last

    @property
    def rate(self) -> float | None:
        """Samples per second, or None before the second sample."""
        return (self.samples - 1) / self.seconds if self.seconds else None


type _Progress = Callable[[Recording], None]


def record(
    path: PathLike,
    label: str,
    *,
    port: str | None = None,
    seconds: float | None = None,
    samples: int | None = None,
    columns: Sequence[str] = (),
    baud: int | None = None,
    read: str | None = None,
    setup: str | None = None,
    rate: float | None = None,
    progress: Callable[[Recording], None] | None = None,
) -> Recording:
    """Append a row with `label` to the CSV file `path` for each line of numbers that the board on `port` prints.

    Recording stops after `seconds` or `samples`, or on Ctrl-C. `columns` names the values. On MicroPython, `read` is an
    expression to evaluate at `rate` Hz instead, after the code in `setup`.

    Raises InputError for an invalid option or file, and BoardError if the board disconnects or prints no sample.
    """
    for option, limit in (("seconds", seconds), ("samples", samples)):
        if limit is not None and not limit > 0:
            raise InputError(f"{format_option(option)} is {limit:g}, which would record nothing: give more than 0")
    code, names = generate_sampler_code(read, setup, rate), _validate_column_names(columns)
    with closing(SampleFile(Path(path), str(label))) as file:
        if names:
            file.set_columns(len(names), names)
        line_filter = SampleLineFilter(
            parse_timestamped_sample if code else parse_sample, len(file.features) or None, mid_line=not code
        )
        # Half a period short, so that jitter does not decide whether the sample at the very end counts.
        recorder = _Recorder(file, line_filter, names, (seconds or inf) - (0.5 / rate if rate else 0), samples or inf)
        with open_line_source(port, baud, code) as transport, _defer_stop_signals() as signal_times:
            try:
                recorder.run(transport, signal_times, progress, has_clock=bool(code))
            except BoardError as error:
                line_filter.discard_partial_line()
                if recorder.result.samples:
                    kept = f"The {recorder.result.samples:,} samples before that are in {path}"
                    raise BoardError(f"{error}\n{kept}. Lines skipped: {line_filter.skipped:,}") from None
                if isinstance(error, RemoteError):
                    raise InputError(f"{error}. Check {format_option('read')} and {format_option('setup')}") from None
                raise
    result = recorder.result
    if not result.samples:
        raise BoardError(f"nothing was recorded: {_describe_missing_samples(line_filter)}")
    if rate and result.rate and result.rate < 0.98 * rate:
        logger.warning(f"the board reached only {result.rate:,.1f} samples per second: lower {format_option('rate')}")
    return result


@dataclass
class _Recorder:
    file: SampleFile
    line_filter: SampleLineFilter
    names: Sequence[str]
    max_seconds: float
    max_samples: float
    result: Recording = field(default_factory=Recording)
    _start: float = 0.0
    _skipped_at_start: int = 0

    def run(self, transport: Transport, signal_times: list[float], progress: _Progress | None, has_clock: bool) -> None:
        """Record until a limit or a signal. With `has_clock`, the host's clock only provides a timeout."""
        start_time = last_sample_time = time.monotonic()
        hint_time = start_time + HINT_SECONDS
        while True:
            data, now = transport.read(), time.monotonic()
            for sample in self.line_filter.feed(data, now):
                last_sample_time = now
                if not self._add_sample(sample):
                    return
            self.result.skipped = self.line_filter.skipped
            if stray := self.line_filter.stray:
                self._reject_stray_line(stray)
            if progress:
                progress(self.result)
            if not self.result.samples and now > hint_time:
                logger.warning(f"still waiting for a sample: {_describe_missing_samples(self.line_filter)}")
                hint_time = inf
            uses_host_clock = self.result.samples and not has_clock
            if now > (self._start if uses_host_clock else last_sample_time + BOOT_SECONDS) + self.max_seconds:
                return
            if signal_times and now > signal_times[0] + POLL_SECONDS:  # data in transit has arrived
                return

    def _add_sample(self, sample: Sample) -> bool:
        """Append `sample` if it is within the time limit. Return whether to continue."""
        result, skipped = self.result, self.line_filter.skipped
        if not result.samples:
            self.file.set_columns(len(sample.values), self.names or sample.names)
            self._start, self._skipped_at_start = sample.time, skipped
        elif sample.time - self._start >= self.max_seconds:
            return False
        self.file.append(sample.values)
        result.samples, result.seconds = result.samples + 1, sample.time - self._start
        result.skipped, result.gaps = skipped, skipped - self._skipped_at_start
        return result.samples < self.max_samples

    def _reject_stray_line(self, stray: Sample) -> None:
        line = self.line_filter.last_line[:60]
        if self.result.samples:
            raise BoardError(f"the board has changed to lines of another kind, such as {line!r}")
        raise InputError(
            f"expected a value for each of {format_list(self.file.features)}, but the board's lines have "
            f"{len(stray.values)}, as in {line!r}. Check {format_option('columns')}, or record into another file"
        )


def _validate_column_names(columns: Sequence[str]) -> list[str]:
    option = format_option("columns")
    names = [validate_text(f"a name in {option}", name) for name in columns]
    if len(set(map(normalize_name, names)) - {"label"}) < len(names) or any(map(is_number, names)):
        raise InputError(f"{option} has {format_list(names)}: give a different word for each value, and not `label`")
    return names


def _describe_missing_samples(line_filter: SampleLineFilter) -> str:
    if not line_filter.last_line:
        return f"the board printed no complete line. Print one line per sample, or use {format_option('read')}"
    expected = f"{line_filter.width} numbers" if line_filter.width and line_filter.width > 1 else "numbers"
    advice = f"Expected several consecutive lines of {expected} in one format"
    if "\ufffd" in line_filter.last_line:
        advice = f"Check {format_option('baud')}"
    return f"of {line_filter.skipped:,} lines skipped, the last was {line_filter.last_line[:60]!r}. {advice}"


@contextmanager
def _defer_stop_signals() -> Iterator[list[float]]:
    """Yield a list that collects the times of stop signals, so that none interrupts between reading and saving."""
    times: list[float] = []
    with handle_signals(STOP_SIGNALS, lambda _: times.append(time.monotonic())):
        yield times
