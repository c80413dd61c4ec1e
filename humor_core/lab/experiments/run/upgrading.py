"""Experiments that an earlier release ran. What is missing or outdated is made from their predictions."""

import numpy as np
from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from humor_core.evaluation import report
from humor_core.lab import experiments
from humor_core.lab.experiments import leak_counts, rows
from humor_core.lab.experiments.run import reporting
from humor_core.lab.experiments.run.fold import Fold
from humor_core.lab.store import db
from humor_core.lab.store.tables import Experiment, Fit, Score


def bring_all_up_to_date(session: Session) -> None:
    """The last step of an upgrade, after the migrations."""
    db.allow_slow_work(session)
    for experiment_id in session.scalars(select(Experiment.id).order_by(Experiment.id)).all():
        bring_up_to_date(session, experiments.get(session, experiment_id))
        session.flush()


def bring_up_to_date(session: Session, experiment: Experiment) -> None:
    """Compute an experiment's leaks, scores and report again, where they are missing or outdated."""
    # A migration leaves the leaks empty. Those of a new experiment are null until its examples have been chosen.
    if experiment.leaks == {}:
        experiment.leaks, experiment.near_copies = leak_counts.measure(session, experiment)
    _restore_scores(session, experiment)
    if experiment.report is not None and experiment.report.get("version", 1) < report.VERSION:
        with reporting.shelf_on_disk() as shelf:
            material = reporting.Material.load(session, experiment, shelf)
            concluded = reporting.conclude(material).model_copy(update={"notes": experiment.report["notes"]})
            reporting.store(session, experiment, concluded, material)


def _restore_scores(session: Session, experiment: Experiment) -> None:
    """Score each fit on the test sets for which it has no scores. No stored score changes.

    Scores that stood under a former name of their dataset were not taken over. Up to release b985c8b, the splits of a
    dataset of `test_on` were only scored together.
    """
    plan = experiments.plan_of(experiment)
    of_fit = [getattr(Score, key) == getattr(Fit, key) for key in ("experiment_id", "system", "seed", "fold")]
    # A metric that the other fits lack would be a mean of these alone.
    metrics = set(session.scalars(select(Score.metric).filter_by(experiment_id=experiment.id).distinct()))
    splits = [test_set for test_set in plan.test_sets if test_set.split]
    wholes = [test_set for test_set in plan.test_sets if not test_set.split]
    for test_sets, is_of_them in ((wholes, Score.test_split == ""), (splits, Score.test_split != "")):
        scored = exists().where(*of_fit, is_of_them)
        unscored = select(Fit).where(Fit.experiment_id == experiment.id, Fit.fold >= 0, ~scored)
        for fit in session.scalars(unscored).all() if test_sets else ():
            frame = rows.frame_of(session, experiment)
            system, parts = plan.system(fit.system), rows.parts_of(session, experiment, fit.seed, frame)
            fold = Fold(plan, system, fit.seed, fit.fold, frame, parts, np.empty((len(parts), 0)), {}, [], {})
            stored = rows.predictions_of(session, experiment.id, system, fit.seed, frame, by_class=False)
            held_out = {target: prediction.take(fold.held_out) for target, prediction in stored.items()}
            scores = (score for score in fold.scores(held_out, test_sets) if score.metric in metrics or not metrics)
            fold.store_scores(session, experiment.id, scores)
