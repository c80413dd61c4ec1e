"""Intervals and paired tests."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

LEVEL = 0.05
RESAMPLES = 1000


@dataclass(frozen=True)
class Estimate:
    """A mean with its 95% interval, and the two-sided p-value against a true mean of 0."""

    mean: float
    low: float
    high: float
    p: float


@dataclass(frozen=True)
class Evidence:
    """One metric of one system. The same position means the same rows for every system, so differences are paired."""

    runs: np.ndarray
    """Under cross-validation (seeds, folds). On a test split (seeds, 1)."""
    resamples: np.ndarray
    """On a test split, the mean over seeds on each bootstrap resample. Else empty."""

    def __sub__(self, other: "Evidence") -> "Evidence":
        return Evidence(self.runs - other.runs, self.resamples - other.resamples)

    def estimate(self) -> Estimate | None:
        """None where the metric is undefined too often.

        Folds: Nadeau and Bengio's corrected t-test. Training sets overlap, so to the usual 1/n it adds test
        size over training size, which more repetitions do not shrink. A test split: the bootstrap's variance,
        plus that of the mean over seeds, with Satterthwaite's degrees of freedom.
        """
        runs, resamples = self.runs[np.isfinite(self.runs)], self.resamples[np.isfinite(self.resamples)]
        folds = self.runs.shape[1]
        if folds > 1 and len(runs) > 1:
            variance, freedom = runs.var(ddof=1) * (1 / len(runs) + 1 / (folds - 1)), len(runs) - 1.0
        elif len(runs) and len(resamples) > len(self.resamples) / 2:
            of_seeds = runs.var(ddof=1) / len(runs) if len(runs) > 1 else 0.0
            variance = resamples.var(ddof=1) + of_seeds
            freedom = min((len(runs) - 1) * (variance / of_seeds) ** 2, 1e6) if of_seeds > 1e-20 else 1e6
        else:
            return None
        mean, error = float(runs.mean()), float(np.sqrt(variance))
        reach = float(stdtrit(freedom, 1 - LEVEL / 2)) * error
        p = float(2 * stdtr(freedom, -abs(mean) / error)) if error > 1e-12 else float(abs(mean) < 1e-12)
        return Estimate(mean, mean - reach, mean + reach, p)


def bootstrap_weights(groups: np.ndarray, seed: int = 0) -> Iterator[np.ndarray]:
    """How often each example is drawn when whole groups are resampled, in chunks of (resamples, examples)."""
    random = np.random.default_rng(seed)
    codes = np.unique(groups, return_inverse=True)[1]
    size = codes.max() + 1
    step = max(1, 4_000_000 // len(codes))
    for start in range(0, RESAMPLES, step):
        draws = random.integers(size, size=(min(step, RESAMPLES - start), size))
        yield np.array([np.bincount(row, minlength=size) for row in draws], dtype=float)[:, codes]


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false finding among them stays at the level."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1).tolist()
