"""Intervals, and t-tests on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from humor_core.evaluation.result import LEVEL

POWER = 0.8
"""A difference counts as detectable if a test would find it in this share of studies."""


@dataclass(frozen=True)
class Estimate:
    """A mean with its 95% interval, and the two-sided p-value against a true mean of 0."""

    mean: float
    low: float = -np.inf
    high: float = np.inf
    p: float = 1.0
    standard_error: float | None = None
    freedom: float = 1.0

    def interval(self, least: float, most: float) -> tuple[float, float] | None:
        """The interval, cut to the values that are possible. None if the data sets no limit."""
        return (max(self.low, least), min(self.high, most)) if np.isfinite(self.low) else None


class Variance(NamedTuple):
    value: float
    freedom: float
    """Its degrees of freedom."""

    def plus(self, other: "Variance") -> "Variance":
        """The sum of two independent variances, with Satterthwaite's degrees of freedom."""
        if other.value < 1e-20:
            return self
        total = self.value + other.value
        return Variance(total, total**2 / (self.value**2 / self.freedom + other.value**2 / other.freedom))


@dataclass(frozen=True)
class Evidence:
    """One metric of one system. The same position means the same rows for every system, so differences are paired."""

    runs: np.ndarray
    """Under cross-validation (seeds, folds). On a test split (seeds, 1). NaN where the metric is undefined."""
    resamples: np.ndarray
    """On each bootstrap resample of the test groups, the mean over seeds."""
    groups: int
    bounded: bool
    """Whether the metric is a share or a correlation."""
    untrained: np.ndarray | float = 0.0
    """The part of `resamples` that comes from systems that learn nothing, and so pay nothing for folds."""

    def __sub__(self, other: "Evidence") -> "Evidence":
        resamples, untrained = self.resamples - other.resamples, self.untrained - other.untrained
        return Evidence(self.runs - other.runs, resamples, self.groups, self.bounded, untrained)

    @property
    def defined_runs(self) -> np.ndarray:
        return self.runs[np.isfinite(self.runs)]

    def estimate(self) -> Estimate | None:
        """The mean with its interval, which is endless on too little data. None if the metric is never defined."""
        if not len(runs := self.defined_runs):
            return None
        mean = float(runs.mean())
        if (variance := self._variance()) is None:
            return Estimate(mean)
        critical = float(stdtrit(variance.freedom, 1 - LEVEL / 2))
        # Groups that all agree have no variance, yet others may differ in a share as large as Clopper and Pearson's.
        unseen = 1 - (LEVEL / 2) ** (1 / self.groups) if self.bounded else 0.0
        reach = max(critical * variance.value**0.5, unseen, 1e-12)
        p = float(2 * stdtr(variance.freedom, -abs(mean) * critical / reach))
        return Estimate(mean, mean - reach, mean + reach, p, reach / critical, variance.freedom)

    def _variance(self) -> Variance | None:
        defined = np.isfinite(self.resamples)
        if self.groups < 2 or defined.sum() <= len(defined) / 2:
            return None
        scale = self.groups / (self.groups - 1)
        of_groups = float(self.resamples[defined].var(ddof=1)) * scale
        if self.runs.shape[1] > 1 and (trained := (self.resamples - self.untrained)[defined]).any():
            return self._variance_under_folds(of_groups, float(trained.var(ddof=1)) * scale)
        by_seed = [folds[np.isfinite(folds)].mean() for folds in self.runs if np.isfinite(folds).any()]
        of_seeds = float(np.var(by_seed, ddof=1)) / len(by_seed) if len(by_seed) > 1 else 0.0
        return Variance(of_groups, self.groups - 1).plus(Variance(of_seeds, len(by_seed) - 1))

    def _variance_under_folds(self, of_groups: float, of_trained: float) -> Variance | None:
        """Nadeau and Bengio's corrected variance, from the test groups as far as they explain it.

        Training sets overlap, so to the usual 1/k they add test size over training size. Taken from the k folds alone,
        that variance would have k - 1 degrees of freedom, and little power. The groups give it far more exactly, and
        the folds add only what they vary beyond that, as they do when a training fails.
        """
        if len(runs := self.defined_runs) < 2:
            return None
        folds = self.runs.shape[1]
        overlap = 1 / (folds - 1)
        explained = of_groups + folds * overlap * min(of_groups, of_trained)
        beyond = max(0.0, float(runs.var(ddof=1)) - folds * of_groups) * (1 / len(runs) + overlap)
        return Variance(explained, max(self.groups - folds, 1)).plus(Variance(beyond, len(runs) - 1))


def detectable(standard_error: float, freedom: float, tests: int) -> float:
    """The true difference that a t-test would find with `POWER`, if it is one of so many tests."""
    return standard_error * float(stdtrit(freedom, 1 - LEVEL / tests / 2) + stdtrit(freedom, POWER))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjusted p-values, with which the chance of any false finding stays at the level."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1).tolist()
