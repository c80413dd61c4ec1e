"""Simulated studies whose truth is known, judged by the lab's own statistics. Each trial draws new data."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from humor_core.evaluation import folds
from humor_core.evaluation.stats import associations
from humor_core.evaluation.stats.resampling import Resampler
from humor_core.evaluation.summaries import Examples
from humor_core.evaluation.targets import Binary

LABEL = Binary(name="label")
INPUTS = 3
TRAINING_ROWS = 800
"""Of a study with a test split."""


def most_false(trials):
    """The level, with a simulation's error: an exact test stays under it in a cell 999 times in 1,000."""
    return 0.05 + 3.1 * np.sqrt(0.05 * 0.95 / trials)


class Trial:
    """Two systems' predictions under each seed. `parts` has each seed's folds."""

    def __init__(
        self, gold, first, second, *, groups=None, parts=None, metric="accuracy", target=LABEL, learn=(True, True)
    ):
        parts = parts or [np.zeros(len(gold), dtype=int)] * len(first)
        self.resampler = Resampler(target, gold, np.arange(len(gold)) if groups is None else groups, {})
        self.metric, self.evidence = metric, {}
        for name, by_seed, learns in zip(("first", "second"), (first, second), learn, strict=True):
            runs = [
                [target.measure(gold[part == fold], predicted[part == fold])[metric] for fold in np.unique(part)]
                for predicted, part in zip(by_seed, parts, strict=True)
            ]
            resamples = self.resampler.add(name, by_seed)[metric]
            self.evidence[name] = self.resampler.bootstrap.evidence(
                metric, np.array(runs, dtype=float), resamples, learns=learns
            )

    @property
    def difference(self):
        return self.resampler.difference("first", "second", self.metric, self.evidence)

    @property
    def estimate(self):
        return self.evidence["first"].estimate()


def share_found(trials):
    return float(np.mean([bool(found := trial.difference) and found.p < 0.05 for trial in trials]))


@dataclass(frozen=True)
class Study:
    """Two nearest-centroid systems, each with three inputs of its own, on a balanced label."""

    accuracies: tuple = (0.7, 0.7)
    """What each would reach with endless training rows."""
    rows: int = 200
    folds: int | None = 5
    """None for a test split."""
    seeds: int = 1
    twins: bool = False
    """Each joke shares a group, and half the variance of its inputs, with a non-joke."""
    failing: float = 0.0
    """The share of trainings that fail, and then give one answer."""
    learn: tuple = (True, True)
    """A system that does not learn knows the best rule."""
    metric: str = "accuracy"

    def trial(self, number):
        random, size = np.random.default_rng(number), self.rows + (0 if self.folds else TRAINING_ROWS)
        gold, groups = np.arange(size) % 2.0, np.arange(size) // (2 if self.twins else 1)
        if self.folds:
            parts = [folds.deal(groups, gold, [1] * self.folds, seed) for seed in range(self.seeds)]
        else:
            parts = [np.where(np.arange(size) < self.rows, 0, folds.TRAIN)] * self.seeds
        predictions = []
        for accuracy, learns in zip(self.accuracies, self.learn, strict=True):
            shared, single = random.normal(size=(2, size, INPUTS))
            inputs = (shared[groups] + single) / 2**0.5 + (2 * gold[:, None] - 1) * ndtri(accuracy) / INPUTS**0.5
            scores = [self._scores(random, inputs, gold, part) if learns else inputs.sum(axis=1) for part in parts]
            predictions.append(
                [
                    values[: self.rows] if self.metric == "roc_auc" else (values[: self.rows] > 0) * 1.0
                    for values in scores
                ]
            )
        return Trial(
            gold[: self.rows],
            *predictions,
            groups=groups[: self.rows],
            parts=[part[: self.rows] for part in parts],
            metric=self.metric,
            target=LABEL.scorer_of(self.metric),
            learn=self.learn,
        )

    def _scores(self, random, inputs, gold, parts):
        scores = np.zeros(len(gold))
        for fold in range(self.folds or 1):
            train, test = parts != fold, parts == fold
            if not self.folds:  # so that seeds differ
                train &= random.random(len(gold)) < 0.8
            if random.random() >= self.failing:
                means = [inputs[train & (gold == value)].mean(axis=0) for value in (0, 1)]
                scores[test] = (inputs[test] - np.mean(means, axis=0)) @ (means[1] - means[0])
        return scores

    def share_found(self, trials):
        return share_found(map(self.trial, range(trials)))


def feature_share_found(trials, *, twins, singles=0, effect=0.0):
    """How often a feature is found to differ. Twins share nine tenths of its variance, and `effect` is in its SDs."""
    size = 2 * twins + singles
    labels, groups = np.arange(size) % 2.0, np.concatenate([np.arange(2 * twins) // 2, twins + np.arange(singles)])
    examples = Examples(labels, np.full(size, np.nan), np.zeros((size, 1)), groups)

    def p(trial):
        shared, single = np.random.default_rng(trial).normal(size=(2, size))
        return associations.separation(
            np.exp(0.9**0.5 * shared[groups] + 0.1**0.5 * single + effect * labels), examples
        ).p

    return float(np.mean([p(trial) < 0.05 for trial in range(trials)]))
