"""How much of the data a run covered, and whether its score is representative of the full data set."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hebbit.trainer.core.serialization import Array

MIN_SAMPLE_COUNT = 30
SIGNIFICANCE_LEVEL = 0.01  # bounds the probability that shuffled data is taken for sorted data


@dataclass(frozen=True, kw_only=True)
class Coverage:
    """A stream's samples are its windows here. The class counts are None unless the model is a classifier."""

    sample_count: int
    total_sample_count: int
    class_count: int | None
    total_class_count: int | None
    bias: str | None  # why the covered samples are not representative; None if they are

    @property
    def is_complete(self) -> bool:
        return self.sample_count == self.total_sample_count

    def format_counts(self, unit: str) -> str:
        classes = "" if self.class_count is None else f", {self.class_count:,} of {self.total_class_count:,} classes"
        return f"the first {self.sample_count:,} of {self.total_sample_count:,} {unit}s{classes}"

    def as_dict(self) -> dict[str, Any]:
        return {
            "covered_samples": self.sample_count,
            "total_samples": self.total_sample_count,
            "covered_classes": self.class_count,
            "total_classes": self.total_class_count,
        }


def measure_coverage(targets: Array, sample_count: int, *, is_classifier: bool) -> Coverage:
    """Describe a run over the first `sample_count` rows of `targets`, which are class indices for a classifier."""
    class_count = total_class_count = bias = None
    if is_classifier:
        class_count, total_class_count = (len(np.unique(rows[rows >= 0])) for rows in (targets[:sample_count], targets))
    if class_count != total_class_count:
        bias = "the run missed some classes"
    elif sample_count < min(MIN_SAMPLE_COUNT, len(targets)):
        bias = f"the run scored fewer than {MIN_SAMPLE_COUNT} samples"
    elif sample_count < len(targets) and not _is_prefix_representative(targets, sample_count):
        bias = "the first samples are distributed differently from the rest"
    return Coverage(
        sample_count=sample_count,
        total_sample_count=len(targets),
        class_count=class_count,
        total_class_count=total_class_count,
        bias=bias,
    )


def _is_prefix_representative(targets: Array, sample_count: int) -> bool:
    """Run a Kolmogorov-Smirnov test on each column, corrected for a finite population and the number of columns."""
    columns = targets.reshape(len(targets), -1).T
    max_distance = np.sqrt(np.log(2 * len(columns) / SIGNIFICANCE_LEVEL) / 2 * (1 / sample_count - 1 / len(targets)))
    for column in columns:
        values, counts = np.unique(column, return_counts=True)
        prefix_cdf = np.searchsorted(np.sort(column[:sample_count]), values, side="right") / sample_count
        if np.abs(prefix_cdf - counts.cumsum() / len(column)).max() > max_distance:
            return False
    return True
