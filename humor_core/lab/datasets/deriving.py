"""Making a dataset from a query on the lab's views, which runs under the console's login."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError, listed
from humor_core.base.progress import Progress
from humor_core.corpus import nesting, similar, writing
from humor_core.corpus.columns import ReadOptions
from humor_core.corpus.reading import Reader, about
from humor_core.corpus.reports import Derivation, Origin
from humor_core.corpus.rows import Source
from humor_core.corpus.table import Fields, Row, Table, check_rows
from humor_core.lab import datasets
from humor_core.lab.datasets import origins, storing
from humor_core.lab.datasets.importing import Stored
from humor_core.lab.jobs import queue, repeats
from humor_core.lab.jobs.attempts import Attempt
from humor_core.lab.jobs.kinds import Kind, Payload
from humor_core.lab.store import console, db
from humor_core.lab.store.settings import folder, settings
from humor_core.lab.store.tables import Dataset, Split

MAX_QUERY_CHARACTERS = 100_000
MAX_ANSWER_BYTES = 1_000_000_000
THE_QUERY = "The query's answer"
"""Stands where a file's name would."""


class Derive(Payload):
    name: str
    query: str = Field(max_length=MAX_QUERY_CHARACTERS)
    options: ReadOptions = ReadOptions.model_validate({})
    deduplicate: bool = False


@dataclass
class Answer:
    """A query's rows in a scratch file, each as a JSON array."""

    path: Path
    columns: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    datasets: set[str] = field(default_factory=set)
    example_ids: list[int] = field(default_factory=list)
    """This and `datasets` are what its rows say of their source, if they have the views' columns."""

    def reader(self, options: ReadOptions) -> Reader:
        def rows() -> Iterator[Row]:
            with self.path.open(encoding="utf-8") as file:
                yield from ((number, Fields(enumerate(json.loads(line)))) for number, line in enumerate(file, 1))

        table = Table("SQL", list(self.columns), rows, unit="row", typed=True, notes=list(self.notes))
        return Reader([Source(self.path, THE_QUERY, answer=nesting.with_paths(table, options))], options)


def request(session: Session, wanted: Derive) -> int:
    datasets.check_new_name(session, wanted.name)
    if not wanted.query.strip() or "\0" in wanted.query:
        raise HumorError("Give one SELECT query, such as: select * from lab.examples where dataset = 'jokes'")
    return queue.ensure(session, DERIVE, f"Derive {wanted.name}", wanted)


def request_once(session: Session, wanted: Derive) -> int:
    """For a button, which may be pressed twice."""
    if "\0" in wanted.name + wanted.query:
        return request(session, wanted)
    same = repeats.same_job(session, DERIVE, wanted, stands=lambda: datasets.find(session, wanted.name))
    return same or request(session, wanted)


def run(attempt: Attempt, wanted: Derive) -> None:
    with tempfile.TemporaryDirectory(dir=folder("scratch")) as scratch:
        answer = _ask(wanted.query, Path(scratch, "answer"), attempt.progress)
        derivation = Derivation(query=wanted.query, options=wanted.options.model_dump(exclude_defaults=True))
        dropped: set[int] = set()
        if wanted.deduplicate:
            texts = [example.text for example in answer.reader(wanted.options)]
            dropped = set(range(len(texts))) - set(similar.one_of_each(texts, attempt.progress).tolist())
            derivation.near_duplicates_dropped = len(dropped)
        reader = answer.reader(wanted.options)
        examples = (example for at, example in enumerate(reader) if at not in dropped)
        with attempt.finishing() as session:
            splits = storing.store(session, wanted.name, examples, Origin(), attempt.progress, new=True)
            sources = _sources(session, wanted, answer, splits)
            derivation.sources = [source.name for source in sources]
            if (
                len(answer.example_ids) == reader.reports[0].read
                and "example_id" not in reader.reports[0].roles.values()
            ):
                derivation.features = origins.copy_imported_features(session, sources, splits)
            origin = origins.inherited(session, sources).model_copy(update={"derivation": derivation})
            datasets.get(session, wanted.name).origin = origin.as_json()
            for report in reader.reports:
                report.stored -= len(dropped)
            stored = Stored.of(session, wanted.name, splits, reader.reports)
            attempt.outcome = stored.model_copy(update={"derivation": derivation})
            for split in splits:
                storing.add_to_report(split, reader.reports)


def _ask(query: str, path: Path, progress: Progress) -> Answer:
    progress(None, "running the query")
    with console.run(query, "console", settings().export_seconds) as found, path.open("wb") as file:
        places = {name: at for at, name in enumerate(found.columns)}
        if "id" not in places:
            places = {"id" if name == "source_id" else name: at for name, at in places.items()}
        answer = Answer(path, list(places))
        if repeated := [name for at, name in enumerate(found.columns) if places.get(name, at) != at]:
            answer.notes.append(f"Of columns with one name, the last was taken: {listed(dict.fromkeys(repeated))}.")
        size = 0
        for count, row in enumerate(found.rows, 1):
            size += file.write(
                json.dumps([writing.plain(row[at]) for at in places.values()], ensure_ascii=False).encode() + b"\n"
            )
            if count % 10_000 == 1:
                progress(None, f"running the query: row {count:,}")
                with about(THE_QUERY):
                    check_rows(count)
            if size > MAX_ANSWER_BYTES:
                raise HumorError(
                    f"{THE_QUERY} holds over {MAX_ANSWER_BYTES // 10**6:,} MB, which is the limit. Select less."
                )
            if "example_id" in places and type(own := row[places["example_id"]]) is int:
                answer.example_ids.append(own)
            if "dataset" in places and isinstance(own := row[places["dataset"]], str):
                answer.datasets.add(own[:200])
    if not size:
        raise HumorError("The query gives no rows. Try it with `humor sql` or in the console.")
    return answer


def _sources(session: Session, wanted: Derive, answer: Answer, splits: Sequence[Split]) -> list[Dataset]:
    """The datasets that the rows say they are from, or that the query names. Else those that have the texts."""
    others = session.scalars(select(Dataset).where(Dataset.name != wanted.name).order_by(Dataset.id)).all()
    holders = "select distinct s.dataset_id from examples e join splits s on s.id = e.split_id where "
    ids = set(db.sql(session, holders + "e.id = any(cast(:ids as bigint[]))", ids=answer.example_ids).scalars())
    for other in others:
        if other.name in answer.datasets or "'{}'".format(other.name.replace("'", "''")) in wanted.query:
            ids.add(other.id)
    if not ids:
        same_texts = "e.text_key in (select text_key from examples where split_id = any(:splits))"
        ids = set(db.sql(session, holders + same_texts, splits=[split.id for split in splits]).scalars())
    return [other for other in others if other.id in ids]


DERIVE = Kind("derive", Derive, Stored, run, uneven=True)
