"""Chooses the sample rate of a stream, and brings every recording to it."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hebbit.host.data.dataset import Dataset, LoadOptions
from hebbit.host.data.layouts.resampling import resample_recordings
from hebbit.host.data.layouts.timing import Clock
from hebbit.trainer.core.errors import InputError, format_option
from hebbit.trainer.core.serialization import Array

logger = logging.getLogger(__name__)

CLOCK_TOLERANCE = 0.05  # measured rates within this fraction of each other are one rate
HEADER_TOLERANCE = 0.005
MAX_RATE_RATIO = 100  # a larger one implies a wrong unit of time
_UNITS_PER_SECOND = (1, 1e3, 1e6, 1e9)


def unify_rates(
    dataset: Dataset, starts: Array, names: Sequence[str], rates: Array, clock: Clock | None, options: LoadOptions
) -> tuple[Dataset, Array, float | None]:
    """Return the Dataset at one sample rate, its recordings' `starts`, and that rate in Hz if it is known.

    `rates` has each recording's rate: in Hz, per unit of a `clock` whose unit is unknown, or NaN. The result has the
    model's rate, or else `options.sample_rate`, or else the rate of most of the data.
    """
    model_rate = options.signature.sample_rate if options.signature else None
    stated_rate, lengths = options.sample_rate, np.diff(starts, append=len(dataset.x))
    sample_rate = model_rate or stated_rate
    stated_ratio = model_rate / stated_rate if model_rate and stated_rate else None
    is_known = np.isfinite(rates) & (not clock or not clock.is_counter)
    if not is_known.any():
        ratios = np.full(len(rates), stated_ratio or 1.0)
    else:
        durations = (lengths / rates)[is_known]
        usual_rate = float(np.quantile(rates[is_known], 0.5, weights=durations, method="inverted_cdf"))
        rates = np.where(is_known, rates, usual_rate)
        if clock and clock.unit is None:
            ratios = usual_rate / rates * (stated_ratio or _compare_steps(dataset, clock, 1 / usual_rate, options))
            if dataset.columns and not options.signature:
                dataset = replace(dataset, columns=replace(dataset.columns, time_step=1 / usual_rate))
        elif options.signature and stated_rate and not _is_close(stated_rate, usual_rate):
            raise InputError(
                f"{dataset.source} is sampled at {usual_rate:.5g} Hz, but {format_option('sample_rate')} is "
                f"{stated_rate:g}: leave the option out"
            )
        else:
            sample_rate = sample_rate or float(f"{usual_rate:.6g}")
            ratios = sample_rate / rates
    # Jitter moves each end of a recording by up to half a sample.
    tolerance = CLOCK_TOLERANCE + 1 / lengths if clock else HEADER_TOLERANCE
    ratios = np.where(np.abs(ratios - 1) <= tolerance, 1.0, ratios)
    if len(changed := np.flatnonzero(ratios != 1)):
        _report_resampling(dataset, names[int(changed[0])], ratios[changed], sample_rate)
        dataset, starts = resample_recordings(dataset, starts, ratios)
    return dataset, starts, sample_rate


def _compare_steps(dataset: Dataset, clock: Clock, step: float, options: LoadOptions) -> float:
    """Return the factor that brings data with a `step` in an unknown unit to the model's rate, or raise InputError."""
    if not options.signature:
        return 1.0
    model_rate = options.signature.sample_rate
    if model_rate and any(_is_close(step / scale, 1 / model_rate) for scale in _UNITS_PER_SECOND):
        return 1.0
    if options.columns and options.columns.time_step:
        return step / options.columns.time_step
    if model_rate:
        raise InputError(
            f"{dataset.source}: the model takes {model_rate:g} Hz, but column {clock.name!r} advances by {step:.4g} "
            f"a row, in an unknown unit. Give the data's rate with {format_option('sample_rate')}"
        )
    return 1.0


def _is_close(actual: float, expected: float) -> bool:
    return abs(actual / expected - 1) <= CLOCK_TOLERANCE


def _report_resampling(dataset: Dataset, name: str, ratios: Array, sample_rate: float | None) -> None:
    """Log the `ratios` of the recordings to resample, of which `name` is the first, or raise InputError."""
    if sample_rate:
        problem = f"{name} is sampled at {sample_rate / ratios[0]:.5g} Hz, not {sample_rate:g} Hz"
    else:
        problem = f"{name} is sampled at {1 / ratios[0]:.3g} times the rate of the other recordings"
    if max(ratios.max(), 1 / ratios.min()) > MAX_RATE_RATIO:
        raise InputError(f"{problem}. Rates may differ by a factor of at most {MAX_RATE_RATIO}: check the unit of time")
    if any(dataset.categories) or (dataset.columns and dataset.columns.targets):
        raise InputError(f"{problem}, and categories and targets cannot be resampled: record at one rate")
    logger.warning(f"{problem}: resampling it" + (f" and {len(ratios) - 1:,} more" if len(ratios) > 1 else ""))
