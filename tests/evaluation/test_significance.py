"""The statistics, by simulation and against exact tests. Each trial draws new data for two systems."""

import numpy as np
import pytest
from scipy import stats

from humor_core.evaluation import folds
from humor_core.evaluation.stats.resampling import Resampler
from humor_core.evaluation.stats.significance import holm
from humor_core.evaluation.targets import Binary, Number

TRIALS = 300
MOST_FALSE = 0.05 + 2.6 * np.sqrt(0.05 * 0.95 / TRIALS)
"""The level, with the simulations' own error: an exact test stays under it in all fifteen, 19 times in 20."""
LABEL, RATING = Binary(name="label"), Number(name="rating")


class Trial:
    """Two systems' predictions under each seed. `parts` has each seed's folds."""

    def __init__(self, gold, first, second, *, groups=None, parts=None, metric="accuracy", target=LABEL):
        predictions = {"first": first, "second": second}
        parts = parts or [np.zeros(len(gold), dtype=int)] * len(first)
        self.contest = Resampler(target, gold, np.arange(len(gold)) if groups is None else groups, predictions)
        self.metric, self.runs = metric, {}
        for name, by_seed in predictions.items():
            scores = [
                target.weighted(gold, predicted, part == np.unique(part)[:, None])[metric]
                for predicted, part in zip(by_seed, parts, strict=True)
            ]
            self.runs[name] = np.array(scores)

    @property
    def difference(self):
        return self.contest.difference("first", "second", self.metric, self.runs)

    @property
    def estimate(self):
        return self.contest.evidence("first", self.metric, self.runs["first"]).estimate()


def nearest_mean(x, y, parts):
    predicted = np.empty(len(y))
    for fold in range(parts.max() + 1):
        train, test = parts != fold, parts == fold
        means = [x[train & (y == value)].mean(axis=0) for value in (0, 1)]
        predicted[test] = (x[test] - np.mean(means, axis=0)) @ (means[1] - means[0]) > 0
    return predicted


def cross_validated(trial, signals, *, seeds=1, rows=300, count=10):
    random, y = np.random.default_rng(trial), np.arange(rows) % 2.0
    parts = [folds.deal(np.arange(rows), y, [1] * count, seed) for seed in range(seeds)]
    inputs = [random.normal(size=(rows, 3)) + signal * y[:, None] for signal in signals]
    return Trial(y, *([nearest_mean(x, y, folds) for folds in parts] for x in inputs), parts=parts)


def on_test_split(trial, rates, *, groups=500, size=1, seeds=1, luck=0.0, metric="f1"):
    """Systems that are right at these rates, which vary by `luck` from seed to seed. A group's rows go together."""
    random, group_of = np.random.default_rng(trial), np.arange(groups).repeat(size)
    gold = np.arange(groups * size) % 2.0

    def run(rate):
        draws = np.where(random.random(len(gold)) < 0.7, random.random(groups)[group_of], random.random(len(gold)))
        return np.where(draws < random.normal(rate, luck), gold, 1 - gold)

    return Trial(gold, *([run(rate) for _ in range(seeds)] for rate in rates), groups=group_of, metric=metric)


def share_found(trials):
    return np.mean([bool(found := trial.difference) and found.p < 0.05 for trial in trials])


@pytest.mark.parametrize(("rows", "count", "seeds"), [(8, 2, 1), (12, 2, 5), (60, 3, 1), (200, 10, 1), (200, 10, 3)])
def test_folds_find_a_difference_between_equal_systems_no_more_often_than_the_level(rows, count, seeds):
    trials = (cross_validated(trial, (0.6, 0.6), rows=rows, count=count, seeds=seeds) for trial in range(TRIALS))
    assert share_found(trials) <= MOST_FALSE


def test_folds_find_a_planted_gain():
    assert share_found(cross_validated(trial, (1.3, 0.5)) for trial in range(50)) > 0.85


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
    estimates = [cross_validated(trial, (0, 0), rows=200).estimate for trial in range(TRIALS)]
    assert np.mean([estimate.mean for estimate in estimates]) == pytest.approx(0.5, abs=0.01)
    assert np.mean([estimate.low < 0.5 < estimate.high for estimate in estimates]) > 0.9


def test_holms_correction():
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])
