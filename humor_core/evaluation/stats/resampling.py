"""Systems side by side on one test set, whose groups are drawn again for intervals and swapped for tests."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import product

import numpy as np
from scipy.special import ndtr

from humor_core.evaluation.metrics import bounds
from humor_core.evaluation.report import Difference
from humor_core.evaluation.result import LEVEL
from humor_core.evaluation.stats.significance import Evidence
from humor_core.evaluation.targets import Target

RESAMPLES = 1000
EXACT_GROUPS = 12
"""Where two systems differ on at most this many groups, every way to swap them is tried."""
RARE = 5
"""Fewer random swaps than this, as extreme as the result, are too few to estimate their share from."""
TAIL_BOUND = 3.18
"""A sum with random signs has at most this many times a normal tail (Bentkus and Dzindzalieva 2015)."""


class Resampler:
    """The bootstrap and the permutation test for some systems' predictions of one target, under each seed.

    Under cross-validation the predictions are those of all folds together.
    """

    def __init__(
        self, target: Target, gold: np.ndarray, groups: np.ndarray, predictions: Mapping[str, Sequence[np.ndarray]]
    ) -> None:
        """`gold`, `groups` and each prediction have a row for each test example. Some example must have a value."""
        known = np.flatnonzero(target.known(gold))
        by_group = known[np.argsort(groups[known], kind="stable")]
        starts = np.unique(groups[by_group], return_index=True)[1]
        self.target, self.groups = target, len(starts)
        self.tallies = {
            system: np.array([np.add.reduceat(target.tallies(gold, values)[by_group], starts) for values in by_seed])
            for system, by_seed in predictions.items()
        }
        """By system, what each group adds to the sums that its metrics are made from: (seeds, groups, sums)."""

    @property
    def metrics(self) -> list[str]:
        return list(next(iter(self._resamples.values())))

    def evidence(self, system: str, metric: str, runs: np.ndarray) -> Evidence:
        """A system's scores `runs` (seeds, folds), together with its bootstrap resamples of that metric."""
        bounded = bool(np.isfinite(bounds(metric)).all())
        return Evidence(runs, self._resamples[system][metric], self.groups, bounded)

    def difference(self, first: str, second: str, metric: str, runs: Mapping[str, np.ndarray]) -> Difference | None:
        """The first system's metric less the second's. Its p-value is the larger of two tests'.

        The t-test allows for the luck of training, but trusts a variance that few groups cannot give. The permutation
        test is exact on any number of groups, but takes the trained systems as given.
        """
        paired = self.evidence(first, metric, runs[first]) - self.evidence(second, metric, runs[second])
        if (estimate := paired.estimate()) is None:
            return None
        differing = np.flatnonzero((self.tallies[first] != self.tallies[second]).any(axis=(0, 2)))
        p = max(estimate.p, self._permutation_test(first, second, metric, differing, estimate.mean))
        least, most = bounds(metric)
        low, high = max(estimate.low, least - most), min(estimate.high, most - least)
        if p >= LEVEL:
            low, high = min(low, 0), max(high, 0)
        return Difference(
            mean=estimate.mean,
            low=low if np.isfinite(low) else None,
            high=high if np.isfinite(high) else None,
            p=p,
            differing_groups=len(differing),
            runs=len(paired.defined_runs),
        )

    def _permutation_test(self, first: str, second: str, metric: str, differing: np.ndarray, direction: float) -> float:
        """The permutation test's p: how often swapping the systems' answers, by group, gives as large a gap."""
        first_sums, second_sums = self._totals[first], self._totals[second]

        def gap(moved: np.ndarray | float) -> np.ndarray:
            return self._metrics(first_sums + moved)[metric] - self._metrics(second_sums - moved)[metric]

        observed = float(gap(0.0)[0])
        if not observed * direction > 0:
            return 1.0
        exact = len(differing) <= EXACT_GROUPS
        if exact:
            swaps = np.array(list(product((0.0, 1.0), repeat=len(differing))))
            gaps = gap(swaps @ (self.tallies[second][:, differing] - self.tallies[first][:, differing]))
        else:
            gaps = gap(self._halves[second] - self._halves[first])
        # A swap that leaves the metric undefined counts against the finding.
        extreme = int(np.sum(~(np.abs(gaps) < abs(observed) * (1 - 1e-9))))
        if exact:
            return extreme / len(gaps)
        sampled = (extreme + 1) / (RESAMPLES + 1)
        if extreme >= RARE:
            return sampled
        tail = TAIL_BOUND * 2 * float(ndtr(-abs(observed) / np.sqrt(np.nanmean(gaps**2))))
        return min(sampled, max(tail, 2.0 ** (1 - len(differing))))

    @cached_property
    def _totals(self) -> dict[str, np.ndarray]:
        return {system: tallies.sum(axis=1, keepdims=True) for system, tallies in self.tallies.items()}

    @cached_property
    def _resamples(self) -> dict[str, dict[str, np.ndarray]]:
        def drawn(random: np.random.Generator, count: int) -> np.ndarray:
            cells = random.integers(self.groups, size=(count, self.groups)) + self.groups * np.arange(count)[:, None]
            return np.bincount(cells.ravel(), minlength=cells.size).reshape(cells.shape)

        return {system: self._metrics(sums) for system, sums in self._weighted(drawn).items()}

    @cached_property
    def _halves(self) -> dict[str, np.ndarray]:
        """The sums over random halves of the groups. The halves are the same for all systems."""
        return self._weighted(lambda random, count: random.integers(2, size=(count, self.groups), dtype=bool))

    def _weighted(self, draw: Callable[[np.random.Generator, int], np.ndarray]) -> dict[str, np.ndarray]:
        """Each system's sums under the weights (count, groups) that `draw` makes: (seeds, resamples, sums)."""
        random, step = np.random.default_rng(0), max(1, 4_000_000 // self.groups)
        chunks: dict[str, list[np.ndarray]] = {system: [] for system in self.tallies}
        for start in range(0, RESAMPLES, step):
            weights = draw(random, min(step, RESAMPLES - start)).astype(float)
            for system, tallies in self.tallies.items():
                chunks[system].append(weights @ tallies)
        return {system: np.concatenate(sums, axis=1) for system, sums in chunks.items()}

    def _metrics(self, sums: np.ndarray) -> dict[str, np.ndarray]:
        """From (seeds, samples, sums), each metric's mean over seeds: (samples,)."""
        by_metric = self.target.metrics_of(sums.reshape(-1, sums.shape[2]))
        return {metric: values.reshape(sums.shape[:2]).mean(axis=0) for metric, values in by_metric.items()}
