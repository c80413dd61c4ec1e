"""A dataset's clusters of near-duplicates: finding, storing and listing them."""

from itertools import groupby
from typing import Literal

import numpy as np
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from humor_core.base.progress import Progress
from humor_core.base.records import Record
from humor_core.corpus.duplicates import deduplication, near_duplicates
from humor_core.corpus.reports import NearDuplicates
from humor_core.lab import datasets
from humor_core.lab.jobs import queue
from humor_core.lab.jobs.attempts import Attempt
from humor_core.lab.jobs.kinds import Kind, Outcome, Payload, Summary
from humor_core.lab.store import db
from humor_core.lab.store.tables import Dataset, Example, NearDuplicate
from humor_core.render import reports

FOUND_AT_IMPORT = 100_000
"""The most examples that an import searches. A larger dataset is searched on request, so its import stays fast."""
MEMBERS_SHOWN = 10

Only = Literal["conflicting", "crossing"]


class Search(Payload):
    """The payload of a job that searches a dataset for near-duplicates."""

    dataset_id: int


class Found(Outcome):
    """How many near-duplicates a search has found in a dataset."""

    dataset: str
    dataset_id: int | None = None
    near_duplicates: NearDuplicates

    def summary(self) -> Summary:
        return Summary([[reports.of_near_duplicates(self.near_duplicates)]], dataset_id=self.dataset_id)


class Member(Record):
    """An example in a cluster."""

    example_id: int
    split: str
    row_number: int
    label: int | None
    text: str


class Cluster(Record):
    """Examples that are near copies. It is `conflicting` if it has both labels, and `crossing` if in several splits."""

    cluster: int
    size: int
    conflicting: bool
    crossing: bool
    members: list[Member]
    """The first `MEMBERS_SHOWN` of its examples."""


def request(session: Session, name: str) -> int:
    """Queue the search of the dataset `name`, and return the job's id."""
    payload = Search(dataset_id=datasets.get(session, name).id)
    return queue.ensure(session, SEARCH, f"Find near-duplicates in {name}", payload)


def run(attempt: Attempt, payload: Search) -> None:
    """Search the dataset, and store its clusters."""
    with attempt.finishing() as session:
        db.allow_slow_work(session)
        dataset = datasets.lock(session, payload.dataset_id)
        counts = _find(session, dataset, attempt.progress)
        attempt.outcome = Found(dataset=dataset.name, dataset_id=dataset.id, near_duplicates=counts)


def renew(session: Session, dataset: Dataset, progress: Progress) -> None:
    """Search a dataset again after its splits have changed. Of a large one, only forget the old clusters."""
    if sum(split.examples for split in datasets.splits(session, dataset)) <= FOUND_AT_IMPORT:
        _find(session, dataset, progress)
    else:
        forget(session, dataset)


def forget(session: Session, dataset: Dataset) -> None:
    """Delete a dataset's clusters, and mark it as not searched."""
    session.execute(delete(NearDuplicate).filter_by(dataset_id=dataset.id))
    dataset.near_duplicates = None


def _find(session: Session, dataset: Dataset, progress: Progress) -> NearDuplicates:
    """Find and store the dataset's clusters. Its row changes only at the end, so that a rename need not wait."""
    in_dataset = Example.split_id.in_([split.id for split in datasets.splits(session, dataset)])
    query = select(Example.id, Example.split_id, Example.label, Example.text).where(in_dataset).order_by(Example.id)
    rows = session.connection().execute(query).all()
    firsts = near_duplicates.clusters([row.text for row in rows], progress)
    clusters: dict[int, list[int]] = {}
    for at in np.flatnonzero(np.bincount(firsts)[firsts] > 1).tolist():
        clusters.setdefault(int(firsts[at]), []).append(at)
    counts, stored = NearDuplicates(clusters=len(clusters), examples=0, conflicting=0, crossing=0), []
    for positions in clusters.values():
        members = [rows[at] for at in positions]
        conflicting = {0, 1} <= {member.label for member in members}
        crossing = len({member.split_id for member in members}) > 1
        stored += [(member.id, dataset.id, members[0].id, len(members), conflicting, crossing) for member in members]
        counts.examples += len(members)
        counts.conflicting += conflicting
        counts.crossing += crossing
    forget(session, dataset)
    db.copy(session, "near_duplicates (example_id, dataset_id, cluster, size, conflicting, crossing)", stored)
    dataset.near_duplicates = counts.as_json()
    return counts


def forecast(session: Session, dataset: Dataset, *, drop_conflicts: bool = False) -> deduplication.Deduplication:
    """What keeping one of each stored cluster would cost."""
    rows = db.sql(
        session,
        "select n.cluster, s.name, e.group_id, e.label, e.rating from near_duplicates n"
        " join examples e on e.id = n.example_id join splits s on s.id = e.split_id"
        " where n.dataset_id = :id order by e.id",
        id=dataset.id,
    )
    sizes = {split.name: split.examples for split in datasets.splits(session, dataset)}
    copies = [deduplication.Copy(*row) for row in rows]
    return deduplication.choose(copies, sizes, drop_conflicts=drop_conflicts).report


def clusters(session: Session, dataset: Dataset, only: Only | None, limit: int, offset: int = 0) -> list[Cluster]:
    """A page of the dataset's stored clusters, the largest first."""
    rows = db.sql(
        session,
        """
        with chosen as (
            select cluster from near_duplicates
            where dataset_id = :id and example_id = cluster
                and (conflicting or not :conflicting) and (crossing or not :crossing)
            order by size desc, cluster limit :limit offset :offset),
        members as (
            select *, row_number() over (partition by cluster order by example_id) as place
            from near_duplicates join chosen using (cluster))
        select m.*, s.name as split, e.row_number, e.label, e.text
        from members m join examples e on e.id = m.example_id join splits s on s.id = e.split_id
        where place <= :shown order by size desc, cluster, place
        """,
        id=dataset.id,
        conflicting=only == "conflicting",
        crossing=only == "crossing",
        limit=limit,
        offset=offset,
        shown=MEMBERS_SHOWN,
    ).mappings()
    groups = [list(members) for _, members in groupby(rows, lambda row: row["cluster"])]
    return [Cluster(**members[0], members=[Member(**member) for member in members]) for members in groups]


SEARCH = Kind("near_duplicates", Search, Found, run, duration_varies=True)
