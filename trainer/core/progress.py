"""The callback through which training reports its progress."""

from collections.abc import Callable

Progress = Callable[[int, int], None]  # called with the work completed and the total work

PROGRESS_TICKS = 1000


def slice_progress(progress: Progress, start: float, end: float) -> Progress:
    """Return a callback that reports its work as the part of `progress` between the fractions `start` and `end`."""
    return lambda done, total: progress(round(PROGRESS_TICKS * (start + (end - start) * done / total)), PROGRESS_TICKS)
