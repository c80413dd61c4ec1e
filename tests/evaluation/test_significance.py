"""The statistics, by simulation and against exact tests. Each trial draws new data for two systems."""

import numpy as np
import pytest
from scipy import stats

from humor_core.evaluation.stats.resampling import BLOCKS
from humor_core.evaluation.stats.significance import detectable, holm
from humor_core.evaluation.targets import Number
from tests.simulations import Study, Trial, feature_share_found, most_false, share_found

TRIALS = 200
MOST_FALSE = most_false(TRIALS)
RATING = Number(name="rating")


def on_test_split(trial, rates, *, groups=500, size=1, seeds=1, luck=0.0, metric="f1"):
    """Systems that are right at these rates, which vary by `luck` from seed to seed. A group's rows go together."""
    random, group_of = np.random.default_rng(trial), np.arange(groups).repeat(size)
    gold = np.arange(groups * size) % 2.0

    def run(rate):
        draws = np.where(random.random(len(gold)) < 0.7, random.random(groups)[group_of], random.random(len(gold)))
        return np.where(draws < random.normal(rate, luck), gold, 1 - gold)

    return Trial(gold, *([run(rate) for _ in range(seeds)] for rate in rates), groups=group_of, metric=metric)


EQUAL_SYSTEMS = [
    Study(rows=8, folds=2),
    Study(rows=12, folds=2, seeds=5),
    Study(rows=60, folds=3),
    Study(folds=10),
    Study(seeds=3),
    Study((0.5, 0.5)),
    Study((0.5, 0.5), learn=(True, False)),
    Study(learn=(False, False)),
    Study(twins=True, folds=3),
    Study(twins=True, folds=None),
    Study((0.8, 0.8), failing=0.2),
    Study((0.8, 0.8), failing=0.2, folds=None, seeds=3),
    Study(metric="roc_auc", folds=None),
]


@pytest.mark.parametrize("study", EQUAL_SYSTEMS, ids=str)
def test_equal_systems_are_found_to_differ_no_more_often_than_the_level(study):
    assert study.share_found(TRIALS) <= MOST_FALSE


@pytest.mark.parametrize(
    ("study", "least"),
    [(Study((0.8, 0.55)), 0.9), (Study((0.8, 0.7), rows=1000), 0.85), (Study((0.8, 0.55), folds=2), 0.7)],
    ids=str,
)
def test_folds_find_a_planted_gain(study, least):
    assert study.share_found(100) >= least


def test_systems_that_learn_nothing_pay_nothing_for_folds():
    gold, random = np.arange(200) % 2.0, np.random.default_rng(0)
    given = [[np.where(random.random(200) < rate, gold, 1 - gold)] for rate in (0.8, 0.65)]
    folds = [np.arange(200) // 2 % 5]
    on_split, untrained = (Trial(gold, *given, parts=parts, learn=(False, False)) for parts in (None, folds))
    assert untrained.difference.p == pytest.approx(on_split.difference.p)
    assert untrained.estimate.low == pytest.approx(on_split.estimate.low)
    one_learns, both_learn = (Trial(gold, *given, parts=folds, learn=(True, learns)) for learns in (False, True))
    assert untrained.difference.high < one_learns.difference.high < both_learn.difference.high


def test_the_difference_that_is_called_detectable_is_found_four_times_in_five():
    tests = [on_test_split(trial, (0.7, 0.7), metric="accuracy").difference for trial in range(10)]
    size = np.mean([detectable(test.standard_error, test.freedom, tests=1) for test in tests])
    trials = (on_test_split(trial, (0.7 + size / 2, 0.7 - size / 2), metric="accuracy") for trial in range(TRIALS))
    assert share_found(trials) == pytest.approx(0.8, abs=0.09)


def test_groups_that_are_dealt_into_blocks_keep_their_variance_and_their_count():
    trial = on_test_split(0, (0.8, 0.78), groups=5 * BLOCKS, metric="accuracy")
    share = trial.estimate.mean
    assert trial.estimate.standard_error == pytest.approx(np.sqrt(share * (1 - share) / 5 / BLOCKS), rel=0.08)
    assert trial.difference.differing_groups > BLOCKS / 2


@pytest.mark.parametrize(("twins", "singles"), [(100, 0), (50, 100), (3, 100)])
def test_a_feature_is_found_to_differ_no_more_often_than_the_level(twins, singles):
    assert feature_share_found(TRIALS, twins=twins, singles=singles) <= MOST_FALSE


def test_twins_show_an_effect_that_as_many_single_rows_do_not():
    assert feature_share_found(50, twins=100, effect=0.2) > 0.9
    assert feature_share_found(50, twins=0, singles=200, effect=0.2) < 0.5


@pytest.mark.parametrize("groups", [2, 5, 10, 30, 100, 1000])
def test_a_test_split_finds_a_difference_between_equal_systems_no_more_often_than_the_level(groups):
    trials = (on_test_split(trial, (0.7, 0.7), groups=groups, size=4) for trial in range(TRIALS))
    assert share_found(trials) <= MOST_FALSE


def test_the_luck_of_seeds_is_no_difference():
    trials = (on_test_split(trial, (0.8, 0.8), groups=200, seeds=3, luck=0.05) for trial in range(TRIALS))
    assert share_found(trials) <= MOST_FALSE


@pytest.mark.parametrize("groups", [3, 8, 50])
def test_equal_errors_in_a_rating_are_no_difference(groups):
    def trial(seed):
        gold, *errors = np.random.default_rng(seed).standard_t(3, size=(3, groups))
        return Trial(gold, *([gold + error] for error in errors), metric="rmse", target=RATING)

    assert share_found(map(trial, range(TRIALS))) <= MOST_FALSE


def test_a_gain_of_five_points_on_3000_examples_is_found():
    assert share_found(on_test_split(trial, (0.8, 0.75), groups=3000, metric="accuracy") for trial in range(20)) >= 0.9


def test_a_large_gain_has_a_p_value_that_survives_a_correction_for_many_systems():
    assert on_test_split(0, (0.9, 0.6)).difference.p < 1e-6


def test_two_rows_of_one_group_tell_nothing():
    gold = np.array([0.0, 1])
    found = Trial(gold, [gold], [1 - gold], groups=np.zeros(2)).difference
    assert (found.mean, found.low, found.high, found.p) == (1, -1, 1, 1)


@pytest.mark.parametrize(("wins", "losses"), [(4, 0), (6, 0), (9, 2)])
def test_few_discordant_rows_get_at_least_the_p_value_of_mcnemars_exact_test(wins, losses):
    gold, rows = np.arange(wins + losses + 4) % 2.0, np.arange(wins + losses + 4)
    first, second = (np.where(wrong, 1 - gold, gold) for wrong in (rows >= wins + 4, rows < wins))
    found = Trial(gold, [first], [second]).difference
    assert found.p == pytest.approx(stats.binomtest(wins, wins + losses).pvalue)
    assert (found.low <= 0) == (found.p >= 0.05)
    assert found.differing_groups == wins + losses


def test_two_folds_with_equal_differences_are_no_finding():
    gold, rows = np.arange(20) % 2.0, np.arange(20)
    found = Trial(gold, [gold], [np.where(rows % 10 < 2, 1 - gold, gold)], parts=[rows // 10]).difference
    assert found.low < 0 < found.mean < found.high
    assert found.p > 0.05


def test_a_perfect_score_on_eight_rows_has_the_exact_interval():
    gold = np.arange(8) % 2.0
    exact = stats.binomtest(8, 8).proportion_ci()
    assert Trial(gold, [gold], [gold]).estimate.low == pytest.approx(exact.low)


def test_labels_that_owe_nothing_to_the_inputs_give_chance():
    estimates = [Study((0.5, 0.5), folds=10).trial(trial).estimate for trial in range(TRIALS)]
    assert np.mean([estimate.mean for estimate in estimates]) == pytest.approx(0.5, abs=0.01)
    assert np.mean([estimate.low < 0.5 < estimate.high for estimate in estimates]) > 0.9


def test_holms_correction():
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])
