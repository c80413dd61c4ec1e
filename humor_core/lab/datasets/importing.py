"""Importing files as a dataset's splits: all of it, or nothing."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, islice
from typing import IO, Any

from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError
from humor_core.base.texts import Progress
from humor_core.corpus.columns import ReadOptions
from humor_core.corpus.reading import Reader, about
from humor_core.corpus.rows import Example, Source
from humor_core.corpus.table import check_size
from humor_core.lab.datasets import lookup as datasets
from humor_core.lab.jobs import queue as jobs
from humor_core.lab.jobs.attempts import Attempt
from humor_core.lab.store import db, storage
from humor_core.lab.store.tables import Dataset, Split

Upload = dict[str, Any]
"""A file's `name`, where it is `stored`, and optionally one `label` for all its rows."""

COLUMNS = "split_id, row_number, source_id, group_id, text, setup, punchline, label, rating, extra"


def receive(content: IO[bytes], name: str, label: int | None = None) -> Upload:
    name = "".join(filter(str.isprintable, name)) or "upload"
    if content.seekable():
        with about(name):
            check_size(content.seek(0, 2))
        content.seek(0)
    return {"name": name, "stored": storage.receive(content), "label": label}


def sources(uploads: Sequence[Upload], stack: ExitStack) -> list[Source]:
    return [Source(stack.enter_context(storage.reading(u["stored"])), u["name"], u.get("label")) for u in uploads]


def request(session: Session, name: str, uploads: Sequence[Upload], options: ReadOptions) -> int:
    """Queue an import into a new dataset, or as new splits of one that exists. Returns the job's id."""
    datasets.check_name(name)
    payload = {"dataset": name, "uploads": list(uploads), "options": options.model_dump(exclude_none=True)}
    return jobs.ensure(session, "import", "cpu", f"Import {name}", payload)


def run(attempt: Attempt) -> None:
    name, uploads = attempt.payload["dataset"], attempt.payload["uploads"]
    with ExitStack() as stack:
        reader = Reader(sources(uploads, stack), ReadOptions(**attempt.payload["options"]))
        with attempt.finish() as session:
            attempt.result = store_files(session, name, reader, attempt.progress)
    for upload in uploads:
        storage.remove(upload["stored"])


def store_files(session: Session, name: str, reader: Reader, progress: Progress, **origin: Any) -> dict[str, Any]:
    stored = store(session, name, reader, progress, **origin)
    files = [report.as_dict() for report in reader.reports]
    result = {"dataset": name, "files": files, "splits": [datasets.summary(split) for split in stored]}
    for split in stored:
        split.report = {**split.report, "files": files}
    return result


def store(session: Session, name: str, examples: Iterable[Example], progress: Progress, **origin: Any) -> list[Split]:
    """COPY the examples into new splits of the dataset, and count what a user should know about them."""
    # Reading a large file takes longer between two statements than a healthy transaction otherwise does.
    db.sql(session, "set local idle_in_transaction_session_timeout = '15min'")
    session.execute(insert(Dataset).values(name=name, origin=origin).on_conflict_do_nothing())
    dataset = datasets.get(session, name)
    session.refresh(dataset, with_for_update=True)
    taken = {split.name for split in datasets.splits(session, dataset)}
    ids: dict[str, int] = {}
    remaining, new = iter(examples), []

    def rows(first: Example) -> Iterator[tuple[Any, ...]]:
        """Up to the first example of a split that has no row yet, since nothing else can run during a COPY."""
        for count, example in enumerate(chain([first], remaining)):
            if (split_id := ids.get(example[0])) is None:
                new.append(example)
                return
            if count % 10_000 == 0:
                progress(None, f"storing row {example.row_number:,}")
            yield (split_id, *example[1:])

    new += islice(remaining, 1)
    while new:
        first = new.pop()
        if first.split in taken:
            raise HumorError(
                f"The dataset {name!r} already has a split {first.split!r}, and splits never change. "
                "Give another --split or --name, or delete the dataset."
            )
        ids[first.split] = session.scalars(
            insert(Split).values(dataset_id=dataset.id, name=first.split).returning(Split.id)
        ).one()
        db.copy(session, f"examples ({COLUMNS})", rows(first))
    progress(None, "counting duplicates")
    db.sql(session, "analyze (skip_locked) examples (split_id, row_number, text_key, label, rating)")
    stored = [session.get_one(Split, split_id) for split_id in ids.values()]
    for split in stored:
        _count(session, split)
    return stored


def _count(session: Session, split: Split) -> None:
    counts = db.sql(
        session,
        "select count(*), count(label), coalesce(sum(label), 0), count(rating), count(*) filter (where setup <> '')"
        " from examples where split_id = :id",
        id=split.id,
    ).one()
    split.examples, split.labelled, split.humorous, split.rated, split.with_setup = counts
    duplicates, conflicts, conflicting_rows = db.sql(
        session,
        "select coalesce(sum(copies - 1), 0)::int, count(*) filter (where conflict),"
        " (array_agg(first_row order by first_row) filter (where conflict))[1 : 10]"
        " from (select count(*) as copies, min(label) <> max(label) as conflict, min(row_number) as first_row"
        "  from examples where split_id = :id group by text_key having count(*) > 1) repeated",
        id=split.id,
    ).one()
    others = db.sql(
        session, "select id, name from splits where dataset_id = :of and id <> :id", of=split.dataset_id, id=split.id
    )
    shared = {
        name: db.sql(
            session,
            "select count(*) from examples e where split_id = :id"
            " and exists (select from examples o where o.split_id = :other and o.text_key = e.text_key)",
            id=split.id,
            other=other,
        ).scalar()
        for other, name in others.all()
    }
    split.report = {
        "duplicates": duplicates,
        "conflicting_labels": conflicts,
        "conflicting_rows": conflicting_rows or [],
        "shared_with": {name: count for name, count in shared.items() if count},
    }
