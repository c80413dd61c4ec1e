"""A report's arithmetic: intervals, the evidence for paired tests, and the scores on parts of the test rows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from humor_core.base.progress import Progress
from humor_core.evaluation.metrics import Metric, bounds
from humor_core.evaluation.plan import Plan
from humor_core.evaluation.report import Difference, Report, TargetEvidence
from humor_core.evaluation.slices import Level
from humor_core.evaluation.stats.resampling import Resampler
from humor_core.evaluation.targets import Target

MIN_FOLD_ROWS = 5
"""In a smaller fold any system may well give all rows one answer."""
WEIGHTS_AT_ONCE = 4_000_000
"""The size of the largest matrix of slices by examples."""


class ScoreKey(NamedTuple):
    system: str
    dataset_id: int
    target: str
    metric: str


class Predicted(NamedTuple):
    """A system's predictions of one target under each seed, with the gold that they are scored against."""

    system: str
    target: Target
    suffix: str
    """What this gold adds to the metrics' names: nothing, or `_zero_filled`."""
    gold: np.ndarray
    by_seed: list[np.ndarray]


class SliceScore(NamedTuple):
    system: str
    slice: str
    level: str
    target: str
    metric: str
    examples: int
    value: float | None


@dataclass
class Outputs:
    """What an experiment's finished systems have predicted and scored. Each array has a row for every example."""

    plan: Plan
    dataset_ids: np.ndarray
    groups: np.ndarray
    """Examples of one group are resampled together."""
    near_copies: np.ndarray
    """Whether an example has a near copy among the rows that were learned from."""
    parts: list[np.ndarray]
    """Under each seed, each example's fold, as `evaluation.folds` codes it."""
    predicted: list[Predicted]
    scores: dict[ScoreKey, np.ndarray]
    """The stored test scores, each (seeds, folds)."""

    def tested_on(self, dataset_id: int) -> np.ndarray:
        """Which examples are test rows of that dataset."""
        return (self.parts[0] >= 0) & (self.dataset_ids == dataset_id)

    def runs_of(self, predicted: Predicted, chosen: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each seed and fold, the gold and the predictions of its test rows among the chosen ones."""
        for values, parts in zip(predicted.by_seed, self.parts, strict=True):
            for fold in self.plan.evaluation.test_folds:
                yield predicted.gold[rows := chosen & (parts == fold)], values[rows]


def estimate(outputs: Outputs, progress: Progress) -> Report:
    """A report with the intervals, the evidence for tests, and the scores without near copies."""
    report, by_gold = Report(), defaultdict(list)
    for predicted in outputs.predicted:
        by_gold[predicted.target.name, predicted.suffix].append(predicted)
    for dataset_id, rivals in product(outputs.plan.test_dataset_ids, by_gold.values()):
        progress(None, f"resampling {rivals[0].target.name}")
        _resample(report, outputs, dataset_id, rivals, progress)
        for predicted in rivals:
            figures = report.without_near_copies.setdefault(predicted.system, {}).setdefault(dataset_id, {})
            figures |= _without_near_copies(outputs, dataset_id, predicted)
    return report


def _resample(report: Report, outputs: Outputs, dataset_id: int, rivals: list[Predicted], progress: Progress) -> None:
    """Add the intervals of systems that are scored against one gold, and their differences if it is the main one."""
    plan, tested, (_, target, suffix, gold, _) = outputs.plan, outputs.tested_on(dataset_id), rivals[0]
    if not target.known(gold[tested]).any():
        return
    predictions = {rival.system: [values[tested] for values in rival.by_seed] for rival in rivals}
    resampler = Resampler(target, gold[tested], outputs.groups[tested], predictions)
    for name in resampler.metrics:
        metric, (least, most) = Metric.of(target.name, name + suffix), bounds(name)
        keys = (ScoreKey(system, dataset_id, target.name, name + suffix) for system in predictions)
        scores = {key.system: outputs.scores[key] for key in keys if key in outputs.scores}
        for system, runs in scores.items():
            interval = resampler.evidence(system, name, runs).estimate()
            if interval and np.isfinite(interval.low):
                intervals = report.intervals.setdefault(system, {}).setdefault(dataset_id, {})
                intervals[plan.key_of(metric)] = max(interval.low, least), min(interval.high, most)
        if scores and (dataset_id, metric) == (plan.dataset_id, plan.main_metric(target)):
            report.evidence[target.name] = TargetEvidence(
                metric=plan.key_of(metric),
                groups=resampler.groups,
                means={system: float(np.nanmean(runs)) for system, runs in scores.items() if np.isfinite(runs).any()},
                differences=_differences(resampler, name, scores, progress),
                constant=dict(_constant_systems(outputs, rivals)),
            )


def _without_near_copies(outputs: Outputs, dataset_id: int, predicted: Predicted) -> dict[str, float]:
    """A system's metrics on the test rows with no near copy: for each seed and fold, and then the mean of those."""
    target, values_by_key = predicted.target, defaultdict(list)
    for gold, values in outputs.runs_of(predicted, (outputs.dataset_ids == dataset_id) & ~outputs.near_copies):
        for name, value in target.measure(gold, values).items() if target.known(gold).any() else ():
            score = ScoreKey(predicted.system, dataset_id, target.name, name + predicted.suffix)
            if value is not None and score in outputs.scores:
                values_by_key[outputs.plan.key_of(Metric.of(target.name, score.metric))].append(value)
    return {key: float(np.mean(values)) for key, values in values_by_key.items()}


def _differences(
    resampler: Resampler, metric: str, scores: dict[str, np.ndarray], progress: Progress
) -> dict[str, dict[str, Difference]]:
    """The difference between every two systems, since a reader may choose any as the reference."""
    differences: dict[str, dict[str, Difference]] = defaultdict(dict)
    for first, second in combinations(scores, 2):
        progress(None, f"comparing {first} with the others")
        if difference := resampler.difference(first, second, metric, scores):
            differences[first][second] = difference
    return differences


def _constant_systems(outputs: Outputs, rivals: list[Predicted]) -> Iterator[tuple[str, str | None]]:
    """Each system that gives all rows of a run one answer, with that answer if it is the same in all runs."""
    for rival in rivals:
        runs = outputs.runs_of(rival, outputs.dataset_ids == outputs.plan.dataset_id)
        answered = [values[rival.target.known(values)] for _, values in runs]
        if not all((values == values[:1]).all() for values in answered):
            continue
        answers = np.unique(np.concatenate([values[:1] for values in answered]), axis=0)
        if len(answers) == 1:
            yield rival.system, rival.target.show(answers[0])
        elif min(map(len, answered)) >= MIN_FOLD_ROWS:
            yield rival.system, None


def slice_scores(outputs: Outputs, levels: Sequence[Level]) -> Iterator[SliceScore]:
    """Each metric on each level's test rows, of all folds together, as a mean over seeds."""
    tested = outputs.tested_on(outputs.plan.dataset_id)
    step = max(1, WEIGHTS_AT_ONCE // max(int(tested.sum()), 1))
    for chunk in (levels[start : start + step] for start in range(0, len(levels), step)):
        weights = np.array([level.members for level in chunk], dtype=float)
        for system, target, suffix, gold, by_seed in outputs.predicted:
            sizes = (weights @ target.known(gold[tested])).astype(int).tolist()
            seeds = [target.weighted(gold[tested], values[tested], weights) for values in by_seed]
            # Under weights the ranks are those of all rows, which for a slice would not be its Spearman.
            for name in (name for name in seeds[0] if name != "spearman"):
                means = np.mean([metrics[name] for metrics in seeds], axis=0).tolist()
                for level, size, mean in zip(chunk, sizes, means, strict=True):
                    value = mean if np.isfinite(mean) else None
                    yield SliceScore(system, level.slice, level.name, target.name, name + suffix, size, value)
