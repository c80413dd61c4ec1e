"""Keeping one example of each cluster of near-duplicates."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from pydantic import Field

from humor_core.base.records import Record


class Copy(NamedTuple):
    """An example in a cluster of near-duplicates."""

    cluster: int
    split: str
    group_id: str | None
    label: int | None
    rating: float | None


class SplitLoss(Record):
    """How many examples a split has, and how many of them are dropped."""

    split: str
    examples: int
    dropped: int


class Deduplication(Record):
    """What keeping one example of each cluster costs."""

    splits: list[SplitLoss]
    conflicting: int = Field(description="Clusters whose labels disagree")
    tied: int = Field(description="Those of them in which neither label has a majority")
    conflicts_dropped: bool = Field(description="Whether nothing was kept of those clusters")
    twins: int = Field(description="Clusters with a joke and a non-joke of one group, which keep one of each")

    @property
    def emptied(self) -> list[str]:
        """The splits of which nothing is left."""
        return [loss.split for loss in self.splits if loss.dropped == loss.examples]


class Choice(NamedTuple):
    """The copies to drop, and the report on them."""

    dropped: set[int]
    """The positions of the copies to drop."""
    report: Deduplication


def choose(copies: Sequence[Copy], split_sizes: Mapping[str, int], *, drop_conflicts: bool = False) -> Choice:
    """Keep each cluster's first copy that has the majority's label.

    A split that would be left empty comes first in its clusters. `split_sizes` also count the examples with no copy.
    """
    choice = _choose(copies, split_sizes, drop_conflicts, ())
    return _choose(copies, split_sizes, drop_conflicts, emptied) if (emptied := choice.report.emptied) else choice


def _choose(
    copies: Sequence[Copy], split_sizes: Mapping[str, int], drop_conflicts: bool, favoured: Collection[str]
) -> Choice:
    """Choose the copies to drop. In each cluster, those of the `favoured` splits and then rated ones come first."""
    clusters = defaultdict(list)
    for at in sorted(range(len(copies)), key=lambda at: (copies[at].split not in favoured, copies[at].rating is None)):
        clusters[copies[at].cluster].append(at)
    dropped = set(range(len(copies)))
    conflicting = tied = twins = 0
    for members in clusters.values():
        votes = Counter(copies[at].label for at in members if copies[at].label is not None)
        if pair := _twins(copies, members):
            twins += 1
            dropped -= set(pair)
            continue
        conflicting += len(votes) > 1
        tied += votes[0] == votes[1] > 0
        if len(votes) < 2 or not drop_conflicts:
            majority = votes.most_common(1)[0][0] if votes else None  # of two that are as common, the first
            dropped.remove(next(at for at in members if copies[at].label == majority))
    losses = Counter(copies[at].split for at in dropped)
    splits = [SplitLoss(split=name, examples=size, dropped=losses[name]) for name, size in split_sizes.items()]
    return Choice(
        dropped,
        Deduplication(splits=splits, conflicting=conflicting, tied=tied, conflicts_dropped=drop_conflicts, twins=twins),
    )


def _twins(copies: Sequence[Copy], members: Sequence[int]) -> tuple[int, int] | None:
    """The positions of a cluster's first joke and non-joke that share a group. They are meant to be alike."""
    firsts: dict[tuple[str, int], int] = {}
    for at in members:
        group, label = copies[at].group_id, copies[at].label
        if group is not None and label is not None:
            if (group, 1 - label) in firsts:
                return firsts[group, 1 - label], at
            firsts.setdefault((group, label), at)
    return None
