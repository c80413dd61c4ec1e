"""Deleting experiments, datasets, splits and imported features, with their rows and files."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from sqlalchemy import delete, or_, select
from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError, NotFound, listed
from humor_core.lab import datasets, experiments
from humor_core.lab.datasets import duplicates
from humor_core.lab.features import imported
from humor_core.lab.jobs import queue
from humor_core.lab.store import db, room, storage
from humor_core.lab.store.tables import Dataset, Experiment, Split, Variant


class InUse(HumorError):
    def __init__(self, what: str, users: Sequence[int]) -> None:
        super().__init__(
            f"{what} is used by the experiments {', '.join(map(str, users))}. Delete those first, or delete them "
            "with it (‹cascade›)."
        )


@dataclass(frozen=True)
class Part:
    """A dataset, or one of its splits or imported features."""

    dataset: str
    split: str | None = None
    feature: str | None = None

    def __post_init__(self) -> None:
        if self.split is not None and self.feature is not None:
            raise HumorError("Name either a split or a feature.")

    def __str__(self) -> str:
        if self.split is not None:
            return f"the split {self.split} of {self.dataset}"
        return self.dataset if self.feature is None else f"the feature {self.feature} of {self.dataset}"

    def users(self, session: Session) -> list[int]:
        dataset = datasets.get(session, self.dataset)
        if self.split is not None:
            return _users_of_split(session, *datasets.splits(session, dataset, [self.split]))
        if self.feature is not None:
            return _users_of_feature(session, dataset, self.feature)
        return users_of_dataset(session, dataset)

    def delete(self, session: Session, *, cascade: bool = False) -> list[int]:
        """Returns the experiments that went with it."""
        if self.split is not None:
            return delete_split(session, self.dataset, self.split, cascade=cascade)
        if self.feature is not None:
            return delete_feature(session, self.dataset, self.feature, cascade=cascade)
        return delete_dataset(session, self.dataset, cascade=cascade)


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
    _delete_examples(session, split_ids)
    return doomed


def delete_split(session: Session, name: str, split_name: str, *, cascade: bool = False) -> list[int]:
    """Returns the experiments that went with it. The dataset's near-duplicates must then be found anew."""
    queue.lock_graph(session)
    dataset = datasets.get(session, name)
    session.refresh(dataset, with_for_update=True)
    (split,) = datasets.splits(session, dataset, [split_name])
    if not (others := [other for other in datasets.splits(session, dataset) if other is not split]):
        raise HumorError(f"{split_name!r} is the only split of {name!r}. Delete the dataset instead.")
    doomed = _users_of_split(session, split)
    if doomed and not cascade:
        raise InUse(f"The split {split_name!r} of {name!r}", doomed)
    _delete(session, doomed)
    for other in others:
        shared = {own: count for own, count in datasets.summary(other).shared_with.items() if own != split_name}
        other.report = other.report | {"shared_with": shared}
    duplicates.forget(session, dataset)
    session.delete(split)
    session.flush()
    db.sql(
        session,
        "delete from imported_values where example_id in (select id from examples where split_id = :id)",
        id=split.id,
    )
    _delete_examples(session, [split.id])
    return doomed


def delete_feature(session: Session, name: str, feature: str, *, cascade: bool = False) -> list[int]:
    """Every version of an imported feature. Returns the experiments that went with it."""
    queue.lock_graph(session)
    dataset = datasets.get(session, name)
    doomed = _users_of_feature(session, dataset, feature)
    if doomed and not cascade:
        raise InUse(f"The feature {feature!r} of {name!r}", doomed)
    _delete(session, doomed)
    session.execute(delete(Variant).filter_by(dataset_id=dataset.id, feature=feature))
    return doomed


def _users_of_split(session: Session, split: Split) -> list[int]:
    query = "select id from experiments where :id = any(split_ids)"
    return with_users(session, db.sql(session, query, id=split.id).scalars().all())


def _users_of_feature(session: Session, dataset: Dataset, feature: str) -> list[int]:
    if feature not in (names := imported.names(session, dataset)):
        raise NotFound(f"The dataset {dataset.name!r} has no imported feature {feature!r}. It has: {listed(names)}.")
    named = [{"use": {"name": feature}}]
    uses = or_(*(Experiment.plan.contains({"systems": [{role: named}]}) for role in ("features", "outside")))
    return with_users(
        session, session.scalars(select(Experiment.id).filter_by(dataset_id=dataset.id).where(uses)).all()
    )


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
    room.release_reserve()
    db.sql(session, "delete from experiments where id = any(:ids)", ids=list(ids))
    queue.cancel_unneeded(session)
    for experiment_id in ids:
        db.after_commit(session, partial(storage.remove, f"experiments/{experiment_id}"))


def _delete_examples(session: Session, split_ids: Sequence[int]) -> None:
    db.sql(session, "delete from examples where split_id = any(:ids)", ids=list(split_ids))
    for table in ("feature_values", "token_scores"):
        db.sql(
            session,
            f"delete from {table} v where not exists (select from examples e where e.text_key = v.text_key)"
            " and not exists (select from examples e where e.span_key = v.text_key)",
        )
