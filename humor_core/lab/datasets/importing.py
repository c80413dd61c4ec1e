"""Importing files as a dataset's splits: all of it, or nothing."""

from collections.abc import Sequence
from contextlib import ExitStack

from sqlalchemy.orm import Session

from humor_core.base.progress import Progress
from humor_core.corpus.columns import ReadOptions
from humor_core.corpus.reading import Reader
from humor_core.corpus.reports import FileReport, Origin, SplitSummary
from humor_core.lab import datasets
from humor_core.lab.datasets import storing
from humor_core.lab.jobs import queue
from humor_core.lab.jobs.attempts import Attempt
from humor_core.lab.jobs.kinds import Kind, Outcome, Payload, Preview, Summary
from humor_core.lab.store import storage, uploads
from humor_core.lab.store.uploads import Upload
from humor_core.render import reports


class Import(Payload):
    """Into a new dataset, or as new splits of one that exists."""

    dataset: str
    uploads: list[Upload]
    options: ReadOptions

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

    def summary(self) -> Summary:
        of_files = [list(reports.of_file(file)) for file in self.files]
        of_splits = [list(reports.of_split(split)) for split in self.splits]
        headed = [[f"{self.dataset}, {first}", *rest] for first, *rest in of_splits]
        return Summary([*of_files, *headed, *([note] for note in self.notes)], dataset=self.dataset)


def request(session: Session, wanted: Import) -> int:
    """Returns the job's id."""
    datasets.check_name(wanted.dataset)
    return queue.ensure(session, IMPORT, f"Import {wanted.dataset}", wanted)


def run(attempt: Attempt, wanted: Import) -> None:
    with ExitStack() as stack:
        reader = Reader(uploads.sources(wanted.uploads, stack), wanted.options)
        with attempt.finishing() as session:
            attempt.outcome = store_files(session, wanted.dataset, reader, Origin(), attempt.progress)
    for upload in wanted.uploads:
        storage.remove(upload.stored)


def store_files(session: Session, name: str, reader: Reader, origin: Origin, progress: Progress) -> Stored:
    splits = storing.store(session, name, reader, origin, progress)
    stored = Stored(dataset=name, files=reader.reports, splits=[datasets.summary(split) for split in splits])
    for split in splits:
        storing.add_to_report(split, reader.reports)
    stored.notes = list(reports.of_dataset(datasets.describe(session, datasets.get(session, name))))
    return stored


IMPORT = Kind("import", Import, Stored, run)
