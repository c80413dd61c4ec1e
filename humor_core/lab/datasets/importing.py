"""Importing files as a dataset's splits: all of it, or nothing."""

from collections.abc import Sequence
from contextlib import ExitStack

from sqlalchemy.orm import Session

from humor_core.base.progress import Progress
from humor_core.base.records import digest, omitted
from humor_core.corpus.columns import ReadOptions
from humor_core.corpus.layouts import Layout
from humor_core.corpus.reading import Reader
from humor_core.corpus.reports import Derivation, FileReport, NearDuplicates, Origin, SplitSummary
from humor_core.lab import datasets
from humor_core.lab.datasets import storing
from humor_core.lab.jobs import queue
from humor_core.lab.jobs.attempts import Attempt
from humor_core.lab.jobs.kinds import Kind, Outcome, Payload, Preview, Summary
from humor_core.lab.store import storage, uploads
from humor_core.lab.store.tables import Split
from humor_core.lab.store.uploads import Upload
from humor_core.render import reports


class Import(Payload):
    """Into a new dataset, or as new splits of one that exists."""

    dataset: str
    uploads: list[Upload]
    options: ReadOptions
    layout: Layout | None = omitted()
    new: bool | None = omitted()
    """Whether the user was told that the dataset would be a new one. It is then refused if the name has been taken."""

    def files(self) -> Sequence[Upload]:
        return self.uploads

    def preview(self) -> Preview:
        return Preview(self.dataset, self.uploads, self.options)


class Stored(Outcome):
    dataset: str
    files: list[FileReport] = []
    splits: list[SplitSummary]
    notes: list[str] = []
    """On the whole dataset, with the splits that it had before."""
    near_duplicates: NearDuplicates | None = None
    """In the whole dataset."""
    derivation: Derivation | None = omitted()

    @classmethod
    def of(cls, session: Session, name: str, splits: Sequence[Split], files: Sequence[FileReport] = ()) -> "Stored":
        whole = datasets.describe(session, datasets.get(session, name))
        return cls(
            dataset=name,
            files=list(files),
            splits=[datasets.summary(split) for split in splits],
            notes=list(reports.of_dataset(whole)),
            near_duplicates=whole.near_duplicates,
        )

    def summary(self) -> Summary:
        of_files = [list(reports.of_file(file)) for file in self.files]
        of_splits = [list(reports.of_split(split)) for split in self.splits]
        paragraphs = [*of_files, *([f"{self.dataset}, {first}", *rest] for first, *rest in of_splits)]
        paragraphs += [[note] for note in self.notes]
        if self.derivation:
            paragraphs.append([reports.of_derivation(self.derivation)])
        if self.near_duplicates and self.near_duplicates.clusters:
            paragraphs.append([reports.of_near_duplicates(self.near_duplicates)])
        return Summary(paragraphs, dataset=self.dataset)


def request(session: Session, wanted: Import) -> int:
    """Returns the job's id. The same request for the same uploads is the same job."""
    datasets.check_name(wanted.dataset)
    queue.lock_graph(session)
    key = f"import:{digest(wanted.as_json())}"
    return queue.ensure(session, IMPORT, f"Import {wanted.dataset}", wanted, key=key, standalone=True)


def run(attempt: Attempt, wanted: Import) -> None:
    with ExitStack() as stack:
        reader = Reader(uploads.sources(wanted.uploads, stack), wanted.options)
        with attempt.finishing() as session:
            attempt.outcome = store_files(
                session, wanted.dataset, reader, Origin(), attempt.progress, layout=wanted.layout, new=bool(wanted.new)
            )
    for upload in wanted.uploads:
        storage.remove(upload.stored)


def store_files(
    session: Session,
    name: str,
    reader: Reader,
    origin: Origin,
    progress: Progress,
    *,
    layout: Layout | None = None,
    new: bool = False,
) -> Stored:
    splits = storing.store(session, name, reader, origin, progress, new=new)
    stored = Stored.of(session, name, splits, reader.reports)
    for split in splits:
        storing.add_to_report(split, reader.reports)
        if layout:
            split.report = split.report | {"layout": layout.as_json()}
    return stored


IMPORT = Kind("import", Import, Stored, run)
