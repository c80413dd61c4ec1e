import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk

from humor_core.base.errors import SpecError
from humor_core.evaluation import folds, leaks, metrics
from humor_core.evaluation.metrics import DEFINITIONS, Metric
from humor_core.evaluation.predictions import Prediction
from humor_core.evaluation.stats import associations
from humor_core.evaluation.summaries import Examples
from humor_core.evaluation.targets import Binary, Number
from humor_core.features import surface
from humor_core.specs import Evaluation

LABEL, RATING = Binary(name="label"), Number(name="rating")


def test_label_metrics_equal_scikit_learns():
    gold, predicted = np.random.default_rng(0).integers(2, size=(2, 200)).astype(float)
    expected = {"accuracy": sk.accuracy_score(gold, predicted), "mcc": sk.matthews_corrcoef(gold, predicted)}
    for suffix, average in (("", "binary"), ("_macro", "macro")):
        values = sk.precision_recall_fscore_support(gold, predicted, average=average)
        expected |= {name + suffix: value for name, value in zip(("precision", "recall", "f1"), values, strict=False)}
    assert LABEL.measure(gold, predicted) == pytest.approx(expected)


@pytest.mark.parametrize("has_scores", [True, False])
def test_roc_auc_equals_scikit_learns_with_ties_and_on_labels_alone(has_scores):
    random = np.random.default_rng(0)
    gold = (random.random(200) < 0.3) * 1.0
    prediction = Prediction.of_log_odds((gold + random.normal(size=200)).round(1))
    prediction = prediction if has_scores else Prediction(prediction.predicted)
    expected = sk.roc_auc_score(gold, prediction.decision_value if has_scores else prediction.predicted)
    assert LABEL.score(gold, prediction)["roc_auc"] == pytest.approx(expected)


def test_roc_auc_and_mcc_at_their_edges():
    gold = np.array([1.0, 1, 0, 0])
    assert [LABEL.score(gold, Prediction(np.ones(4)))[name] for name in ("roc_auc", "mcc")] == [0.5, 0]
    assert [LABEL.score(np.ones(4), Prediction(gold))[name] for name in ("roc_auc", "mcc")] == [None, None]
    assert LABEL.score(gold, Prediction(np.array([np.nan, 1, 0, 0])))["roc_auc"] == 0.5  # no answer counts as wrong


def test_rating_metrics_equal_scipys_on_the_rated_rows():
    gold, predicted = np.random.default_rng(0).normal(size=(2, 200)).round(1)
    expected = {
        "rmse": sk.root_mean_squared_error(gold, predicted),
        "pearson": stats.pearsonr(gold, predicted).statistic,
        "spearman": stats.spearmanr(gold, predicted).statistic,
    }
    assert RATING.measure(np.append(gold, np.nan), np.append(predicted, 9)) == pytest.approx(expected)


def test_an_undefined_metric_is_none():
    assert LABEL.measure(np.array([1.0, 0]), np.zeros(2))["precision"] is None
    assert RATING.measure(np.array([1.0, 2]), np.ones(2))["pearson"] is None


def test_the_tuned_threshold_has_the_best_f1():
    random = np.random.default_rng(0)
    gold = random.integers(2, size=100).astype(float)
    scores = (gold + random.normal(size=100)).round(1)
    best = max(sk.f1_score(gold, scores >= cut) for cut in scores)
    assert sk.f1_score(gold, scores > metrics.best_threshold(gold, scores)) == pytest.approx(best)


@pytest.mark.parametrize("grouped", [True, False])
def test_folds_are_stratified_and_grouped_ones_do_not_leak(grouped):
    groups = np.arange(600) // 2
    labels = (groups % 3 == 0).astype(float)
    parts = folds.assign(Evaluation(folds=5, grouped=grouped), np.full(600, "train"), groups, labels, 0)
    assert np.bincount(parts).tolist() == [120] * 5
    assert np.bincount(parts, labels).tolist() == [40] * 5
    runs = [leaks.Sides(learned=parts != fold, tested=parts == fold) for fold in range(5)]
    assert leaks.exposure(runs, groups, groups, groups).same_group.any() != grouped


def test_groups_join_through_a_shared_text():
    joined = folds.join_groups(["a", "a", "b", "b", None], ["1", "2", "2", "3", "4"])
    assert len(set(joined[:4])) == 1
    assert joined[4] != joined[0]


def test_too_few_groups_for_the_folds_is_an_error():
    with pytest.raises(SpecError, match="one class has 2"):
        folds.assign(Evaluation(folds=3), np.full(40, "train"), np.arange(40) // 10, np.arange(40) // 20, 0)


def test_a_relation_that_only_reflects_length_vanishes_with_length_held_fixed():
    random = np.random.default_rng(0)
    length = random.normal(size=2000)
    values, ratings = length + random.normal(size=(2, 2000))
    cues = np.repeat(length[:, None], len(surface.NAMES), axis=1)
    relation = associations.rating_relation(values, Examples(np.ones(2000), ratings, cues, np.arange(2000)))
    assert relation.spearman.low > 0.4
    assert abs(relation.length_fixed.value) < 0.08


@pytest.mark.parametrize(
    "targets",
    [
        ["label", "extra.macro"],
        ["extra.kind", "extra.macro_kind"],
        ["share.no", "extra.share_no"],
        ["rating", "extra.zero_filled"],
    ],
)
def test_no_two_metrics_of_an_experiment_share_a_key(targets):
    keys = [Metric.of(target, name).key(targets) for target in targets for name in DEFINITIONS]
    assert len(set(keys)) == len(keys)


@pytest.mark.parametrize(
    ("target", "name", "key", "title"),
    [
        ("label", "f1_macro", "f1_macro", "F1 (macro)"),
        ("extra.humor_mechanism", "f1_macro", "f1_macro_humor_mechanism", "F1 (macro), humor mechanism"),
        ("extra.kind", "f1:pun: on names", "f1_kind:pun: on names", "F1, kind, pun: on names"),
        ("extra.macro", "f1", "f1_extra.macro", "F1, macro"),
    ],
)
def test_a_metric_has_one_key_and_one_title(target, name, key, title):
    metric = Metric.of(target, name)
    assert (metric.key(["label", target]), metric.title) == (key, title)
