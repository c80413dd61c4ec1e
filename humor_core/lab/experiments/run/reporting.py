"""An experiment's last job: intervals, the evidence for tests, slices, and a look at each feature."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from humor_core.base.progress import Progress, no_progress
from humor_core.evaluation import metrics, slices
from humor_core.evaluation.plan import Plan, PlannedFeature
from humor_core.evaluation.report import Difference, Report, TargetEvidence
from humor_core.evaluation.stats import raters
from humor_core.evaluation.stats.resampling import Contest
from humor_core.evaluation.summaries import FeatureSummary
from humor_core.evaluation.targets import Target
from humor_core.lab import experiments
from humor_core.lab.experiments import rows
from humor_core.lab.experiments.run import fit_details
from humor_core.lab.experiments.run.fold import name_of
from humor_core.lab.features import computing
from humor_core.lab.features.frames import Frame
from humor_core.lab.jobs.attempts import Attempt
from humor_core.lab.jobs.kinds import Kind, Outcome, Payload
from humor_core.lab.store import db
from humor_core.lab.store.tables import Experiment, Fit, Score
from humor_core.specs import catalog

MIN_FOLD_ROWS = 5
"""In a smaller fold any system may well give all rows one answer."""


class Figure(NamedTuple):
    system: str
    dataset_id: int
    target: str
    metric: str


class Scored(NamedTuple):
    """A finished system's predictions of one target under each seed, against one truth."""

    system: str
    target: Target
    suffix: str
    gold: np.ndarray
    by_seed: list[np.ndarray]

    def weighted(self, chosen: np.ndarray, weights: np.ndarray) -> dict[str, np.ndarray]:
        """Each metric on the chosen rows under each row of weights, as a mean over seeds."""
        found = [self.target.weighted(self.gold[chosen], predicted[chosen], weights) for predicted in self.by_seed]
        return {metric + self.suffix: np.mean([own[metric] for own in found], axis=0) for metric in found[0]}


class Truth(NamedTuple):
    """What systems are scored against."""

    dataset_id: int
    target: Target
    suffix: str


class Input(NamedTuple):
    feature: PlannedFeature
    name: str
    values: np.ndarray


@dataclass
class Material:
    """What a report is made from. It covers the systems that have finished."""

    plan: Plan
    frame: Frame
    parts: list[np.ndarray]
    """Under each seed."""
    scored: list[Scored]
    runs: dict[Figure, np.ndarray]
    """Each (seeds, folds)."""
    inputs: list[Input]
    descriptions: dict[str, list[str | None]]
    """Of each of a system's fits."""
    near_copies: np.ndarray
    """Whether a test example has a near copy among the rows that were learned from: (examples,)."""

    @classmethod
    def load(cls, session: Session, experiment: Experiment) -> "Material":
        plan, frame = experiments.plan_of(experiment), rows.frame_of(session, experiment)
        finished = experiments.finished(session, experiment.id, plan)
        scored, inputs = [], {}
        for system in finished:
            by_seed = [rows.predictions_of(session, experiment.id, system, seed, frame) for seed in plan.seeds]
            for target in plan.targets_of(system):
                predicted = [own[target.name].predicted for own in by_seed]
                for suffix, gold in rows.truths(frame, plan, target).items():
                    scored.append(Scored(system.name, target, suffix, gold, predicted))
            for feature in system.features:
                name = name_of(session, feature)
                inputs[feature.variant or name] = Input(feature, name, rows.values_of(session, frame, feature))
        descriptions: dict[str, list[str | None]] = {system.name: [] for system in finished}
        fits = select(Fit).where(Fit.experiment_id == experiment.id, Fit.fold >= 0)
        for fit in session.scalars(fits.order_by(Fit.seed, Fit.fold)):
            descriptions.get(fit.system, []).append(fit.description)
        shape = len(plan.seeds), len(plan.evaluation.test_folds)
        runs: dict[Figure, np.ndarray] = defaultdict(lambda: np.full(shape, np.nan))
        scores = select(Score).filter_by(experiment_id=experiment.id, split="test")
        for score in session.scalars(scores.where(Score.system.in_(descriptions))):
            figure = Figure(score.system, score.test_dataset_id, score.target, score.metric)
            runs[figure][plan.seeds.index(score.seed), score.fold] = score.value
        parts = [rows.parts_of(session, experiment, seed, frame) for seed in plan.seeds]
        return cls(
            plan,
            frame,
            parts,
            scored,
            dict(runs),
            list(inputs.values()),
            descriptions,
            np.isin(frame.ids, experiment.near_copies),
        )

    @property
    def tested(self) -> np.ndarray:
        return self.parts[0] >= 0

    @property
    def at_home(self) -> np.ndarray:
        return self.frame.dataset_ids == self.plan.dataset_id


def run(attempt: Attempt, _: Payload) -> None:
    with db.transaction() as session:
        material = Material.load(session, experiments.get(session, attempt.experiment_id))
    report = conclude(material, attempt.progress)
    report.notes = list(_coverage_notes(material, attempt))
    slice_rows = list(slice_scores(material))
    with attempt.finishing() as session:
        experiments.get(session, attempt.experiment_id).report = report.as_json()
        store_slice_scores(session, attempt.experiment_id, slice_rows)
        fit_details.store_importances(session, attempt.experiment_id, material.plan)


def store_slice_scores(session: Session, experiment_id: int, slice_rows: Iterable[tuple[Any, ...]]) -> None:
    db.sql(session, "delete from slice_scores where experiment_id = :id", id=experiment_id)
    db.copy(session, "slice_scores", ((experiment_id, *row) for row in slice_rows))


def conclude(material: Material, progress: Progress = no_progress) -> Report:
    plan, report = material.plan, Report()
    for truth, contest in _contests(material):
        progress(None, f"resampling {truth.target.name}")
        runs = _runs_of(material, truth, contest)
        _add_intervals(report, truth, contest, runs)
        for metric, by_system in runs.items():
            if (truth.dataset_id, metric + truth.suffix) == (
                plan.dataset_id,
                truth.target.main_metric(plan.evaluation),
            ):
                report.evidence[truth.target.name] = TargetEvidence(
                    metric=plan.main_figure(truth.target),
                    groups=contest.groups,
                    means={name: float(np.nanmean(own)) for name, own in by_system.items() if np.isfinite(own).any()},
                    differences=_differences(contest, metric, by_system, progress),
                    constant=dict(_constant_systems(material, truth)),
                )
    progress(None, "describing the features")
    report.descriptions = {system: _commonest(own) for system, own in material.descriptions.items()}
    report.features = _features(material)
    _add_scores_without_near_copies(report, material)
    tested = material.frame.take(material.tested & material.at_home)
    extras = [row.extra for row in tested.rows]
    report.raters = [found for own in plan.targets if (found := raters.agreement(own, own.encode(tested), extras))]
    return report


def _contests(material: Material) -> Iterator[tuple[Truth, Contest]]:
    frame, rivals = material.frame, defaultdict(list)
    for own in material.scored:
        rivals[own.target.name, own.suffix].append(own)
    units = frame.units(material.plan.evaluation)
    for dataset_id in material.plan.test_dataset_ids:
        chosen = material.tested & (frame.dataset_ids == dataset_id)
        for scored in rivals.values():
            target, gold = scored[0].target, scored[0].gold[chosen]
            if target.known(gold).any():
                predictions = {own.system: [predicted[chosen] for predicted in own.by_seed] for own in scored}
                yield Truth(dataset_id, target, scored[0].suffix), Contest(target, gold, units[chosen], predictions)


def _runs_of(material: Material, truth: Truth, contest: Contest) -> dict[str, dict[str, np.ndarray]]:
    """The stored scores against one truth, by metric without its suffix, and by system."""
    runs: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for metric, system in product(contest.metrics, contest.tallies):
        figure = Figure(system, truth.dataset_id, truth.target.name, metric + truth.suffix)
        if figure in material.runs:
            runs[metric][system] = material.runs[figure]
    return runs


def _add_intervals(report: Report, truth: Truth, contest: Contest, runs: dict[str, dict[str, np.ndarray]]) -> None:
    for metric, by_system in runs.items():
        least, most = metrics.bounds(metric)
        name = metrics.figure_name(truth.target.name, metric + truth.suffix)
        for system, own in by_system.items():
            estimate = contest.evidence(system, metric, own).estimate()
            if estimate and np.isfinite(estimate.low):
                intervals = report.intervals.setdefault(system, {}).setdefault(truth.dataset_id, {})
                intervals[name] = max(estimate.low, least), min(estimate.high, most)


def _add_scores_without_near_copies(report: Report, material: Material) -> None:
    """As the stored scores are made: on each seed's and fold's test rows, and then the mean of those."""
    folds = material.plan.evaluation.test_folds
    for dataset_id, own in product(material.plan.test_dataset_ids, material.scored):
        kept, runs = (material.frame.dataset_ids == dataset_id) & ~material.near_copies, defaultdict(list)
        for (predicted, parts), fold in product(zip(own.by_seed, material.parts, strict=True), folds):
            chosen = kept & (parts == fold)
            if own.target.known(own.gold[chosen]).any():
                for metric, value in own.target.measure(own.gold[chosen], predicted[chosen]).items():
                    if (
                        value is not None
                        and Figure(own.system, dataset_id, own.target.name, metric + own.suffix) in material.runs
                    ):
                        runs[metrics.figure_name(own.target.name, metric + own.suffix)].append(value)
        figures = report.without_near_copies.setdefault(own.system, {}).setdefault(dataset_id, {})
        figures |= {name: float(np.mean(values)) for name, values in runs.items()}


def _differences(
    contest: Contest, metric: str, runs: dict[str, np.ndarray], progress: Progress
) -> dict[str, dict[str, Difference]]:
    """Of every pair, since a reader may choose any system as the reference."""
    found: dict[str, dict[str, Difference]] = defaultdict(dict)
    for first, second in combinations(runs, 2):
        progress(None, f"comparing {first} with the others")
        if difference := contest.difference(first, second, metric, runs):
            found[first][second] = difference
    return found


def _constant_systems(material: Material, truth: Truth) -> Iterator[tuple[str, str | None]]:
    folds = material.plan.evaluation.test_folds
    for own in material.scored:
        if (own.target.name, own.suffix) == (truth.target.name, truth.suffix):
            runs = [
                predicted[(parts == fold) & material.at_home & own.target.known(predicted)]
                for predicted, parts in zip(own.by_seed, material.parts, strict=True)
                for fold in folds
            ]
            if not all((run == run[:1]).all() for run in runs):
                continue
            answers = np.unique(np.concatenate([run[:1] for run in runs]), axis=0)
            if len(answers) == 1:
                yield own.system, own.target.show(answers[0])
            elif min(map(len, runs)) >= MIN_FOLD_ROWS:
                yield own.system, None


def _commonest(descriptions: list[str | None]) -> str | None:
    description, count = Counter(descriptions).most_common(1)[0]
    if description is None or count == len(descriptions):
        return description
    return f"{description}, in {count} of {len(descriptions)} runs"


def _features(material: Material) -> list[FeatureSummary]:
    from humor_core.evaluation.stats import (
        associations,  # SciPy is slow to import, and submitting needs only this module's kind
    )

    examples = material.frame.against().take(material.at_home)
    return associations.as_one_family(
        associations.describe_feature(own.feature.use.name, own.name, own.values[material.at_home, 0], examples)
        for own in material.inputs
        if own.values.shape[1] == 1
    )


def slice_scores(material: Material) -> Iterator[tuple[Any, ...]]:
    """Each metric on the test rows of all folds together, as a mean over seeds."""
    chosen = material.tested & material.at_home
    examples = material.frame.take(chosen).rows
    names = dict.fromkeys(name for row in examples for name in row.extra)
    columns = {"split": [row.split for row in examples]}
    columns |= {f"extra.{name}": [row.extra.get(name) for row in examples] for name in names}
    levels = list(slices.levels(material.frame.cues[chosen], columns))
    step = max(1, 4_000_000 // max(len(examples), 1))
    for chunk in (levels[start : start + step] for start in range(0, len(levels), step)):
        weights = np.array([within for _, _, within in chunk], dtype=float)
        for own in material.scored:
            sizes = (weights @ own.target.known(own.gold[chosen])).astype(int).tolist()
            for metric, means in own.weighted(chosen, weights).items():
                # Under weights the ranks are those of all rows, which for a slice would not be its Spearman.
                if not metric.startswith("spearman"):
                    for (name, level, _), size, mean in zip(chunk, sizes, means.tolist(), strict=True):
                        yield (
                            own.system,
                            name,
                            level,
                            own.target.name,
                            metric,
                            size,
                            mean if np.isfinite(mean) else None,
                        )


def _coverage_notes(material: Material, attempt: Attempt) -> Iterator[str]:
    uses = defaultdict(list)
    for own in material.inputs:
        if (feature := catalog.features().get(own.feature.use.name)) and feature.resource:
            uses[feature.resource].append(own.feature.use)
    if not uses:
        return
    from humor_core.features.lexical import coverage  # NLTK is slow to import

    texts = [text.text for text in material.frame.texts]
    for resource, own_uses in () if coverage.looks_english(texts) else uses.items():
        share = coverage.share_known(resource, texts, computing.context_for(own_uses[-1], attempt))
        if share < coverage.LOW:
            names = ", ".join(dict.fromkeys(use.name for use in own_uses))
            known = f"knows only {share:.0%} of these texts' words"
            yield f"{resource} is an English resource and {known}, so {names} says little here."


REPORT = Kind("report", Payload, Outcome, run)
