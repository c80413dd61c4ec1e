"""Deleting experiments and datasets, with their rows and files."""

from collections.abc import Sequence
from functools import partial

from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError
from humor_core.lab import datasets, experiments
from humor_core.lab.jobs import queue
from humor_core.lab.store import db, storage
from humor_core.lab.store.tables import Dataset


class InUse(HumorError):
    def __init__(self, what: str, users: Sequence[int]) -> None:
        super().__init__(
            f"{what} is used by the experiments {', '.join(map(str, users))}. Delete those first, or delete them "
            "with it (‹cascade›)."
        )


def delete_experiment(session: Session, experiment_id: int, *, cascade: bool = False) -> list[int]:
    """Returns the ids of all that were deleted."""
    queue.lock_graph(session)
    experiments.get(session, experiment_id)
    doomed = with_users(session, [experiment_id])
    if len(doomed) > 1 and not cascade:
        raise InUse(f"Experiment {experiment_id}", doomed[1:])
    _delete(session, doomed)
    return doomed


def delete_dataset(session: Session, name: str, *, cascade: bool = False) -> list[int]:
    """Returns the experiments that went with it. Feature values stay while another dataset has their texts."""
    queue.lock_graph(session)
    dataset = datasets.get(session, name)
    session.refresh(dataset, with_for_update=True)
    split_ids = [split.id for split in datasets.splits(session, dataset)]
    doomed = users_of_dataset(session, dataset)
    if doomed and not cascade:
        raise InUse(f"The dataset {name!r}", doomed)
    _delete(session, doomed)
    session.delete(dataset)
    session.flush()
    db.sql(session, "delete from examples where split_id = any(:ids)", ids=split_ids)
    for table in ("feature_values", "token_scores"):
        db.sql(
            session,
            f"delete from {table} v where not exists (select from examples e where e.text_key = v.text_key)"
            " and not exists (select from examples e where e.span_key = v.text_key)",
        )
    return doomed


def users_of_dataset(session: Session, dataset: Dataset) -> list[int]:
    query = "select x.id from experiments x join splits s on s.id = any(x.split_ids) where s.dataset_id = :id"
    return with_users(session, db.sql(session, query, id=dataset.id).scalars().all())


def with_users(session: Session, ids: Sequence[int]) -> list[int]:
    """These experiments and all that combine their systems, oldest first."""
    return (
        db.sql(
            session,
            "with recursive used(id) as (select unnest(cast(:ids as int[]))"
            " union select e.id from experiments e join used on used.id = any(e.member_ids))"
            " select id from used order by id",
            ids=list(ids),
        )
        .scalars()
        .all()
    )


def _delete(session: Session, ids: Sequence[int]) -> None:
    db.sql(session, "delete from experiments where id = any(:ids)", ids=list(ids))
    queue.cancel_unneeded(session)
    for experiment_id in ids:
        db.after_commit(session, partial(storage.remove, f"experiments/{experiment_id}"))
