"""What an experiment's last job stores, so that its findings can be read at once."""

from humor_core.base.records import Record
from humor_core.evaluation.result import Agreement
from humor_core.evaluation.summaries import FeatureSummary

VERSION = 2
"""A stored report of an earlier version is made again, from its predictions, when the lab is upgraded."""
VOID = 0
"""The version that marks a report, with its slices, as made from the wrong rows."""


class Difference(Record):
    """One system's metric less another's. An end of the 95% interval is None where the data sets no limit."""

    mean: float
    low: float | None
    high: float | None
    p: float
    differing_groups: int
    """The test groups on which the two do not score the same."""
    runs: int
    """Those in which the metric is defined for both."""

    def __neg__(self) -> "Difference":
        low, high = (None if end is None else -end for end in (self.high, self.low))
        return self.model_copy(update={"mean": -self.mean, "low": low, "high": high})


class TargetEvidence(Record):
    """One target's main metric, for each system that has finished."""

    metric: str
    groups: int
    means: dict[str, float]
    differences: dict[str, dict[str, Difference]]
    """Each pair of systems is here once."""
    constant: dict[str, str | None] = {}
    """The systems that give all test rows one answer, with that answer. It is None if it differs between runs."""

    def difference(self, system: str, reference: str) -> Difference | None:
        if reverse := self.differences.get(reference, {}).get(system):
            return -reverse
        return self.differences.get(system, {}).get(reference)


class Report(Record):
    """All that was computed from an experiment's predictions once its systems had finished."""

    version: int = VERSION
    intervals: dict[str, dict[int, dict[str, tuple[float, float]]]] = {}
    """By system, the test dataset's id, and metric."""
    without_near_copies: dict[str, dict[int, dict[str, float]]] = {}
    """The means on the test rows that have no near copy in training, keyed as the intervals are."""
    evidence: dict[str, TargetEvidence] = {}
    descriptions: dict[str, str | None] = {}
    features: list[FeatureSummary] = []
    raters: list[Agreement] = []
    notes: list[str] = []
