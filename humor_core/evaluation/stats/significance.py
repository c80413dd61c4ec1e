"""Intervals, and t-tests on them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from humor_core.evaluation.result import LEVEL


@dataclass(frozen=True)
class Estimate:
    """A mean with its 95% interval, and the two-sided p-value against a true mean of 0."""

    mean: float
    low: float = -np.inf
    high: float = np.inf
    p: float = 1.0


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

    def __sub__(self, other: "Evidence") -> "Evidence":
        return Evidence(self.runs - other.runs, self.resamples - other.resamples, self.groups, self.bounded)

    @property
    def defined_runs(self) -> np.ndarray:
        return self.runs[np.isfinite(self.runs)]

    def estimate(self) -> Estimate | None:
        """The mean with its interval, which is endless on too little data. None if the metric is never defined."""
        if not len(self.defined_runs):
            return None
        mean = float(self.defined_runs.mean())
        spread = self._variance_of_folds() if self.runs.shape[1] > 1 else self._variance_of_split()
        if spread is None:
            return Estimate(mean)
        variance, freedom = spread
        critical = float(stdtrit(freedom, 1 - LEVEL / 2))
        # Groups that all agree have no variance, yet others may differ in a share as large as Clopper and Pearson's.
        unseen = 1 - (LEVEL / 2) ** (1 / self.groups) if self.bounded else 0.0
        reach = max(critical * float(np.sqrt(variance)), unseen, 1e-12)
        return Estimate(mean, mean - reach, mean + reach, float(2 * stdtr(freedom, -abs(mean) * critical / reach)))

    def _variance_of_groups(self) -> float | None:
        """The variance that comes from the choice of test groups."""
        resamples = self.resamples[np.isfinite(self.resamples)]
        if self.groups < 2 or len(resamples) <= len(self.resamples) / 2:
            return None
        return float(resamples.var(ddof=1)) * self.groups / (self.groups - 1)

    def _variance_of_folds(self) -> tuple[float, float] | None:
        """Variance and degrees of freedom by Nadeau and Bengio's corrected t-test.

        Training sets overlap, so to the usual 1/n it adds test size over training size, which more repetitions do not
        shrink. A few folds can agree by luck, so the variance is at least that of the test groups.
        """
        runs, of_groups = self.defined_runs, self._variance_of_groups()
        if len(runs) < 2 or of_groups is None:
            return None
        corrected = float(runs.var(ddof=1)) * (1 / len(runs) + 1 / (self.runs.shape[1] - 1))
        return max(corrected, of_groups), min(len(runs), self.groups) - 1

    def _variance_of_split(self) -> tuple[float, float] | None:
        """The test groups' variance plus that of the mean over seeds, with Satterthwaite's degrees of freedom."""
        runs, of_groups = self.defined_runs, self._variance_of_groups()
        if of_groups is None:
            return None
        of_seeds = float(runs.var(ddof=1)) / len(runs) if len(runs) > 1 else 0.0
        if of_seeds < 1e-20:
            return of_groups, self.groups - 1
        variance = of_groups + of_seeds
        return variance, variance**2 / (of_groups**2 / (self.groups - 1) + of_seeds**2 / (len(runs) - 1))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjusted p-values, with which the chance of any false finding stays at the level."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1).tolist()
