"""Which of two is funnier: the pairs within groups that a system orders rightly, counted without listing them."""

import numpy as np


def pair_tally(gold: np.ndarray, predicted: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each example's rightly ordered pairs, and all its pairs: (examples, 2).

    A pair is two examples of one group with different gold values, and a tie in their predictions counts a half.
    Each of the two gets half of the pair, so a group's rows add up to its counts. NaN is no group.
    """
    tally = np.zeros((len(gold), 2))
    grouped = ~np.isnan(groups)
    if grouped.any():
        group, truth, guess = (_codes(values[grouped]) for values in (groups, gold, predicted))
        same_truth = _joined(group, truth)
        tied = _sizes(_joined(group, guess)) - _sizes(_joined(same_truth, guess))
        right = _below_in_both(group, truth, guess) + _below_in_both(group, truth.max() - truth, guess.max() - guess)
        tally[grouped] = np.column_stack([right + tied / 2, _sizes(group) - _sizes(same_truth)]) / 2
    return tally


def _codes(values: np.ndarray) -> np.ndarray:
    """Whole numbers from 0, in the values' order."""
    return np.unique(values, return_inverse=True)[1]


def _joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One code for each distinct pair of codes."""
    return _codes(first * (second.max() + 1) + second)


def _sizes(codes: np.ndarray) -> np.ndarray:
    """For each example, how many have its code."""
    return np.bincount(codes)[codes]


def _below_in_both(group: np.ndarray, truth: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """For each example, how many of its group are lower in both truth and guess.

    In the order of the truth, those are the earlier ones with a lower guess. Two ranks first differ at some bit, so
    one pass for each bit counts them all, as a radix sort would.
    """
    order = np.lexsort((-guess, truth, group))
    group, rank = group[order], _joined(group, guess)[order]
    lowest = np.minimum.reduceat(rank, np.flatnonzero(np.diff(group, prepend=-1)))
    rank -= lowest[group]
    counts = np.zeros(len(order), dtype=int)
    for bit in range(int(rank.max()).bit_length()):
        bucket = group * (rank.max() + 1) + (rank >> (bit + 1))
        by_bucket = np.argsort(bucket, kind="stable")
        bucket, is_high = bucket[by_bucket], (rank[by_bucket] >> bit) & 1
        low_before = np.cumsum(1 - is_high) - (1 - is_high)
        counts[order[by_bucket]] += is_high * (low_before - low_before[np.searchsorted(bucket, bucket)])
    return counts
