"""Dividing examples into folds, or into train, dev and test."""

import heapq
import warnings
from collections.abc import Hashable, Sequence

import numpy as np

from humor_core.base.errors import SpecError
from humor_core.specs import Evaluation

TRAIN, DEV = -1, -2
"""An example's part is one of these, or else the fold in which it is tested. A test split is fold 0."""


def join_groups(*keys: Sequence[Hashable | None]) -> np.ndarray:
    """A number for each example, shared by all that are linked through any of the keys: (examples,)."""
    leader = list(range(len(keys[0])))

    def find(at: int) -> int:
        while leader[at] != at:
            leader[at] = leader[leader[at]]
            at = leader[at]
        return at

    for column in keys:
        first: dict[Hashable, int] = {}
        for at, key in enumerate(column):
            if key is not None and (other := first.setdefault(key, at)) != at:
                leader[find(at)] = find(other)
    return np.unique([find(at) for at in range(len(leader))], return_inverse=True)[1]


def deal(groups: np.ndarray, strata: np.ndarray, shares: Sequence[float], seed: int) -> np.ndarray:
    """Deal whole groups to parts of the given shares, evenly within each stratum: (examples,).

    scikit-learn's StratifiedGroupKFold has the same aim, but takes minutes for a million groups.
    """
    _, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    stratum = _commonest(group_of, strata)
    order = np.random.default_rng(seed).permutation(len(sizes))
    order = order[np.argsort(-sizes[order], kind="stable")]
    part_of = np.empty(len(sizes), dtype=int)
    totals = [0.0] * len(shares)
    for value in np.unique(stratum):
        loads = sorted((0.0, totals[part], part) for part in range(len(shares)))
        chosen = order[stratum[order] == value]
        for group, size in zip(chosen.tolist(), sizes[chosen].tolist(), strict=True):
            load, _, part = loads[0]
            part_of[group] = part
            totals[part] += size / shares[part]
            heapq.heapreplace(loads, (load + size / shares[part], totals[part], part))
    return part_of[group_of]


def _commonest(group_of: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Each group's commonest stratum, and of equally common ones the lowest: (groups,)."""
    levels, level_of = np.unique(strata, return_inverse=True)
    cells, counts = np.unique(group_of * len(levels) + level_of, return_counts=True)
    groups, level = np.divmod(cells[np.argsort(-counts, kind="stable")], max(len(levels), 1))
    return level[np.unique(groups, return_index=True)[1]]


def assign(evaluation: Evaluation, splits: np.ndarray, groups: np.ndarray, strata: np.ndarray, seed: int) -> np.ndarray:
    """Each example's part. `splits` holds its split's name, and `strata` its class, or 0 where there is none."""
    units = groups if evaluation.grouped else np.arange(len(groups))
    if evaluation.folds:
        # Two classes must reach every fold. Rarer ones go where they can, and the result names them.
        smallest = sorted(len(np.unique(units[strata == value])) for value in np.unique(strata))[-2:][0]
        if smallest < evaluation.folds:
            kind = "groups" if evaluation.grouped else "examples"
            problem = f"{evaluation.folds} folds need as many {kind} of each class, and one class has {smallest}."
            raise SpecError({"evaluation.folds": f"{problem} Use fewer folds or more data."})
        if evaluation.grouped:
            return deal(units, strata, [1] * evaluation.folds, seed)
        from sklearn.model_selection import StratifiedKFold  # so that a notebook can make the very same folds

        parts = np.empty(len(units), dtype=int)
        splitter = StratifiedKFold(evaluation.folds, shuffle=True, random_state=seed)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of those rarer classes
            for fold, (_, test) in enumerate(splitter.split(units, strata)):
                parts[test] = fold
        return parts
    parts = np.select([splits == evaluation.train, splits == evaluation.dev], [TRAIN, DEV], 0)
    # The test rows are the same under every seed, so that seeds are compared on equal terms.
    for part, fraction, part_seed in ((0, evaluation.test_fraction, 0), (DEV, evaluation.dev_fraction, seed)):
        if fraction:
            rows = np.flatnonzero(parts == TRAIN)
            parts[rows[deal(units[rows], strata[rows], [1 - fraction, fraction], part_seed) == 1]] = part
    return parts


def training_rows(parts: np.ndarray, fold: int) -> np.ndarray:
    """Which examples the fit of one fold is trained on: (examples,)."""
    return (parts != fold) & (parts != DEV)
