"""The API's routes for datasets."""

from contextlib import ExitStack
from typing import Any, Literal

from flask import request
from flask_openapi3 import FileStorage
from pydantic import BaseModel, Field

from humor_core.base.errors import HumorError, NotFound, listed
from humor_core.base.records import Message, Record
from humor_core.base.wording import for_api
from humor_core.corpus import previewing
from humor_core.corpus.columns import ReadOptions
from humor_core.corpus.published import BENCHMARKS
from humor_core.corpus.reports import DatasetSummary, FileReport
from humor_core.lab import datasets
from humor_core.lab.browsing import overview, views
from humor_core.lab.datasets import importing, pairing
from humor_core.lab.experiments import deleting, recipes
from humor_core.lab.store import db, storage, uploads
from humor_core.specs.options import Name, Options
from webapp import pages, schemas
from webapp.api import common

routes = common.blueprint("datasets", "Importing, pairing, reading, exporting and deleting datasets")


class Files(ReadOptions, schemas.Form):
    """A role, such as `text`, holds a column's name or its position from 1. One that is left out is guessed."""

    file: list[FileStorage] = []
    jokes: list[FileStorage] = Field([], description="Files whose rows are all humorous")
    non_jokes: list[FileStorage] = Field([], description="Files whose rows are all not humorous")

    def options(self) -> ReadOptions:
        return ReadOptions(**self.model_dump(include=set(ReadOptions.model_fields)))

    def receive(self) -> list[uploads.Upload]:
        received = [
            upload.model_copy(update={"label": label})
            for field, label in (("file", None), ("jokes", 1), ("non_jokes", 0))
            for upload in pages.receive(request.files.getlist(field))
        ]
        if not received:
            raise HumorError("Send one or more files, each as the form field `file`.")
        return received


class Import(Files):
    name: str = Field(description="The dataset: a new one, or one that gains a split")


class FilePreview(Record):
    name: str
    columns: list[str]
    examples: list[dict[str, Any]] = Field(description="Its first rows, as they would be stored")
    report: FileReport | None = Field(description="What reading its first rows found")
    error: Message | None


class Previews(Record):
    files: list[FilePreview]


class BenchmarkPath(BaseModel):
    name: str = Field(json_schema_extra={"enum": list(BENCHMARKS)})


class BenchmarkFiles(schemas.Form):
    file: list[FileStorage] = Field([], description="The benchmark's own files, in place of a download")


class PairRequest(Options):
    name: str = Field(description="The dataset of pairs to make")
    rule: Literal["xie2021", "last-sentence", "last-clause"] = "xie2021"
    balance: bool = True
    seed: int = 0
    splits: list[Name] | None = Field(None, description="Default: all, each on its own")


class ExampleQuery(schemas.Paging):
    split: str | None = None
    label: int | None = Field(None, ge=0, le=1)
    source_id: str | None = None
    group_id: str | None = None


class DatasetExport(BaseModel):
    format: schemas.RowFormat = "csv"


class DatasetPage(schemas.Page[DatasetSummary]):
    pass


class ExamplePage(schemas.Page[views.ExampleRow]):
    pass


@routes.get("/datasets", responses={200: DatasetPage})
def list_datasets(query: schemas.Paging) -> Any:
    """List the datasets."""
    with db.transaction() as session:
        return common.page(datasets.describe_all(session)[query.offset :], query)


@routes.post("/datasets", responses={202: schemas.Job})
def import_dataset(form: Import, header: schemas.Once) -> Any:
    """Queue an import of one or more files. The job's result is the report."""
    datasets.check_name(form.name)
    wanted = importing.Import(dataset=form.name, options=form.options(), uploads=form.receive())
    return common.queued(header, lambda session: importing.request(session, wanted))


@routes.post("/previews", responses={200: Previews})
def preview_files(form: Files) -> Any:
    """Show how the first rows of some files would be read. Nothing is stored."""
    received = form.receive()
    with ExitStack() as stack:
        for upload in received:
            stack.callback(storage.remove, upload.stored)
        found = [previewing.preview(source, form.options()) for source in uploads.sources(received, stack)]
    files = [FilePreview(**vars(own) | {"examples": [row._asdict() for row in own.examples]}) for own in found]
    return Previews(files=files).as_json(for_api)


@routes.post("/benchmarks/<name>", responses={202: schemas.Job})
def fetch_benchmark(path: BenchmarkPath, form: BenchmarkFiles, header: schemas.Once) -> Any:
    """Queue the download and import of a public benchmark."""
    if path.name not in BENCHMARKS:
        raise NotFound(f"There is no benchmark {path.name!r}. Choose from: {listed(BENCHMARKS)}.")
    given = pages.receive(request.files.getlist("file"))
    return common.queued(header, lambda session: recipes.request_fetch(session, path.name, given))


@routes.get("/datasets/<name>", responses={200: DatasetSummary})
def get_dataset(path: schemas.DatasetPath) -> Any:
    """Show a dataset with its splits' reports."""
    with db.transaction() as session:
        return datasets.describe(session, datasets.get(session, path.name)).as_json(for_api)


@routes.delete("/datasets/<name>", responses={204: None})
def delete_dataset(path: schemas.DatasetPath, query: schemas.Deletion) -> Any:
    """Delete a dataset."""
    with db.transaction() as session:
        deleting.delete_dataset(session, path.name, cascade=query.cascade)
    return "", 204


@routes.get("/datasets/<name>/overview", responses={200: overview.Overview})
def get_overview(path: schemas.DatasetPath) -> Any:
    """Show a dataset with its shortcuts, and how each stored feature differs between its classes."""
    with db.transaction() as session:
        return overview.of_dataset(session, path.name).as_json(for_api)


@routes.get("/datasets/<name>/examples", responses={200: ExamplePage})
def list_examples(path: schemas.DatasetPath, query: ExampleQuery) -> Any:
    """List a dataset's examples, as in lab.examples."""
    with db.transaction() as session:
        return common.view(session, views.ExampleRow, query, dataset=datasets.get(session, path.name).name)


@routes.get("/datasets/<name>/export", responses={200: common.FILE})
def export_dataset(path: schemas.DatasetPath, query: DatasetExport) -> Any:
    """Download a dataset as a file that imports as the same dataset."""
    with db.transaction() as session:
        chunks = datasets.export(session, datasets.get(session, path.name), query.format)
    return pages.download(f"{path.name}.{query.format}", chunks)


@routes.post("/datasets/<name>/pairs", responses={202: schemas.Job})
def pair_dataset(path: schemas.DatasetPath, body: PairRequest, header: schemas.Once) -> Any:
    """Queue the making of a dataset of pairs."""
    wanted = pairing.Pair(source=path.name, **body.model_dump())
    return common.queued(header, lambda session: pairing.request(session, wanted))
