"""The API's routes that submit and manage experiments."""

from typing import Any

from flask import request
from flask_openapi3 import FileStorage
from pydantic import BaseModel, ConfigDict, Field

from humor_core import specs
from humor_core.base.records import Record
from humor_core.base.wording import for_api
from humor_core.evaluation.result import Result, State
from humor_core.lab import experiments
from humor_core.lab.browsing import views
from humor_core.lab.experiments.submit import recipes, submission
from humor_core.lab.jobs import progress
from humor_core.lab.manage import deleting, renaming
from humor_core.lab.results import results
from humor_core.lab.store import db
from humor_core.lab.store.tables import Experiment
from humor_core.specs import catalog
from humor_core.specs.toml import Unvalidated
from webapp import pages, schemas
from webapp.api import common
from webapp.api.features import CatalogEntry, catalog_page

routes = common.blueprint("experiments", "Submitting, watching, cancelling and deleting experiments")


class Spec(BaseModel):
    """The lab checks a spec as it does a file's. The document has the whole schema in this one's place."""

    model_config = ConfigDict(extra="allow")
    name: str
    dataset: str
    seeds: list[int] | None = None
    evaluation: Unvalidated | None = None
    systems: list[Unvalidated]


class ExperimentQuery(schemas.Paging):
    state: State | None = None
    dataset: str | None = None
    name: str | None = None


class ResultQuery(BaseModel):
    reference: str | None = Field(None, description="Test the other systems against this one")


class Recipe(Record):
    name: str
    title: str
    summary: str
    spec: str = Field(description="As TOML")


class RecipePath(BaseModel):
    name: str = Field(json_schema_extra={"enum": list(recipes.RECIPES)})


class RecipeRun(schemas.Form):
    spec: str | None = Field(None, description="TOML to run on the recipe's data, in place of its own spec")
    file: list[FileStorage] = Field([], description="The benchmark's own files, in place of a download")


def _result(experiment_id: int, reference: str | None = None) -> Any:
    with db.transaction() as session:
        return results.result(session, experiment_id, reference).as_json(for_api)


@routes.get("/methods", responses=common.listing("Catalog", CatalogEntry))
def list_methods(query: schemas.Paging) -> Any:
    """List the methods that a system can have."""
    return catalog_page(list(catalog.methods().values()), query)


@routes.get("/experiments", responses=common.listing("Experiment", views.ExperimentRow))
def list_experiments(query: ExperimentQuery) -> Any:
    """List the experiments, newest first, as in lab.experiments."""
    with db.transaction() as session:
        return common.view(session, views.ExperimentRow, query)


@routes.post("/experiments", responses={202: Result})
def submit_experiment(body: Spec, header: schemas.IdempotencyKey) -> Any:
    """Queue an experiment."""
    raw = body.model_dump(exclude_none=True)
    return _result(common.queue_once(header, Experiment, lambda session: submission.submit(session, raw).id)), 202


@routes.get("/experiments/<int:id>", responses={200: Result})
def get_experiment(path: schemas.IdPath, query: ResultQuery) -> Any:
    """Show an experiment's table and findings."""
    return _result(path.id, query.reference)


@routes.get("/experiments/<int:id>/progress", responses={200: schemas.Progress})
def get_experiment_progress(path: schemas.IdPath) -> Any:
    """Show how far an experiment has come, and why it waits."""
    with db.transaction() as session:
        return common.progress_of(progress.of_experiment(session, experiments.get(session, path.id).id))


@routes.patch("/experiments/<int:id>", responses={200: Result})
def rename_experiment(path: schemas.IdPath, body: renaming.NewName) -> Any:
    """Rename an experiment."""
    with db.transaction() as session:
        renaming.rename_experiment(session, path.id, body.name)
    return _result(path.id)


@routes.post("/experiments/<int:id>/cancel", responses={200: Result})
def cancel_experiment(path: schemas.IdPath) -> Any:
    """Cancel an experiment. What has finished stays."""
    with db.transaction() as session:
        experiments.cancel(session, path.id)
    return _result(path.id)


@routes.post("/experiments/<int:id>/retry", responses={200: Result})
def retry_experiment(path: schemas.IdPath) -> Any:
    """Queue again what failed or was cancelled."""
    with db.transaction() as session:
        submission.retry(session, path.id)
    return _result(path.id)


@routes.post("/experiments/<int:id>/rerun", responses={202: Result})
def rerun_experiment(path: schemas.IdPath, header: schemas.IdempotencyKey) -> Any:
    """Queue a new experiment with this one's pinned spec."""
    return _result(common.queue_once(header, Experiment, lambda session: submission.rerun(session, path.id).id)), 202


@routes.delete("/experiments/<int:id>", responses={204: None})
def delete_experiment(path: schemas.IdPath, query: schemas.Deletion) -> Any:
    """Delete an experiment with its results and models."""
    with db.transaction() as session:
        deleting.delete_experiment(session, path.id, cascade=query.cascade)
    return "", 204


@routes.get("/recipes", responses=common.listing("Recipe", Recipe))
def list_recipes(query: schemas.Paging) -> Any:
    """List the shipped recipes with their specs."""
    found = [
        Recipe(name=name, title=recipe.title, summary=recipe.summary, spec=recipes.toml_of(name))
        for name, recipe in recipes.RECIPES.items()
    ]
    return common.page(found[query.offset :], query)


@routes.post("/recipes/<name>", responses={202: schemas.Job})
def run_recipe(path: RecipePath, form: RecipeRun, header: schemas.IdempotencyKey) -> Any:
    """Queue a recipe's data and then its spec. The job's result names the experiment."""
    raw = specs.read_toml(form.spec or recipes.toml_of(path.name))
    given = pages.receive(request.files.getlist("file"))
    return common.queued(header, lambda session: recipes.request(session, path.name, raw, given))
