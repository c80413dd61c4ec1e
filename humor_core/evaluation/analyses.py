"""What an experiment shows beyond its table: which inputs matter, what more data adds, and how scores behave."""

from dataclasses import dataclass
from typing import NamedTuple


class Importance(NamedTuple):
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
    """With its mean weight in those runs in which it was among the strongest."""

    system: str
    target: str
    of_class: str
    unit: str
    term: str
    weight: float
    runs: int
    planned_runs: int


class LearningPoint(NamedTuple):
    curve: str
    system: str
    training_rows: float


@dataclass
class Ranking:
    """How a system's decision values order the test rows of a 0/1 target. The curves are thinned, and not the areas."""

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
    """For each tenth of the probability that has examples: its mean, and the share of them that are 1."""

    system: str
    target: str
    probabilities: list[float]
    shares: list[float]
    examples: list[int]

    @property
    def error(self) -> float:
        """The expected calibration error: the mean gap between the two, over examples."""
        bins = zip(self.probabilities, self.shares, self.examples, strict=True)
        return sum(abs(said - found) * size for said, found, size in bins) / sum(self.examples)


@dataclass
class Analyses:
    """Of systems that have finished all their runs, on the test rows of the experiment's own dataset."""

    importances: list[Importance]
    terms: list[StrongTerm]
    learning: list[LearningPoint]
    rankings: list[Ranking]
    calibrations: list[Calibration]
