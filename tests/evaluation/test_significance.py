"""The statistics, by simulation. Each trial draws new data, and trains and tests two systems on it."""

import numpy as np
import pytest

from humor_core.evaluation import folds
from humor_core.evaluation.significance import Evidence, bootstrap_weights, holm
from humor_core.evaluation.targets import Binary

TRIALS = 300
LABEL = Binary(name="label")


def accuracies(x, y, parts):
    """Of a nearest-mean classifier, in each fold."""
    found = []
    for fold in range(parts.max() + 1):
        train, test = parts != fold, parts == fold
        means = [x[train & (y == value)].mean(axis=0) for value in (0, 1)]
        found.append(np.mean(((x[test] - np.mean(means, axis=0)) @ (means[1] - means[0]) > 0) == y[test]))
    return found


def cross_validated(trial, signals, seeds=1):
    random, y = np.random.default_rng(trial), np.arange(300) % 2
    partitions = [folds.deal(np.arange(300), y, [1] * 10, seed) for seed in range(seeds)]
    inputs = [random.normal(size=(300, 3)) + signal * y[:, None] for signal in signals]
    return [Evidence(np.array([accuracies(x, y, parts) for parts in partitions]), np.empty(0)) for x in inputs]


@pytest.fixture(scope="module")
def weights():
    return np.vstack(list(bootstrap_weights(np.arange(500))))


def on_test_split(trial, rates, weights, seeds=1, luck=0.0):
    """Systems that are right at these rates, which vary by `luck` from seed to seed."""
    random, gold = np.random.default_rng(trial), np.arange(500.0) % 2
    found = []
    for rate in rates:
        runs = [np.where(random.random(500) < random.normal(rate, luck), gold, 1 - gold) for _ in range(seeds)]
        resamples = np.mean([LABEL.weighted(gold, run, weights)["f1"] for run in runs], axis=0)
        found.append(Evidence(np.array([[LABEL.measure(gold, run)["f1"]] for run in runs]), resamples))
    return found


def share_found(pairs):
    return np.mean([(first - second).estimate().p < 0.05 for first, second in pairs])


@pytest.mark.parametrize("seeds", [1, 3])
def test_folds_rarely_find_a_difference_between_equal_systems(seeds):
    assert share_found(cross_validated(trial, (0.6, 0.6), seeds) for trial in range(TRIALS)) < 0.07


def test_folds_find_a_planted_gain():
    assert share_found(cross_validated(trial, (1.3, 0.5)) for trial in range(50)) > 0.85


@pytest.mark.parametrize(("seeds", "luck"), [(1, 0), (3, 0.03)])
def test_the_bootstrap_rarely_finds_a_difference_between_equal_systems(weights, seeds, luck):
    assert share_found(on_test_split(trial, (0.8, 0.8), weights, seeds, luck) for trial in range(TRIALS)) < 0.08


def test_the_bootstrap_finds_a_planted_gain(weights):
    assert share_found(on_test_split(trial, (0.9, 0.8), weights) for trial in range(50)) > 0.85


def test_labels_that_owe_nothing_to_the_inputs_give_chance():
    estimates = [cross_validated(trial, [0])[0].estimate() for trial in range(TRIALS)]
    assert np.mean([own.mean for own in estimates]) == pytest.approx(0.5, abs=0.01)
    assert np.mean([own.low < 0.5 < own.high for own in estimates]) > 0.9


def test_holms_correction():
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])
