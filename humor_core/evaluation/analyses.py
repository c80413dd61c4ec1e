"""What an experiment shows beyond its table: which inputs matter, what more data adds, and how scores behave."""

from dataclasses import dataclass
from typing import NamedTuple


class Importance(NamedTuple):
    """What a system loses in a metric when one feature is shuffled, with its 95% interval."""

    system: str
    target: str
    feature: str
    metric: str
    importance: float
    low: float | None
    high: float | None
    runs: int
    planned_runs: int


class StrongTerm(NamedTuple):
    """A term with a large weight for a class: its mean weight, over the runs in which it was among the largest."""

    system: str
    target: str
    of_class: str
    unit: str
    term: str
    weight: float
    runs: int
    planned_runs: int


class LearningPoint(NamedTuple):
    """One system of a learning curve, with the number of rows that it was trained on."""

    curve: str
    system: str
    training_rows: float


@dataclass
class RocCurve:
    """A system's ROC and precision-recall curves. The points are thinned, and the areas come from all of them."""

    system: str
    target: str
    roc_auc: float
    average_precision: float
    share_positive: float
    false_positive_rates: list[float]
    recalls: list[float]
    precisions: list[float]


@dataclass
class Calibration:
    """A calibration curve. Each of up to ten bins has its mean probability, its share of positives, and its size."""

    system: str
    target: str
    probabilities: list[float]
    shares: list[float]
    examples: list[int]

    @property
    def error(self) -> float:
        """The expected calibration error: the mean gap between probability and share, over examples."""
        bins = zip(self.probabilities, self.shares, self.examples, strict=True)
        return sum(abs(probability - share) * size for probability, share, size in bins) / sum(self.examples)


@dataclass
class Analyses:
    """The analyses of the systems that have finished, on the test rows of the experiment's main dataset."""

    importances: list[Importance]
    terms: list[StrongTerm]
    learning: list[LearningPoint]
    roc_curves: list[RocCurve]
    calibrations: list[Calibration]
