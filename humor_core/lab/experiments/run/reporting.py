"""An experiment's last job, which stores its report, its slices and its features' importances."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from humor_core.base.progress import Progress, no_progress
from humor_core.evaluation import slices
from humor_core.evaluation.plan import PlannedFeature
from humor_core.evaluation.report import Report
from humor_core.evaluation.stats import estimation, raters
from humor_core.evaluation.stats.estimation import Outputs, Predicted, ScoreKey, SliceScore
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


class Input(NamedTuple):
    """A feature that some system reads, with its values for all examples."""

    feature: PlannedFeature
    name: str
    values: np.ndarray


@dataclass
class Material:
    """What a report is made from. It covers the systems that have finished."""

    frame: Frame
    outputs: Outputs
    inputs: list[Input]
    descriptions: dict[str, list[str | None]]
    """What each fit of a system says that it has learned."""

    @classmethod
    def load(cls, session: Session, experiment: Experiment) -> "Material":
        plan, frame = experiments.plan_of(experiment), rows.frame_of(session, experiment)
        finished = experiments.finished(session, experiment.id, plan)
        predicted, inputs = [], {}
        for system in finished:
            by_seed = [rows.predictions_of(session, experiment.id, system, seed, frame) for seed in plan.seeds]
            for target in plan.targets_of(system):
                values = [predictions[target.name].predicted for predictions in by_seed]
                for suffix, gold in rows.truths(frame, plan, target).items():
                    predicted.append(Predicted(system.name, target, suffix, gold, values))
            for feature in system.features:
                name = name_of(session, feature)
                inputs[feature.variant or name] = Input(feature, name, rows.values_of(session, frame, feature))
        descriptions: dict[str, list[str | None]] = {system.name: [] for system in finished}
        fits = select(Fit).where(Fit.experiment_id == experiment.id, Fit.fold >= 0)
        for fit in session.scalars(fits.order_by(Fit.seed, Fit.fold)):
            descriptions.get(fit.system, []).append(fit.description)
        shape = len(plan.seeds), len(plan.evaluation.test_folds)
        scores: dict[ScoreKey, np.ndarray] = defaultdict(lambda: np.full(shape, np.nan))
        test_scores = select(Score).filter_by(experiment_id=experiment.id, split="test")
        for score in session.scalars(test_scores.where(Score.system.in_(descriptions))):
            key = ScoreKey(score.system, score.test_dataset_id, score.target, score.metric)
            scores[key][plan.seeds.index(score.seed), score.fold] = score.value
        parts = [rows.parts_of(session, experiment, seed, frame) for seed in plan.seeds]
        groups, near_copies = frame.units(plan.evaluation), np.isin(frame.ids, experiment.near_copies)
        outputs = Outputs(plan, frame.dataset_ids, groups, near_copies, parts, predicted, dict(scores))
        return cls(frame, outputs, list(inputs.values()), descriptions)

    @property
    def tested(self) -> np.ndarray:
        """Which examples are test rows of the experiment's main dataset."""
        return self.outputs.tested_on(self.outputs.plan.dataset_id)


def run(attempt: Attempt, _: Payload) -> None:
    with db.transaction() as session:
        material = Material.load(session, experiments.get(session, attempt.experiment_id))
    report = conclude(material, attempt.progress)
    report.notes = list(_coverage_notes(material, attempt))
    scores = list(slice_scores(material))
    with attempt.finishing() as session:
        experiments.get(session, attempt.experiment_id).report = report.as_json()
        store_slice_scores(session, attempt.experiment_id, scores)
        fit_details.store_importances(session, attempt.experiment_id, material.outputs.plan)


def conclude(material: Material, progress: Progress = no_progress) -> Report:
    """The whole report, but for its notes."""
    from humor_core.evaluation.stats import associations  # SciPy is slow to import

    plan, report = material.outputs.plan, estimation.estimate(material.outputs, progress)
    progress(None, "describing the features")
    report.descriptions = {system: _commonest(texts) for system, texts in material.descriptions.items()}
    at_home = material.frame.dataset_ids == plan.dataset_id
    examples = material.frame.against().take(at_home)
    report.features = associations.as_one_family(
        associations.describe_feature(feature.use.name, name, values[at_home, 0], examples)
        for feature, name, values in material.inputs
        if values.shape[1] == 1
    )
    tested = material.frame.take(material.tested)
    extras, names = [row.extra for row in tested.rows], [target.name for target in plan.targets]
    agreements = (raters.agreement(target, target.encode(tested), extras, names) for target in plan.targets)
    report.raters = list(filter(None, agreements))
    return report


def slice_scores(material: Material) -> Iterator[SliceScore]:
    """The scores by surface cue, length, split and each other column of the test rows."""
    examples = material.frame.take(material.tested).rows
    names = dict.fromkeys(name for row in examples for name in row.extra)
    columns = {"split": [row.split for row in examples]}
    columns |= {f"extra.{name}": [row.extra.get(name) for row in examples] for name in names}
    return estimation.slice_scores(material.outputs, list(slices.levels(material.frame.cues[material.tested], columns)))


def store_slice_scores(session: Session, experiment_id: int, scores: Iterable[SliceScore]) -> None:
    """Replace an experiment's rows of `lab.slices`."""
    db.sql(session, "delete from slice_scores where experiment_id = :id", id=experiment_id)
    db.copy(session, "slice_scores", ((experiment_id, *score) for score in scores))


def _commonest(descriptions: list[str | None]) -> str | None:
    description, count = Counter(descriptions).most_common(1)[0]
    if description is None or count == len(descriptions):
        return description
    return f"{description}, in {count} of {len(descriptions)} runs"


def _coverage_notes(material: Material, attempt: Attempt) -> Iterator[str]:
    """A warning for each English resource that knows few of the texts' words."""
    uses_by_resource = defaultdict(list)
    for use in (used.feature.use for used in material.inputs):
        if (feature := catalog.features().get(use.name)) and feature.resource:
            uses_by_resource[feature.resource].append(use)
    if not uses_by_resource:
        return
    from humor_core.features.lexical import coverage  # NLTK is slow to import

    texts = [text.text for text in material.frame.texts]
    for resource, uses in () if coverage.looks_english(texts) else uses_by_resource.items():
        share = coverage.share_known(resource, texts, computing.context_for(uses[-1], attempt))
        if share < coverage.LOW:
            names = ", ".join(dict.fromkeys(use.name for use in uses))
            known = f"knows only {share:.0%} of these texts' words"
            yield f"{resource} is an English resource and {known}, so {names} says little here."


REPORT = Kind("report", Payload, Outcome, run)
