"""Experiments that an earlier release ran. What is missing or outdated is made from their predictions."""

import numpy as np
from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from humor_core.evaluation import metrics, report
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
    if experiment.report is None:
        return
    version, targets = (
        experiment.report.get("version", 1),
        [target.name for target in experiments.plan_of(experiment).targets],
    )
    # Up to release b985c8b, the intervals of one such target could overwrite those of another.
    if version < report.VERSION or any(metrics.is_ambiguous(target, targets) for target in targets):
        material = reporting.Material.load(session, experiment)
        concluded = reporting.conclude(material)
        experiment.report = concluded.model_copy(update={"notes": experiment.report["notes"]}).as_json()
        if version == report.VOID:
            reporting.store_slice_scores(session, experiment.id, reporting.slice_scores(material))


def _restore_scores(session: Session, experiment: Experiment) -> None:
    """Score each fit that has no scores. Those that stood under a former name of their dataset were not taken over."""
    scored = exists().where(
        *(getattr(Score, key) == getattr(Fit, key) for key in ("experiment_id", "system", "seed", "fold"))
    )
    unscored = select(Fit).where(Fit.experiment_id == experiment.id, Fit.fold >= 0, ~scored)
    for fit in session.scalars(unscored).all():
        plan, frame = experiments.plan_of(experiment), rows.frame_of(session, experiment)
        system, parts = plan.system(fit.system), rows.parts_of(session, experiment, fit.seed, frame)
        fold = Fold(plan, system, fit.seed, fit.fold, frame, parts, np.empty((len(parts), 0)), {}, [], {})
        stored = rows.predictions_of(session, experiment.id, system, fit.seed, frame)
        held_out = {target: prediction.take(fold.held_out) for target, prediction in stored.items()}
        fold.store_scores(session, experiment.id, held_out)
