"""What an experiment's last job stores, so that its findings can be read at once."""

import numpy as np

from humor_core.base.records import Record
from humor_core.evaluation.significance import Estimate, Evidence
from humor_core.evaluation.summaries import FeatureSummary


class StoredEvidence(Record):
    runs: list[list[float | None]]
    resamples: list[float | None]

    def load(self) -> Evidence:
        return Evidence(np.array(self.runs, dtype=float), np.array(self.resamples, dtype=float))


class TargetEvidence(Record):
    """One target's main metric, for each system that has finished."""

    metric: str
    systems: dict[str, StoredEvidence]

    def mean(self, system: str) -> float:
        return float(self.systems[system].load().runs.mean())

    def difference(self, system: str, reference: str) -> Estimate | None:
        if system == reference or not {system, reference} <= self.systems.keys():
            return None
        return (self.systems[system].load() - self.systems[reference].load()).estimate()


class Report(Record):
    intervals: dict[str, dict[str, dict[str, tuple[float, float]]]] = {}
    """By system, test dataset and metric."""
    evidence: dict[str, TargetEvidence] = {}
    descriptions: dict[str, str | None] = {}
    features: list[FeatureSummary] = []
    notes: list[str] = []
