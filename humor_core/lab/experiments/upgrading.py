"""Experiments that an earlier release ran. Their scores stay, and what was concluded from them is made again."""

from sqlalchemy.orm import Session

from humor_core.evaluation import report
from humor_core.lab.experiments import leaking, reporting
from humor_core.lab.store import db
from humor_core.lab.store.tables import Experiment


def bring_up_to_date(session: Session, experiment: Experiment) -> None:
    if not (_lacks_leaks(experiment) or _has_old_report(experiment)):
        return
    db.allow_slow_work(session)
    session.refresh(experiment, ["leaks", "report", "excluded"], with_for_update={"key_share": True})
    if _lacks_leaks(experiment):
        experiment.leaks, experiment.near_copies = leaking.measure(session, experiment)
    if experiment.report and _has_old_report(experiment):
        made = reporting.conclude(reporting.Material.load(session, experiment))
        experiment.report = made.model_copy(update={"notes": experiment.report["notes"]}).as_json()


def _lacks_leaks(experiment: Experiment) -> bool:
    """A migration leaves them empty. Those of a new experiment are null until its examples have been chosen."""
    return experiment.leaks == {}


def _has_old_report(experiment: Experiment) -> bool:
    return experiment.report is not None and experiment.report.get("version", 1) < report.VERSION
