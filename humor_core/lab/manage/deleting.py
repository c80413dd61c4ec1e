"""Deleting experiments, datasets, splits and imported features, with their rows and files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from sqlalchemy import delete, false, or_, select
from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError, NotFound, counted, listed
from humor_core.base.records import Record, digest
from humor_core.lab import datasets, experiments
from humor_core.lab.datasets import duplicates, raters
from humor_core.lab.features import comparing, imported
from humor_core.lab.jobs import queue
from humor_core.lab.store import db, room, storage
from humor_core.lab.store.tables import WORDS_KEY, Dataset, Experiment, Split, Variant


class InUse(HumorError):
    """A deletion that experiments stand in the way of."""

    def __init__(self, what: str, users: Mapping[int, str]) -> None:
        named = ", ".join(f"experiment {number} ({name!r})" for number, name in users.items())
        super().__init__(f"{what} is used by {named}. Delete those first, or delete them with it (‹cascade›).")


class ScopeChanged(HumorError):
    """A deletion that would remove something else than the user has confirmed."""

    def __init__(self) -> None:
        super().__init__("Nothing was deleted, because this has changed since you were asked. Check it once more.")


class Scope(Record):
    """All that a deletion removes. A confirmation holds for one scope, and for no other."""

    subject: str
    splits: dict[int, str] = {}
    """Each split's name and size, by its id."""
    features: dict[int, str] = {}
    """By the id of each version of an imported feature, its name."""
    users: dict[int, str] = {}
    """By id, the names of the experiments that go with it."""

    @property
    def fingerprint(self) -> str:
        """A hash of the scope, which a confirmation sends back."""
        return digest(self.as_json())

    def check(self, *, cascade: bool, confirmed: str | None) -> None:
        """Refuse to delete more than was asked for. `confirmed` is the fingerprint of the scope that a user saw."""
        if confirmed not in (None, self.fingerprint):
            raise ScopeChanged
        if self.users and not cascade:
            raise InUse(self.subject[0].upper() + self.subject[1:], self.users)


@dataclass(frozen=True)
class Part:
    """A dataset, or one of its splits or imported features."""

    dataset_id: int
    split: str | None = None
    feature: str | None = None

    def __post_init__(self) -> None:
        if self.split is not None and self.feature is not None:
            raise HumorError("Name either a split or a feature.")

    @property
    def is_whole(self) -> bool:
        return self.split is None and self.feature is None

    def scope(self, session: Session) -> Scope:
        """What deleting this would remove, with the experiments that use it."""
        dataset = datasets.by_id(session, self.dataset_id)
        splits, variants = datasets.splits(session, dataset), select(Variant.id, Variant.feature)
        variants = variants.filter_by(dataset_id=dataset.id).order_by(Variant.id)
        if self.split is not None:
            (split,) = datasets.splits(session, dataset, [self.split])
            if len(splits) == 1:
                raise HumorError(f"{self.split!r} is the only split of {dataset.name!r}. Delete the dataset instead.")
            subject, users = f"the split {self.split!r} of {dataset.name!r}", _users_of_splits(session, [split])
            splits, variants = [split], variants.where(false())
        elif self.feature is not None:
            subject = f"the feature {self.feature!r} of {dataset.name!r}"
            users = _users_of_feature(session, dataset, self.feature)
            splits, variants = [], variants.filter_by(feature=self.feature)
        else:
            subject, users = f"the dataset {dataset.name!r}", _users_of_splits(session, splits)
        return Scope(
            subject=subject,
            splits={split.id: f"{split.name} ({counted(split.examples, 'example')})" for split in splits},
            features=dict(session.execute(variants).all()),
            users=_names(session, users),
        )

    def delete(self, session: Session, *, cascade: bool = False, confirmed: str | None = None) -> Scope:
        """Delete this, and return what was removed. Computed features stay while another dataset has their texts."""
        dataset = datasets.lock(session, self.dataset_id)
        queue.lock_graph(session)
        scope = self.scope(session)
        scope.check(cascade=cascade, confirmed=confirmed)
        _delete(session, list(scope.users))
        comparing.forget(session, list(scope.splits))
        if self.is_whole:
            session.execute(delete(Dataset).filter_by(id=dataset.id))
        elif self.split is not None:
            _delete_split(session, dataset, self.split)
        else:
            session.execute(delete(Variant).where(Variant.id.in_(scope.features)))
        if scope.splits:
            _delete_examples(session, list(scope.splits))
        return scope


def scope_of_experiment(session: Session, experiment_id: int) -> Scope:
    """What deleting an experiment would remove: those that combine its systems go with it."""
    users = _with_users(session, [experiments.get(session, experiment_id).id])[1:]
    return Scope(subject=f"experiment {experiment_id}", users=_names(session, users))


def delete_experiment(
    session: Session, experiment_id: int, *, cascade: bool = False, confirmed: str | None = None
) -> list[int]:
    """Delete an experiment, and with `cascade` those that combine its systems. Returns the ids of all."""
    queue.lock_graph(session)
    scope = scope_of_experiment(session, experiment_id)
    scope.check(cascade=cascade, confirmed=confirmed)
    _delete(session, doomed := [experiment_id, *scope.users])
    return doomed


def _delete_split(session: Session, dataset: Dataset, name: str) -> None:
    """Delete a split's row and imported values, but not yet its examples. Near-duplicates must be found anew."""
    (split,) = datasets.splits(session, dataset, [name])
    for other in datasets.splits(session, dataset):
        shared = {sharer: count for sharer, count in datasets.summary(other).shared_with.items() if sharer != name}
        other.report = other.report | {"shared_with": shared}
    duplicates.forget(session, dataset)
    session.delete(split)
    session.flush()
    raters.renew(session, dataset)
    db.sql(
        session,
        "delete from imported_values where example_id in (select id from examples where split_id = :id)",
        id=split.id,
    )


def _names(session: Session, experiment_ids: Sequence[int]) -> dict[int, str]:
    named = select(Experiment.id, Experiment.name).where(Experiment.id.in_(experiment_ids)).order_by(Experiment.id)
    return dict(session.execute(named).all())


def _users_of_splits(session: Session, splits: Sequence[Split]) -> list[int]:
    ids = [split.id for split in splits]
    masked_on = (Experiment.plan.contains({"systems": [{"masked_training": {"split_ids": [key]}}]}) for key in ids)
    users = select(Experiment.id).where(or_(Experiment.split_ids.overlap(ids), *masked_on))
    return _with_users(session, session.scalars(users).all())


def _users_of_feature(session: Session, dataset: Dataset, feature: str) -> list[int]:
    if feature not in (names := imported.names(session, dataset)):
        raise NotFound(f"The dataset {dataset.name!r} has no imported feature {feature!r}. It has: {listed(names)}.")
    named = {"use": {"name": feature}}
    of_systems = (Experiment.plan.contains({"systems": [{role: [named]}]}) for role in ("features", "outside"))
    uses = or_(*of_systems, Experiment.plan.contains({"claims": [{"planned_feature": named}]}))
    return _with_users(
        session, session.scalars(select(Experiment.id).filter_by(dataset_id=dataset.id).where(uses)).all()
    )


def _with_users(session: Session, ids: Sequence[int]) -> list[int]:
    """These experiments and all that combine their systems, oldest first."""
    rows = db.sql(
        session,
        "with recursive used(id) as (select unnest(cast(:ids as int[]))"
        " union select e.id from experiments e join used on used.id = any(e.member_ids))"
        " select id from used order by id",
        ids=list(ids),
    )
    return rows.scalars().all()


def _delete(session: Session, ids: Sequence[int]) -> None:
    """Delete experiments, cancel the jobs that only they needed, and remove their files after the commit."""
    room.release_reserve()
    db.sql(session, "delete from experiments where id = any(:ids)", ids=list(ids))
    queue.cancel_unneeded(session)
    for experiment_id in ids:
        db.after_commit(session, partial(storage.remove, f"experiments/{experiment_id}"))


def _delete_examples(session: Session, split_ids: Sequence[int]) -> None:
    """Delete these splits' examples, and the computed values that no example has any more."""
    db.sql(session, "delete from examples where split_id = any(:ids)", ids=list(split_ids))
    db.sql(
        session, f"delete from word_values v where not exists (select from examples e where {WORDS_KEY} = v.text_key)"
    )
    for table in ("feature_values", "token_scores"):
        db.sql(
            session,
            f"delete from {table} v where not exists (select from examples e where e.text_key = v.text_key)"
            " and not exists (select from examples e where e.span_key = v.text_key)",
        )
