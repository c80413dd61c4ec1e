"""Systems side by side on one test set, whose groups are drawn again for intervals and swapped for tests."""

from collections.abc import Iterable, Mapping, MutableMapping
from functools import cached_property, lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from humor_core.evaluation.metrics import bounds
from humor_core.evaluation.report import Difference
from humor_core.evaluation.result import LEVEL
from humor_core.evaluation.stats.significance import Evidence
from humor_core.evaluation.targets import Target

RESAMPLES = 1000
BLOCKS = 2000
"""More groups than this are dealt into so many blocks, which bounds the time and memory of a resample."""
EXACT_GROUPS = 12
"""Where two systems differ on at most this many groups, every way to swap them is tried."""
RARE = 5
"""Fewer random swaps than this, as extreme as the result, are too few to estimate their share from."""
TAIL_BOUND = 3.18
"""A sum with random signs has at most this many times a normal tail (Bentkus and Dzindzalieva 2015)."""

Shelf = MutableMapping[str, Any]
"""Where arrays wait until they are needed. With a shelf on disk, memory does not grow with systems and seeds."""


class Bootstrap:
    """Draws some examples' groups again, with replacement. Each group is a block, unless there are too many."""

    def __init__(self, groups: np.ndarray, rows: np.ndarray, blocks: int = BLOCKS, resamples: int = RESAMPLES) -> None:
        """`groups` is (examples,), and `rows` holds the positions of the one or more examples that take part."""
        distinct, self.group_of_row = np.unique(groups[rows], return_inverse=True)
        self.rows, self.groups, self.resamples = rows, len(distinct), resamples
        self.block_of_group = np.arange(self.groups)
        if self.groups > blocks:
            self.block_of_group = np.random.default_rng(0).permutation(self.groups) % blocks
        block_of_row = self.block_of_group[self.group_of_row]
        self._order = np.argsort(block_of_row, kind="stable")
        self._starts = np.unique(block_of_row[self._order], return_index=True)[1]

    def by_block(self, tallies: np.ndarray) -> np.ndarray:
        """Sum the tallies of `rows`, which are (rows, sums), within each block: (blocks, sums)."""
        few_columns = np.array_split(tallies, -(-tallies.shape[1] // 32), axis=1)  # each is copied as doubles
        return np.hstack([np.add.reduceat(part[self._order], self._starts, dtype=float) for part in few_columns])

    @cached_property
    def weights(self) -> np.ndarray:
        """How often each resample draws each block: (resamples, blocks)."""
        return _draws(self.resamples, len(self._starts))

    def evidence(self, metric: str, runs: np.ndarray, resamples: np.ndarray, *, learns: bool = True) -> Evidence:
        """A system's scores `runs` (seeds, folds), together with its resamples of that metric."""
        least, most = bounds(metric)
        return Evidence(runs, resamples, self.groups, most - least < np.inf, 0.0 if learns else resamples)


@lru_cache(maxsize=1)
def _draws(resamples: int, blocks: int) -> np.ndarray:
    cells = np.random.default_rng(0).integers(blocks, size=(resamples, blocks)) + blocks * np.arange(resamples)[:, None]
    return np.bincount(cells.ravel(), minlength=cells.size).reshape(cells.shape).astype(float)


class Sums(NamedTuple):
    """The sums that a system's metrics are made from, under one seed."""

    total: np.ndarray
    """(1, sums)."""
    halves: np.ndarray
    """Over random halves of the blocks, which are the same for all systems: (resamples, sums)."""


class Resampler:
    """The bootstrap and the permutation test for some systems' predictions of one target, under each seed.

    Under cross-validation the predictions are those of all folds together.
    """

    def __init__(self, target: Target, gold: np.ndarray, groups: np.ndarray, shelf: Shelf) -> None:
        """`gold` and `groups` have a row for each test example. Some example must have a value."""
        self.target, self.gold, self.shelf = target, gold, shelf
        self.bootstrap = Bootstrap(groups, np.flatnonzero(target.known(gold)))
        self._half_weights = np.random.default_rng(0).integers(2, size=self.bootstrap.weights.shape, dtype=bool)

    def add(self, system: str, by_seed: Iterable[np.ndarray]) -> dict[str, np.ndarray]:
        """Take in a system's predictions, and return each metric's resamples, as means over seeds: (resamples,)."""
        bootstrap, resampled, seeds = self.bootstrap, dict[str, Any](), 0
        fingerprints = np.zeros(bootstrap.groups)
        for seeds, values in enumerate(by_seed, 1):
            tallies = self.target.tallies(self.gold, values)[bootstrap.rows]
            blocks = self.shelf[f"blocks {seeds} {system}"] = bootstrap.by_block(tallies)
            self.shelf[f"sums {seeds} {system}"] = Sums(blocks.sum(axis=0, keepdims=True), self._half_weights @ blocks)
            # Two systems score the same on a group if its tallies have the same sum under random whole weights.
            weights = np.random.default_rng(seeds).integers(2**24, size=tallies.shape[1]).astype(float)
            fingerprints += np.bincount(bootstrap.group_of_row, np.einsum("rs,s->r", tallies, weights))
            for metric, resamples in self.target.metrics_of(bootstrap.weights @ blocks).items():
                resampled[metric] = resampled.get(metric, 0.0) + resamples
        self.shelf[f"fingerprints {system}"] = fingerprints
        return {metric: total / seeds for metric, total in resampled.items()}

    def difference(self, first: str, second: str, metric: str, evidence: Mapping[str, Evidence]) -> Difference | None:
        """The first system's metric less the second's. Its p-value is the larger of two tests'.

        The t-test allows for the luck of training, but trusts a variance that few groups cannot give. The permutation
        test is exact on any number of groups, but takes the trained systems as given.
        """
        paired = evidence[first] - evidence[second]
        if (estimate := paired.estimate()) is None:
            return None
        differing = np.flatnonzero(self.shelf[f"fingerprints {first}"] != self.shelf[f"fingerprints {second}"])
        blocks = np.unique(self.bootstrap.block_of_group[differing])
        observed, gaps = self._swapped_gaps(first, second, metric, blocks, seeds=len(paired.runs))
        # The runs that both have, all runs of each, and all test rows together must agree on who is ahead.
        in_table = evidence[first].defined_runs.mean() - evidence[second].defined_runs.mean()
        agree = observed * estimate.mean > 0 and in_table * estimate.mean > 0
        p = max(estimate.p, _permutation_p(observed, gaps, len(blocks))) if agree else 1.0
        least, most = bounds(metric)
        low, high = max(estimate.low, least - most), min(estimate.high, most - least)
        if p >= LEVEL:
            low, high = min(low, 0), max(high, 0)
        return Difference(
            mean=estimate.mean,
            low=low if np.isfinite(low) else None,
            high=high if np.isfinite(high) else None,
            p=p,
            standard_error=estimate.standard_error,
            freedom=estimate.freedom,
            differing_groups=len(differing),
            runs=len(paired.defined_runs),
        )

    def _swapped_gaps(
        self, first: str, second: str, metric: str, differing: np.ndarray, seeds: int
    ) -> tuple[float, np.ndarray]:
        """The gap between two systems' metrics, and the gaps after their answers are swapped in some blocks."""
        gaps = []
        for seed in range(1, seeds + 1):
            of_first, of_second = (self.shelf[f"sums {seed} {system}"] for system in (first, second))
            if len(differing) <= EXACT_GROUPS:
                before, after = (self.shelf[f"blocks {seed} {system}"][differing] for system in (first, second))
                moved = np.array(list(product((0.0, 1.0), repeat=len(differing)))) @ (after - before)
            else:
                moved = of_second.halves - of_first.halves
            moved = np.vstack([np.zeros_like(of_first.total), moved])
            ahead, behind = map(self.target.metrics_of, (of_first.total + moved, of_second.total - moved))
            gaps.append(ahead[metric] - behind[metric])
        means = np.mean(gaps, axis=0)
        return float(means[0]), means[1:]


def _permutation_p(observed: float, gaps: np.ndarray, differing: int) -> float:
    """How often a swap gives as large a gap as the observed one. One that leaves the metric undefined counts too."""
    extreme = int(np.sum(~(np.abs(gaps) < abs(observed) * (1 - 1e-9))))
    if differing <= EXACT_GROUPS:
        return extreme / len(gaps)
    sampled = (extreme + 1) / (RESAMPLES + 1)
    if extreme >= RARE:
        return sampled
    tail = TAIL_BOUND * 2 * float(ndtr(-abs(observed) / np.sqrt(np.nanmean(gaps**2))))
    return min(sampled, max(tail, 2.0 ** (1 - differing)))
