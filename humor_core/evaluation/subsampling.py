"""Training on a share of the training rows."""

import numpy as np


def share_of(groups: np.ndarray, strata: np.ndarray, fraction: float, seed: int) -> np.ndarray:
    """A mask of about that share of each stratum, in whole groups, with at least one group of each: (examples,).

    Under one seed a smaller share is part of every larger one, so a learning curve shows what more rows add.
    """
    _, first, group_of, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    order = np.random.default_rng(seed).permutation(len(sizes))
    kept = np.zeros(len(sizes), dtype=bool)
    for stratum in np.unique(strata[first]):
        members = order[strata[first][order] == stratum]
        middles = sizes[members].cumsum() - sizes[members] / 2
        kept[members[: max(1, np.searchsorted(middles, fraction * sizes[members].sum()))]] = True
    return kept[group_of]
