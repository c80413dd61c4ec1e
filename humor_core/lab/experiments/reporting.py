"""An experiment's last job: intervals, the evidence for tests, slices, and a look at each feature."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from humor_core.evaluation import metrics, slices
from humor_core.evaluation.plan import Plan, PlannedFeature
from humor_core.evaluation.report import Report, StoredEvidence, TargetEvidence
from humor_core.evaluation.significance import Evidence, bootstrap_weights
from humor_core.evaluation.summaries import FeatureSummary
from humor_core.evaluation.targets import Target
from humor_core.lab import experiments
from humor_core.lab.experiments import rows
from humor_core.lab.features import computing, variants
from humor_core.lab.features.frames import Frame
from humor_core.lab.jobs.attempts import Attempt
from humor_core.lab.jobs.kinds import Kind, Outcome, Payload
from humor_core.lab.store import db
from humor_core.lab.store.tables import Experiment, Fit, Score, Variant
from humor_core.specs import catalog


class Figure(NamedTuple):
    system: str
    test_dataset: str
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


class Input(NamedTuple):
    feature: PlannedFeature
    name: str
    values: np.ndarray


@dataclass
class Material:
    """What a report is made from. It covers the systems that have finished."""

    plan: Plan
    frame: Frame
    tested: np.ndarray
    scored: list[Scored]
    runs: dict[Figure, np.ndarray]
    """Each (seeds, folds)."""
    inputs: list[Input]
    descriptions: dict[str, list[str | None]]
    """Of each of a system's fits."""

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
                name = (
                    variants.label(session.get_one(Variant, feature.variant)) if feature.variant else feature.use.name
                )
                inputs[feature.variant or name] = Input(feature, name, rows.values_of(session, frame, feature))
        descriptions: dict[str, list[str | None]] = {system.name: [] for system in finished}
        for fit in session.scalars(select(Fit).where(Fit.experiment_id == experiment.id, Fit.fold >= 0)):
            descriptions.get(fit.system, []).append(fit.description)
        shape = len(plan.seeds), len(plan.evaluation.test_folds)
        runs: dict[Figure, np.ndarray] = defaultdict(lambda: np.full(shape, np.nan))
        scores = select(Score).filter_by(experiment_id=experiment.id, split="test")
        for score in session.scalars(scores.where(Score.system.in_(descriptions))):
            figure = Figure(score.system, score.test_dataset, score.target, score.metric)
            runs[figure][plan.seeds.index(score.seed), score.fold] = score.value
        tested = rows.parts_of(session, experiment, plan.seeds[0], frame) >= 0
        return cls(plan, frame, tested, scored, runs, list(inputs.values()), descriptions)

    @property
    def at_home(self) -> np.ndarray:
        return self.frame.datasets == self.plan.dataset


def run(attempt: Attempt, _: Payload) -> None:
    with db.transaction() as session:
        material = Material.load(session, experiments.get(session, attempt.experiment_id))
    attempt.progress(None, "resampling")
    resamples = {} if material.plan.evaluation.folds else _resamples(material)
    evidence = {figure: Evidence(runs, resamples.get(figure, np.empty(0))) for figure, runs in material.runs.items()}
    attempt.progress(None, "describing the features")
    report = Report(
        intervals=_intervals(evidence),
        evidence={target.name: _main_evidence(material.plan, target, evidence) for target in material.plan.targets},
        descriptions={system: Counter(own).most_common(1)[0][0] for system, own in material.descriptions.items()},
        features=_features(material),
        notes=list(_coverage_notes(material, attempt)),
    )
    slice_rows = [(attempt.experiment_id, *row) for row in _slices(material)]
    with attempt.finishing() as session:
        experiments.get(session, attempt.experiment_id).report = report.as_json()
        db.sql(session, "delete from slice_scores where experiment_id = :id", id=attempt.experiment_id)
        db.copy(session, "slice_scores", slice_rows)


def _resamples(material: Material) -> dict[Figure, np.ndarray]:
    frame, chunks = material.frame, defaultdict(list)
    for dataset in set(frame.datasets[material.tested]):
        chosen = material.tested & (frame.datasets == dataset)
        for weights in bootstrap_weights(frame.groups[chosen]):
            for own in material.scored:
                for metric, values in own.weighted(chosen, weights).items():
                    chunks[Figure(own.system, dataset, own.target.name, metric)].append(values)
    return {figure: np.concatenate(parts) for figure, parts in chunks.items()}


def _intervals(evidence: dict[Figure, Evidence]) -> dict[str, dict[str, dict[str, tuple[float, float]]]]:
    intervals: dict[str, dict[str, dict[str, tuple[float, float]]]] = defaultdict(lambda: defaultdict(dict))
    for figure, own in evidence.items():
        if estimate := own.estimate():
            least, most = metrics.bounds(figure.metric)
            name = metrics.figure_name(figure.target, figure.metric)
            intervals[figure.system][figure.test_dataset][name] = max(estimate.low, least), min(estimate.high, most)
    return intervals


def _main_evidence(plan: Plan, target: Target, evidence: dict[Figure, Evidence]) -> TargetEvidence:
    main = plan.dataset, target.name, target.main_metric(plan.evaluation)
    systems = {
        figure.system: StoredEvidence(runs=own.runs.round(7).tolist(), resamples=own.resamples.round(7).tolist())
        for figure, own in evidence.items()
        if figure[1:] == main
    }
    return TargetEvidence(metric=plan.main_figure(target), systems=systems)


def _features(material: Material) -> list[FeatureSummary]:
    from humor_core.evaluation import analysis  # SciPy is slow to import, and submitting needs only this module's kind

    examples = material.frame.against().take(material.at_home)
    return [
        analysis.describe_feature(own.feature.use.name, own.name, own.values[material.at_home, 0], examples)
        for own in material.inputs
        if own.values.shape[1] == 1
    ]


def _slices(material: Material) -> Iterator[tuple[Any, ...]]:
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
    from humor_core.features import coverage  # NLTK is slow to import

    texts = [text.text for text in material.frame.texts]
    for resource, own_uses in () if coverage.looks_english(texts) else uses.items():
        share = coverage.share_known(resource, texts, computing.context_for(own_uses[-1], attempt))
        if share < coverage.LOW:
            names = ", ".join(dict.fromkeys(use.name for use in own_uses))
            known = f"knows only {share:.0%} of these texts' words"
            yield f"{resource} is an English resource and {known}, so {names} says little here."


REPORT = Kind("report", Payload, Outcome, run)
