"""The API's routes that read, compare and export what experiments have found."""

from typing import Any, Literal

from pydantic import BaseModel, Field, JsonValue

from humor_core.base.errors import NotFound, listed
from humor_core.base.records import Record
from humor_core.base.wording import for_api
from humor_core.evaluation import comparing
from humor_core.evaluation.result import SliceLevel
from humor_core.lab import datasets, experiments
from humor_core.lab.browsing import views
from humor_core.lab.results import comparison, mistakes, slices
from humor_core.lab.store import db
from webapp import downloads, schemas
from webapp.api import common

routes = common.blueprint("results", "Scores, predictions, slices, mistakes, comparisons and exports")


class FoldRow(views.ViewRow):
    view, key = "folds", ("seed", "example_id")

    experiment: int
    seed: int
    example_id: int
    fold: int
    split: str
    excluded: bool = Field(description="Whether it was left out for all systems, since it lacks a feature's value")


class CurveRow(views.ViewRow):
    view, key = "curves", ("system", "seed", "fold", "step", "metric")

    experiment: int
    system: str
    seed: int
    fold: int
    step: int
    metric: str
    value: float | None


class FoldQuery(schemas.Paging):
    seed: int | None = Field(None, ge=0, lt=2**31)
    fold: int | None = Field(None, ge=0, lt=2**31)


class CurveQuery(FoldQuery):
    system: str | None = None
    metric: str | None = None


class TargetQuery(FoldQuery):
    system: str | None = None
    split: Literal["dev", "test"] | None = None
    target: str | None = None


class PredictionQuery(TargetQuery):
    example_id: int | None = Field(None, ge=0, lt=2**63)


class ScoreQuery(TargetQuery):
    metric: str | None = None
    test_dataset: str | None = None


class SliceQuery(schemas.Paging):
    by: str | None = Field(None, description="A surface cue, `words` for the length, or extra.COLUMN. Default: all")
    metric: str | None = Field(None, description="Default: the main metric")
    on: str | None = Field(None, description="A test set, as NAME or NAME:SPLIT. Default: the first that has the slice")


class MistakeQuery(BaseModel):
    system: str | None = Field(None, description="Default: the last system that is no control")
    target: str | None = Field(None, description="Default: the system's first")
    on: str | None = Field(None, description="A test set, as NAME or NAME:SPLIT. Default: the main one")
    versus: str | None = Field(None, description="Another system. The list is then of where the two differ")
    versus_experiment: int | None = Field(None, description="The other system's experiment. Default: this one")
    page: int = Field(1, ge=1, le=10**7)


class Mistake(Record):
    example: views.ExampleRow
    predictions: list[views.PredictionRow] = Field(description="The system's, and then the other system's")


class Mistakes(Record):
    items: list[Mistake]
    more: bool = Field(description="Whether there is another page")


class ExportQuery(BaseModel):
    format: Literal["zip", "toml", "md", "tex"] | schemas.RowFormat = Field(
        "zip", description="The archive, the pinned spec, or the table"
    )


class ComparisonQuery(BaseModel):
    id: list[int] = Field(min_length=1, max_length=comparison.MAX_EXPERIMENTS, description="One for each experiment")
    metric: str | None = Field(None, description="Default: the first experiment's main metric")


class ComparisonExport(ComparisonQuery):
    format: Literal["md", "tex"] | schemas.RowFormat = "csv"


class SideBySide(comparing.Matrix):
    differences: dict[str, list[JsonValue]] = Field(description="Each setting that differs, with each one's value")


@routes.get("/experiments/<int:id>/scores", responses=common.listing("Score", views.ScoreRow))
def list_scores(path: schemas.IdPath, query: ScoreQuery) -> Any:
    """List an experiment's scores, as in lab.scores."""
    return common.rows_of_experiment(views.ScoreRow, path, query)


@routes.get("/experiments/<int:id>/predictions", responses=common.listing("Prediction", views.PredictionRow))
def list_predictions(path: schemas.IdPath, query: PredictionQuery) -> Any:
    """List an experiment's predictions, as in lab.predictions."""
    return common.rows_of_experiment(views.PredictionRow, path, query)


@routes.get("/experiments/<int:id>/folds", responses=common.listing("Fold", FoldRow))
def list_folds(path: schemas.IdPath, query: FoldQuery) -> Any:
    """List where each example went, as in lab.folds."""
    return common.rows_of_experiment(FoldRow, path, query)


@routes.get("/experiments/<int:id>/curves", responses=common.listing("Curve", CurveRow))
def list_curves(path: schemas.IdPath, query: CurveQuery) -> Any:
    """List the points of the training curves, as in lab.curves."""
    return common.rows_of_experiment(CurveRow, path, query)


@routes.get("/experiments/<int:id>/slices", responses=common.listing("Slice", SliceLevel))
def list_slices(path: schemas.IdPath, query: SliceQuery) -> Any:
    """List each system's metric by surface cue, length and column."""
    with db.transaction() as session:
        return common.page(slices.table(session, path.id, query.by, query.metric, query.on)[query.offset :], query)


@routes.get("/experiments/<int:id>/mistakes", responses={200: Mistakes})
def list_mistakes(path: schemas.IdPath, query: MistakeQuery) -> Any:
    """List a system's surest mistakes or largest errors, or where it differs from another, under the first seed."""
    with db.transaction() as session:
        experiment = experiments.get(session, path.id)
        plan = experiments.plan_of(experiment)
        system = plan.system(query.system)
        if (name := query.target or system.targets[0]) not in system.targets:
            raise NotFound(f"{system.name!r} has no target {name!r}. Choose from: {listed(system.targets)}.")
        test_set = plan.test_sets[plan.test_set_position(query.on, datasets.names_by_id(session))]
        sides = [mistakes.Side(experiment, system.name, test_set)]
        if query.versus:
            other = experiments.get(session, query.versus_experiment or path.id)
            sides.append(mistakes.Side(other, experiments.plan_of(other).system(query.versus).name, test_set))
            found = mistakes.disagreements(session, sides[0], sides[1], plan.target(name), query.page)
        else:
            found = mistakes.worst(session, sides[0], plan.target(name), query.page)
        items = []
        for example_id in (row.example.id for row in found.rows):
            (example,), predictions = views.rows(session, views.ExampleRow, example_id=example_id), []
            for compared, system_name, _ in sides:
                predictions += views.rows(
                    session,
                    views.PredictionRow,
                    experiment=compared.id,
                    system=system_name,
                    seed=experiments.plan_of(compared).seeds[0],
                    example_id=example_id,
                    target=name,
                )
            items.append(Mistake(example=example, predictions=predictions))
    return Mistakes(items=items, more=found.more).as_json(for_api)


@routes.get("/experiments/<int:id>/export", responses={200: common.FILE})
def export_experiment(path: schemas.IdPath, query: ExportQuery) -> Any:
    """Download an experiment's archive, which holds no texts, or its spec or table."""
    return downloads.experiment(path.id, query.format)


@routes.get("/comparison/export", responses={200: common.FILE})
def export_comparison(query: ComparisonExport) -> Any:
    """Download every score of several experiments, or as md and tex their table of one metric."""
    return downloads.comparison_table(query.id, query.metric, query.format)


@routes.get("/comparison", responses={200: SideBySide})
def compare_experiments(query: ComparisonQuery) -> Any:
    """Show each system's metric on each dataset that it was tested on, and how the experiments differ."""
    with db.transaction() as session:
        compared = comparison.compare(session, query.id, query.metric)
    matrix, differences = comparing.matrix(*compared), comparing.differences(compared.results)
    return SideBySide(**dict(matrix), differences=differences).as_json(for_api)
