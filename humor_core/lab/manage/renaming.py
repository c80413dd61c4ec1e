"""Renaming a dataset or an experiment. All that is stored refers to them by id, so one row changes."""

from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from humor_core.lab import datasets, experiments
from humor_core.specs import validated
from humor_core.specs.options import Name, Options


class NewName(Options):
    """Checks an experiment's new name by the rule for a spec's."""

    name: Name


def rename_experiment(session: Session, experiment_id: int, name: str) -> None:
    experiments.get(session, experiment_id).name = validated(NewName, {"name": name}, "").name


def rename_dataset(session: Session, old: str, new: str) -> None:
    datasets.check_name(new)
    datasets.get(session, old).name = new
    try:
        session.flush()
    except IntegrityError as error:
        raise datasets.NameTaken(new) from error
