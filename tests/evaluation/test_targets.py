"""The kinds of target, against scikit-learn and plain loops."""

import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as sk
from sklearn.utils.class_weight import compute_sample_weight

from humor_core.base.errors import HumorError
from humor_core.corpus import cells
from humor_core.evaluation import folds, targets
from humor_core.evaluation.predictions import Prediction
from humor_core.evaluation.stats.pair_ranking import pair_tally
from humor_core.evaluation.targets import Binary, Classes, Number, Sets
from humor_core.specs import Evaluation

NAMES = ["absurd", "irony", "pun", "riddle"]
KIND, TOPICS = Classes(name="extra.kind", names=NAMES), Sets(name="extra.topics", names=NAMES)
METRICS = ("precision", "recall", "f1")
often = settings(max_examples=40, deadline=None, derandomize=True, database=None)


def rows_of(*values):
    return st.lists(st.tuples(*values), min_size=1, max_size=40).map(
        lambda rows: [np.array(column, dtype=float) for column in zip(*rows, strict=True)]
    )


class Column:
    def __init__(self, *values):
        self.values = list(values)

    def cells(self, name):
        return self.values

    def numbers(self, name):
        try:
            return np.array(cells.numbers(self.values), dtype=float)
        except cells.BadRow as fault:
            raise HumorError(f"{name} must hold numbers, but {fault}.") from fault


def scikit_learns(gold, predicted, present):
    """Over the classes that are present, with None where it would warn that a value is undefined."""
    scores = {"accuracy": sk.accuracy_score(gold, predicted)}
    for average, undefined in (("macro", 0), ("micro", np.nan)):
        values = sk.precision_recall_fscore_support(
            gold, predicted, labels=present, average=average, zero_division=undefined
        )
        scores |= {f"{metric}_{average}": value for metric, value in zip(METRICS, values, strict=False)}
    by_class = sk.precision_recall_fscore_support(gold, predicted, labels=range(len(NAMES)), zero_division=np.nan)
    for metric, values in zip(METRICS, by_class, strict=False):
        scores |= {f"{metric}:{name}": value for name, value in zip(NAMES, values, strict=True)}
    return {name: None if np.isnan(value) else pytest.approx(value) for name, value in scores.items()}


def test_perfect_predictions_on_jokes_alone_have_a_macro_f1_of_1():
    scores = Binary(name="label").measure(np.ones(10), np.ones(10))
    assert [scores[f"{metric}_macro"] for metric in METRICS] == [1, 1, 1]


@often
@given(rows_of(st.booleans(), st.booleans()))
def test_a_labels_macro_averages_equal_scikit_learns(columns):
    expected = sk.precision_recall_fscore_support(*columns, average="macro", zero_division=0)[:3]
    scores = Binary(name="label").measure(*columns)
    assert [scores[f"{metric}_macro"] for metric in METRICS] == pytest.approx(expected)


@often
@given(rows_of(st.integers(0, 3), st.integers(0, 3)))
def test_the_metrics_of_classes_equal_scikit_learns(columns):
    gold, predicted = columns
    mcc = pytest.approx(sk.matthews_corrcoef(gold, predicted)) if len(set(gold)) > 1 else None
    expected = scikit_learns(gold, predicted, None) | {"mcc": mcc}
    assert KIND.measure(np.append(gold, np.nan), np.append(predicted, 0)) == expected


@often
@given(rows_of(*[st.tuples(*[st.booleans()] * 4)] * 2).filter(lambda columns: np.any(columns)))
def test_the_metrics_of_sets_equal_scikit_learns(columns):
    gold, predicted = columns
    expected = scikit_learns(gold, predicted, np.flatnonzero((gold + predicted).any(axis=0)))
    assert TOPICS.measure(np.vstack([gold, [np.nan] * 4]), np.vstack([predicted, [1] * 4])) == expected


@settings(often, max_examples=150)
@given(rows_of(st.integers(0, 5), st.integers(-9, 9), st.sampled_from([0, 0, 0, 1, 7, None])))
def test_pair_accuracy_equals_a_double_loop_in_every_group(columns):
    gold, predicted, groups = columns
    expected = np.zeros((len(gold), 2))
    for a, b in itertools.combinations(range(len(gold)), 2):
        if groups[a] == groups[b] and gold[a] != gold[b]:
            expected[[a, b]] += (
                np.array([(1 + np.sign((gold[a] - gold[b]) * (predicted[a] - predicted[b]))) / 2, 1]) / 2
            )
    np.testing.assert_array_equal(pair_tally(gold, predicted, groups), expected)
    right, pairs = expected.sum(axis=0)
    scores = Number(name="rating", within="group_id").measure(np.column_stack([gold, groups]), predicted)
    assert scores["pair_accuracy"] == (pytest.approx(right / pairs) if pairs else None)


def test_a_group_of_10000_does_not_cost_its_pairs():
    from scipy.stats import kendalltau

    gold, noise = np.random.default_rng(0).normal(size=(2, 10_000))
    tracemalloc.start()
    right, pairs = pair_tally(gold, gold + noise, np.zeros(10_000)).sum(axis=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert pairs == 49_995_000
    assert right / pairs == pytest.approx((1 + kendalltau(gold, gold + noise).statistic) / 2)
    assert peak < 5_000_000


@pytest.mark.parametrize(
    ("values", "kind", "classes"),
    [
        (["yes", "0", None], "binary", ["0", "1"]),
        (["1", "2", "NULL"], "number", []),
        (["pun", " none", "NA", None], "classes", ["none", "pun"]),
        ([["b", "a"], [], None], "sets", ["a", "b"]),
        (['["b", "a"]', "['c']", "[]"], "sets", ["a", "b", "c"]),
    ],
)
def test_a_columns_values_suggest_its_kind(values, kind, classes):
    target = targets.infer("extra.x", Column(*values))
    assert (target.kind, target.classes) == (kind, classes)


def test_a_given_kind_overrules_the_values():
    assert targets.infer("extra.x", Column("10", 2.0, "1"), "classes").classes == ["1", "2", "10"]
    assert targets.infer("extra.x", Column("b; a", "c"), "sets").classes == ["a", "b", "c"]
    assert targets.infer("extra.x", Column(["a"], ["b"], []), "classes").classes == ["a", "b"]


@pytest.mark.parametrize(
    ("values", "kind", "message"),
    [
        (["1.5", "2", "3,5x"], None, "must hold numbers.*If they are classes"),
        (["0", "2"], "binary", "cannot be binary, since it holds '2'"),
        ([["a", "b"]], "classes", "Make its kind sets"),
        ([f"title {at}" for at in range(101)], None, "up to 100 classes"),
        ([{"a": 1}], None, "names of classes"),
    ],
)
def test_values_that_do_not_fit_the_kind_are_refused(values, kind, message):
    with pytest.raises(HumorError, match=message):
        targets.infer("extra.x", Column(*values), kind)


def test_an_empty_set_is_scored_and_a_missing_annotation_is_not():
    gold = TOPICS.encode(Column(["pun"], [], None, "", "[]"))
    assert TOPICS.names_of(gold) == [["pun"], [], None, None, []]
    assert TOPICS.measure(gold, TOPICS.of_names([["pun"]] * 5))["precision:pun"] == pytest.approx(1 / 3)


@pytest.mark.parametrize("target", [KIND, TOPICS], ids=["classes", "sets"])
def test_a_prediction_comes_back_from_its_stored_rows(target):
    prediction = target.of_outputs(np.random.default_rng(0).normal(size=(6, 4)))
    rows = list(target.stored(target.encode(Column("pun", None, *NAMES)), prediction))
    assert [row.gold_classes for row in rows[:2]] == [["pun"], None]
    for ours, theirs in zip(target.restored(rows), prediction, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_balanced_weights_equal_scikit_learns():
    gold = np.array([0.0, 0, 0, 2, 3, 3])
    assert KIND.class_weights(np.append(gold, np.nan))[:, 0] == pytest.approx(
        [*compute_sample_weight("balanced", gold), 0]
    )


def test_one_threshold_serves_all_classes_of_a_set():
    gold = TOPICS.of_names([["pun"], ["irony"], [], []])
    threshold = TOPICS.tuned_threshold(gold, 0.1 + 0.2 * gold)
    np.testing.assert_array_equal(Prediction.of_probability(0.1 + 0.2 * gold, threshold).predicted, gold)


@pytest.mark.parametrize("grouped", [True, False])
def test_folds_share_out_each_class_and_bear_a_rare_one(grouped):
    gold = np.repeat([0.0, 1, 2, 3], [60, 30, 9, 1])
    parts = folds.assign(
        Evaluation(folds=3, grouped=grouped), np.full(100, "train"), np.arange(100), KIND.strata(gold), 0
    )
    assert [np.bincount(parts[gold == value]).tolist() for value in range(3)] == [[20] * 3, [10] * 3, [3] * 3]


def test_folds_share_out_the_rare_classes_of_sets():
    gold = TOPICS.of_names([["pun"]] * 60 + [["pun", "irony"]] * 3 + [[]] * 30 + [None] * 6)
    parts = folds.assign(Evaluation(folds=3), np.full(99, "train"), np.arange(99), TOPICS.strata(gold), 0)
    assert [np.bincount(parts[chosen]).tolist() for chosen in (gold[:, 1] == 1, ~TOPICS.known(gold))] == [
        [1] * 3,
        [2] * 3,
    ]


def test_a_group_of_mixed_classes_goes_with_its_commonest():
    groups, strata = np.repeat(np.arange(6), 3), np.array([0, 0, 3] * 3 + [1, 1, 1] * 3)
    for seed in range(5):
        assert np.bincount(folds.deal(groups, strata, [1] * 3, seed)[strata == 3]).tolist() == [1] * 3
