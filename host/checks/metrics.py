"""Per-class precision, recall and F1, with balanced and baseline accuracy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hebbit.trainer.core.serialization import Array

LOW_RECALL = 0.5  # below this, most samples of a class are missed


class ClassMetrics(NamedTuple):
    """Metrics of one class. A ratio whose denominator is 0 is 0, as in scikit-learn."""

    label: str
    support: int
    predicted_count: int
    correct_count: int
    is_in_model: bool

    @property
    def precision(self) -> float:
        return self.correct_count / max(self.predicted_count, 1)

    @property
    def recall(self) -> float:
        return self.correct_count / max(self.support, 1)

    @property
    def f1(self) -> float:
        return 2 * self.correct_count / max(self.support + self.predicted_count, 1)

    @property
    def has_low_recall(self) -> bool:
        return self.support > 0 and self.recall < LOW_RECALL

    def format_ratios(self) -> tuple[str, ...]:
        """Return precision, recall and F1 as percentages, with "-" where the denominator is 0."""
        ratios = (self.precision, self.recall, self.f1)
        denominators = (self.predicted_count, self.support, self.support + self.predicted_count)
        return tuple(f"{ratio:.1%}" if count else "-" for ratio, count in zip(ratios, denominators, strict=True))

    def format_misses(self) -> str:
        """Return how many samples were missed, or "" if none were."""
        if self.correct_count == self.support:
            return ""
        suffix = "" if self.is_in_model else " (not in training)"
        return f"{self.support - self.correct_count:,} of {self.support:,}{suffix}"


@dataclass(frozen=True)
class ClassificationMetrics:
    """`per_class` has the model's labels in order, then the labels that only the data has."""

    per_class: dict[str, ClassMetrics]

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that occur in the data."""
        return float(np.mean([row.recall for row in self.per_class.values() if row.support]))

    @property
    def majority_class(self) -> ClassMetrics:
        return max(self.per_class.values(), key=lambda row: row.support)

    @property
    def baseline_accuracy(self) -> float:
        """The accuracy of always predicting the data's most frequent label."""
        return self.majority_class.support / sum(row.support for row in self.per_class.values())

    def sort_by_recall(self) -> list[ClassMetrics]:
        """Return the classes by increasing recall, with those absent from the data last."""
        return sorted(self.per_class.values(), key=lambda row: (not row.support, row.recall))

    def as_dict(self) -> dict[str, Any]:
        return {
            "balanced_accuracy": self.balanced_accuracy,
            "baseline_accuracy": self.baseline_accuracy,
            "per_class": {
                label: {"precision": row.precision, "recall": row.recall, "f1": row.f1, "support": row.support}
                for label, row in self.per_class.items()
            },
        }


def compute_classification_metrics(
    labels: Sequence[object], expected: Array, predicted: Array, unseen_labels: Sequence[str] = ()
) -> ClassificationMetrics:
    """Compare `predicted` with `expected`, both of shape (sample_count,) and holding indices into `labels`.

    A prediction outside `labels`, such as unknown, is a miss and belongs to no class. A negative `expected` is a label
    that the model lacks, and `unseen_labels` names each such sample in order.
    """
    is_unseen = expected < 0
    is_valid = (predicted >= 0) & (predicted < len(labels))
    class_indices = (expected[~is_unseen], predicted[is_valid], predicted[is_valid & (predicted == expected)])
    counts = np.array([np.bincount(indices, minlength=len(labels)) for indices in class_indices]).T.tolist()
    rows = [
        ClassMetrics(str(label), support, predicted_count, correct_count, is_in_model=True)
        for label, (support, predicted_count, correct_count) in zip(labels, counts, strict=True)
    ]
    names, supports = np.unique(np.array(unseen_labels[: int(is_unseen.sum())]), return_counts=True)
    rows += [
        ClassMetrics(str(name), int(support), 0, 0, is_in_model=False)
        for name, support in zip(names, supports, strict=True)
    ]
    return ClassificationMetrics({row.label: row for row in rows})
