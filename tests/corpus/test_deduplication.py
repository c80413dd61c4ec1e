from collections import Counter

import pytest

from humor_core.corpus.duplicates.deduplication import Copy, choose


def cluster(*labels, number=0, split="train", group=None):
    return [Copy(number, split, group, label, None) for label in labels]


def kept(copies, sizes=None, **options):
    choice = choose(copies, sizes or Counter(copy.split for copy in copies), **options)
    return sorted(set(range(len(copies))) - choice.dropped), choice.report


@pytest.mark.parametrize(
    ("labels", "position", "conflicting", "tied"),
    [((0, 1, 1, 1), 1, 1, 0), ((None, 1), 1, 0, 0), ((1, 0), 0, 1, 1), ((None, None), 0, 0, 0), ((1, 1), 0, 0, 0)],
)
def test_the_first_copy_with_the_majoritys_label_is_kept(labels, position, conflicting, tied):
    positions, report = kept(cluster(*labels))
    assert (positions, report.conflicting, report.tied) == ([position], conflicting, tied)


def test_conflicting_clusters_can_be_dropped_whole():
    assert kept(cluster(0, 1, 1) + cluster(1, 1, number=1), drop_conflicts=True)[0] == [3]


@pytest.mark.parametrize("drop_conflicts", [False, True])
def test_a_joke_and_its_twin_both_stay(drop_conflicts):
    positions, report = kept(cluster(1, 0, 1, group="g"), drop_conflicts=drop_conflicts)
    assert (positions, report.twins, report.conflicting) == ([0, 1], 1, 0)


def test_a_split_that_would_be_emptied_keeps_its_copies():
    positions, report = kept(cluster(1) + cluster(1, split="test"), {"train": 50, "test": 1})
    assert (positions, report.emptied) == ([1], [])
    assert [(loss.split, loss.dropped) for loss in report.splits] == [("train", 1), ("test", 0)]


def test_a_split_that_cannot_be_saved_is_named():
    assert kept(cluster(1, 1) + cluster(0, split="test"), {"train": 50, "test": 1})[1].emptied == ["test"]
