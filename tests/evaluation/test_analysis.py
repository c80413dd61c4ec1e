import numpy as np
import pytest
from sklearn.metrics import f1_score, roc_auc_score

from humor_core.evaluation.cue_rules import best_cut
from humor_core.evaluation.stats import associations
from humor_core.evaluation.summaries import Examples
from humor_core.features import surface
from humor_core.render import reports


def examples(labels, groups, ratings=None):
    ratings = np.full(len(labels), np.nan) if ratings is None else ratings
    return Examples(np.asarray(labels, dtype=float), ratings, np.zeros((len(labels), len(surface.NAMES))), groups)


def test_copies_of_a_text_count_once_in_a_features_test():
    values, labels = np.array([3.0, 5, 7, 6.2, 1, 2, 4, 6.5]), np.array([1] * 4 + [0] * 4)
    once = associations.separation(values, examples(labels, np.arange(8)))
    copied = associations.separation(values.repeat(10), examples(labels.repeat(10), np.arange(8).repeat(10)))
    assert copied.auc == pytest.approx(roc_auc_score(labels, values))
    assert copied.p == once.p == pytest.approx(0.3429, abs=1e-4)


def test_larger_groups_in_one_class_do_not_make_a_skewed_feature_separate():
    labels, groups = np.repeat([1, 0], [200, 1000]), np.concatenate([np.arange(200), 200 + np.arange(1000) // 5])
    found = [
        associations.separation(np.random.default_rng(trial).lognormal(size=1200), examples(labels, groups)).p < 0.05
        for trial in range(100)
    ]
    assert np.mean(found) < 0.15


def test_copies_do_not_narrow_a_correlations_interval():
    values, ratings = np.random.default_rng(0).normal(size=(2, 12))
    once = associations.rating_relation(values, examples(np.ones(12), np.arange(12), ratings))
    copied = associations.rating_relation(
        values.repeat(9), examples(np.ones(108), np.arange(108) // 9, ratings.repeat(9))
    )
    assert (copied.p, copied.spearman.low) == pytest.approx((once.p, once.spearman.low))


def test_among_many_noise_features_none_follows_the_rating():
    random = np.random.default_rng(0)
    rated = examples(np.ones(50), np.arange(50), random.normal(size=50))
    alone = [associations.describe_feature("noise", "noise", random.normal(size=50), rated) for _ in range(60)]
    assert min(feature.rating.p for feature in alone) < 0.05
    assert all(
        "no clear relation" in reports.of_rating("noise", feature.rating)
        for feature in associations.as_one_family(alone)
    )


@pytest.mark.parametrize("seed", range(5))
def test_the_best_cut_by_f1_is_that_of_a_plain_search(seed):
    values, labels = np.random.default_rng(seed).integers([[6], [2]], size=(2, 40)).astype(float)
    rules = [(values > level) == above for level in np.unique(values)[:-1] for above in (True, False)]
    cut = best_cut(values, labels, "f1")
    assert cut.score == pytest.approx(max(f1_score(labels, rule) for rule in rules))
    assert f1_score(labels, (values > cut.threshold) == cut.above) == pytest.approx(cut.score)


def test_a_constant_cue_has_no_rule():
    assert best_cut(np.zeros(4), np.array([1.0, 1, 1, 0])) is None
