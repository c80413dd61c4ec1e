"""Permutation importance: how much worse a trained system does on its test rows once a feature is shuffled."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from humor_core.evaluation import metrics
from humor_core.evaluation.predictions import Predictions
from humor_core.evaluation.stats.resampling import RESAMPLES
from humor_core.evaluation.stats.significance import Estimate, Evidence
from humor_core.evaluation.targets import Target

REPEATS = 10
ENOUGH_ROWS = 20_000
"""A large test set is shuffled less often: about this many rows are predicted for each feature."""


class Scoring(NamedTuple):
    """The metric that a loss is measured in, with the target's scorer of it and the test rows' truth."""

    target: Target
    truth: np.ndarray
    metric: str


class Loss(NamedTuple):
    """What one run loses without one feature. Above 0 is worse, whichever way the metric runs."""

    target: str
    feature: str
    value: float
    resamples: np.ndarray
    """The same on each bootstrap resample of the run's test groups."""
    groups: int


def losses(
    predict: Callable[[np.ndarray], Predictions],
    inputs: np.ndarray,
    columns: Mapping[str, slice],
    scorings: Sequence[Scoring],
    groups: np.ndarray,
    fold: int,
) -> Iterator[Loss]:
    """One run's loss for each target and feature.

    `columns` has each feature's columns among `inputs` (examples, inputs). A vector is shuffled as a whole.
    """
    random, repeats = np.random.default_rng([fold, 1]), int(np.clip(ENOUGH_ROWS // len(inputs), 1, REPEATS))
    by_group = np.argsort(groups, kind="stable")
    starts = np.unique(groups[by_group], return_index=True)[1]

    def sums(values: np.ndarray) -> list[np.ndarray]:
        """For each target, (groups, sums)."""
        predictions = predict(values)
        tallies = [
            target.tallies(truth, target.scored_values(predictions[target.name])) for target, truth, _ in scorings
        ]
        return [np.add.reduceat(tally[by_group], starts, dtype=float) for tally in tallies]

    def shuffled(feature_columns: slice) -> np.ndarray:
        values = inputs.copy()
        values[:, feature_columns] = inputs[random.permutation(len(inputs)), feature_columns]
        return values

    versions = [sums(inputs)]
    for feature_columns in columns.values():
        rounds = [sums(shuffled(feature_columns)) for _ in range(repeats)]
        versions.append([np.mean(of_target, axis=0) for of_target in zip(*rounds, strict=True)])
    for (target, truth, metric), tallies in zip(scorings, zip(*versions, strict=True), strict=True):
        scored = np.add.reduceat(target.known(truth)[by_group], starts) > 0
        if scored.any():
            resampled = _resampled(np.array(tallies)[:, scored], fold)
            intact, *without = (metrics.gain(metric) * target.metrics_of(sums)[metric] for sums in resampled)
            for feature, values in zip(columns, without, strict=True):
                lost = intact - values
                yield Loss(target.name, feature, float(lost[0]), lost[1:], int(scored.sum()))


def _resampled(tallies: np.ndarray, fold: int) -> np.ndarray:
    """From (versions, groups, sums) to (versions, 1 + resamples, sums). The first has each group once."""
    random, size = np.random.default_rng([fold, 2]), tallies.shape[1]
    chunks, step = [tallies.sum(axis=1, keepdims=True)], max(1, 4_000_000 // size)
    for start in range(0, RESAMPLES, step):
        draws = random.integers(size, size=(min(step, RESAMPLES - start), size))
        chunks.append(np.array([np.bincount(row, minlength=size) for row in draws], dtype=float) @ tallies)
    return np.concatenate(chunks, axis=1)


def estimate(runs: Sequence[Sequence[Loss | None]], metric: str) -> Estimate | None:
    """A feature's importance, from its loss under each seed in each fold. Its interval is made as a metric's is."""
    values = np.array([[np.nan if loss is None else loss.value for loss in folds] for folds in runs])
    # Seeds share a test split and its resamples. Under folds each seed tests the same rows again, and adds no groups.
    on_split = values.shape[1] == 1
    drawn = [loss for folds in (runs if on_split else runs[:1]) for loss in folds if loss and np.isfinite(loss.value)]
    if not drawn:
        return None
    groups = drawn[0].groups if on_split else sum(loss.groups for loss in drawn)
    bounded = bool(np.isfinite(metrics.bounds(metric)).all())
    return Evidence(values, np.mean([loss.resamples for loss in drawn], axis=0), groups, bounded).estimate()
