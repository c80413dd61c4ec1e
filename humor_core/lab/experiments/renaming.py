"""Renaming a dataset or an experiment. Its scores stay as they are, and so does the provenance."""

from collections.abc import Callable, Mapping

from sqlalchemy import case, select, update
from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError
from humor_core.base.records import Raw
from humor_core.lab import datasets, experiments
from humor_core.lab.experiments import deleting
from humor_core.lab.jobs import queue
from humor_core.lab.store import db
from humor_core.lab.store.tables import Dataset, Experiment, Score
from humor_core.specs import validated
from humor_core.specs.options import Name, Options


class NewName(Options):
    name: Name


def rename_experiment(session: Session, experiment_id: int, name: str) -> None:
    renamed = validated(NewName, {"name": name}, "").model_dump()
    queue.lock_graph(session)
    experiment = experiments.get(session, experiment_id)
    experiment.spec, experiment.plan = experiment.spec | renamed, experiment.plan | renamed


def rename_dataset(session: Session, old: str, new: str) -> None:
    """Also in each experiment that uses it, and in the origin of each dataset that was made from it."""
    queue.lock_graph(session)
    dataset = datasets.get(session, old)
    if new == old:
        return
    session.refresh(dataset, with_for_update=True)
    datasets.check_new_name(session, new)
    users = deleting.users_of_dataset(session, dataset)
    _check_idle(session, old, users)
    dataset.name = new

    def renamed(name: str) -> str:
        return new if name == old else name

    for experiment_id in users:
        rename_datasets_in(session, experiments.get(session, experiment_id), {old: new})
    for other in session.scalars(select(Dataset).where(Dataset.id > dataset.id)).all():
        origin = datasets.origin_of(other)
        if origin.pairing:
            origin.pairing = origin.pairing.model_copy(update={"source": renamed(origin.pairing.source)})
        if origin.derivation:
            origin.derivation.sources = list(map(renamed, origin.derivation.sources))
        if origin != datasets.origin_of(other):
            other.origin = origin.as_json()


def rename_datasets_in(session: Session, experiment: Experiment, names: Mapping[str, str]) -> None:
    """`names` has the new name for each old one."""

    def renamed(name: str) -> str:
        return names.get(name, name)

    experiment.spec, experiment.plan = (_in_spec(own, renamed) for own in (experiment.spec, experiment.plan))
    if experiment.leaks:
        experiment.leaks = {renamed(name): own for name, own in experiment.leaks.items()}
    if experiment.report:
        experiment.report = _in_report(experiment.report, renamed)
    if changed := {old: new for old, new in names.items() if old != new}:
        scores = update(Score).where(Score.experiment_id == experiment.id, Score.test_dataset.in_(changed))
        session.connection().execute(scores.values(test_dataset=case(changed, value=Score.test_dataset)))


def _check_idle(session: Session, name: str, users: list[int]) -> None:
    """A job that is under way has read the old name."""
    busy = db.sql(
        session,
        "select id from jobs where state in ('queued', 'running') and (experiment_id = any(cast(:users as int[]))"
        " or :name in (payload ->> 'dataset', payload ->> 'source')) order by id",
        users=users,
        name=name,
    ).scalar()
    if busy:
        raise HumorError(f"Job {busy} is working with {name!r}. Rename it when that has ended, or cancel that first.")


def _in_spec(spec: Raw, renamed: Callable[[str], str]) -> Raw:
    """A plan has the same keys."""
    evaluation = spec["evaluation"]
    if entries := [entry.partition(":") for entry in evaluation.get("test_on", ())]:
        evaluation = evaluation | {"test_on": [renamed(name) + colon + split for name, colon, split in entries]}
    return spec | {"dataset": renamed(spec["dataset"]), "evaluation": evaluation}


def _in_report(report: Raw, renamed: Callable[[str], str]) -> Raw:
    return report | {
        key: {
            system: {renamed(name): own for name, own in by_dataset.items()}
            for system, by_dataset in report[key].items()
        }
        for key in ("intervals", "without_near_copies")
        if key in report
    }
