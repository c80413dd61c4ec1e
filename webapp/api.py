"""The JSON API. Its OpenAPI document is made from these models."""

from collections.abc import Sequence
from typing import Any

from flask import Response, current_app, jsonify, request
from flask_openapi3 import APIBlueprint
from pydantic import ValidationError
from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError
from humor_core.base.records import Record
from humor_core.base.wording import for_api
from humor_core.corpus.columns import ReadOptions
from humor_core.corpus.reports import DatasetSummary
from humor_core.evaluation.result import Result
from humor_core.lab import datasets, experiments
from humor_core.lab.browsing import views
from humor_core.lab.datasets import importing, pairing
from humor_core.lab.experiments import deleting, results, submission
from humor_core.lab.jobs import kinds, queue
from humor_core.lab.store import db
from webapp import pages, schemas

routes = APIBlueprint(
    "api", __name__, url_prefix="/api/v1", abp_security=[{"token": []}], abp_responses={"4XX": schemas.Problem}
)


def invalid(error: ValidationError) -> Response:
    problems = {".".join(map(str, problem["loc"])): problem["msg"] for problem in error.errors()}
    response = jsonify(schemas.Problem(error="The request is not valid.", problems=problems).as_json(for_api))
    response.status_code = 422
    return response


def _page(items: Sequence[Record], paging: schemas.Paging) -> Any:
    """`items` has one more than the limit if there is another page."""
    more = request.path + pages.here(offset=paging.offset + paging.limit) if len(items) > paging.limit else None
    return {"items": [item.as_json(for_api) for item in items[: paging.limit]], "next": more}


def _view(session: Session, kind: type[views.ViewRow], query: schemas.Paging, **fixed: str | int) -> Any:
    """A page of a view in `lab`. The query's other fields are columns that must match."""
    filters = query.model_dump(exclude={"limit", "offset"}, exclude_none=True) | fixed
    return _page(views.rows(session, kind, limit=query.limit + 1, offset=query.offset, **filters), query)


def _job(job_id: int) -> Any:
    with db.transaction() as session:
        job = queue.get(session, job_id)
        (row,) = views.rows(session, views.JobRow, job=job_id)
        if row.state != job.state:  # it has just moved on, and a job that is done must have its result
            session.refresh(job)
    outcome = kinds.outcome_of(job)
    return schemas.Job(**dict(row), result=outcome.as_json(for_api) if outcome else None).as_json(for_api)


def _result(experiment_id: int, reference: str | None = None) -> Any:
    with db.transaction() as session:
        return results.result(session, experiment_id, reference).as_json(for_api)


@routes.get("/openapi.json", doc_ui=False)
def document() -> Any:
    return current_app.api_doc  # type: ignore[attr-defined]


@routes.get("/datasets", responses={200: schemas.DatasetPage})
def list_datasets(query: schemas.Paging) -> Any:
    """List the datasets."""
    with db.transaction() as session:
        return _page(datasets.describe_all(session)[query.offset :], query)


@routes.post("/datasets", responses={202: schemas.Job})
def import_dataset(form: schemas.Import) -> Any:
    """Queue an import of one or more files. The job's result is the report."""
    datasets.check_name(form.name)
    options = ReadOptions(**form.model_dump(exclude={"name", "file"}))
    if not (uploads := pages.receive(form.file)):
        raise HumorError("Send one or more files, each as the form field `file`.")
    with db.transaction() as session:
        job_id = importing.request(session, importing.Import(dataset=form.name, uploads=uploads, options=options))
    return _job(job_id), 202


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


@routes.get("/datasets/<name>/examples", responses={200: schemas.ExamplePage})
def list_examples(path: schemas.DatasetPath, query: schemas.ExampleQuery) -> Any:
    """List a dataset's examples, as in lab.examples."""
    with db.transaction() as session:
        return _view(session, views.ExampleRow, query, dataset=datasets.get(session, path.name).name)


@routes.post("/datasets/<name>/pairs", responses={202: schemas.Job})
def pair_dataset(path: schemas.DatasetPath, body: schemas.PairRequest) -> Any:
    """Queue the making of a dataset of pairs."""
    with db.transaction() as session:
        job_id = pairing.request(session, pairing.Pair(source=path.name, **body.model_dump()))
    return _job(job_id), 202


@routes.get("/experiments", responses={200: schemas.ExperimentPage})
def list_experiments(query: schemas.ExperimentQuery) -> Any:
    """List the experiments, newest first, as in lab.experiments."""
    with db.transaction() as session:
        return _view(session, views.ExperimentRow, query)


@routes.post("/experiments", responses={202: Result})
def submit_experiment(body: schemas.SpecBody) -> Any:
    """Queue an experiment. Requests with the same Idempotency-Key header make one experiment."""
    key = request.headers.get("Idempotency-Key", "")[:200] or None
    with db.transaction() as session:
        experiment = submission.submit(session, body.model_dump(exclude_none=True), request_key=key)
    return _result(experiment.id), 202


@routes.get("/experiments/<int:id>", responses={200: Result})
def get_experiment(path: schemas.IdPath, query: schemas.ResultQuery) -> Any:
    """Show an experiment's table and findings."""
    return _result(path.id, query.reference)


@routes.post("/experiments/<int:id>/cancel", responses={200: Result})
def cancel_experiment(path: schemas.IdPath) -> Any:
    """Cancel an experiment."""
    with db.transaction() as session:
        experiments.cancel(session, path.id)
    return _result(path.id)


@routes.post("/experiments/<int:id>/retry", responses={200: Result})
def retry_experiment(path: schemas.IdPath) -> Any:
    """Queue again what failed or was cancelled."""
    with db.transaction() as session:
        submission.retry(session, path.id)
    return _result(path.id)


@routes.delete("/experiments/<int:id>", responses={204: None})
def delete_experiment(path: schemas.IdPath, query: schemas.Deletion) -> Any:
    """Delete an experiment."""
    with db.transaction() as session:
        deleting.delete_experiment(session, path.id, cascade=query.cascade)
    return "", 204


@routes.get("/experiments/<int:id>/scores", responses={200: schemas.ScorePage})
def list_scores(path: schemas.IdPath, query: schemas.ScoreQuery) -> Any:
    """List an experiment's scores, as in lab.scores."""
    with db.transaction() as session:
        return _view(session, views.ScoreRow, query, experiment=experiments.get(session, path.id).id)


@routes.get("/experiments/<int:id>/predictions", responses={200: schemas.PredictionPage})
def list_predictions(path: schemas.IdPath, query: schemas.PredictionQuery) -> Any:
    """List an experiment's predictions, as in lab.predictions."""
    with db.transaction() as session:
        return _view(session, views.PredictionRow, query, experiment=experiments.get(session, path.id).id)


@routes.get("/jobs", responses={200: schemas.JobPage})
def list_jobs(query: schemas.JobQuery) -> Any:
    """List the jobs, newest first, as in lab.jobs."""
    with db.transaction() as session:
        return _view(session, views.JobRow, query)


@routes.get("/jobs/<int:id>", responses={200: schemas.Job})
def get_job(path: schemas.IdPath) -> Any:
    """Show a job with its result."""
    return _job(path.id)
