"""The API's routes for what goes into a paper: searches, analyses, figures and a LaTeX table."""

from typing import Any, Literal

from pydantic import BaseModel, Field, JsonValue

from humor_core.base.records import Record
from humor_core.lab.browsing import views
from humor_core.lab.results import analyses, comparison
from humor_core.lab.store import db
from humor_core.render import paper_table
from webapp import downloads, pages, schemas
from webapp.api import common

routes = common.blueprint("analyses", "Searches, unanswered examples, analyses, figures and tables for a paper")


class OfSystem(views.ViewRow):
    experiment: int
    system: str


class SearchRow(OfSystem):
    view, key = "searches", ("system", "seed", "fold", "candidate")

    seed: int
    fold: int
    candidate: int
    settings: dict[str, JsonValue]
    compared_on: Literal["dev", "folds"]
    metric: str
    value: float | None
    chosen: bool


class UnansweredRow(OfSystem):
    view, key = "unanswered", ("system", "seed", "example_id", "target")

    seed: int
    example_id: int
    target: str
    fold: int
    split: str
    reason: str


class ImportanceRow(OfSystem):
    view, key = "importances", ("system", "target", "feature")

    target: str
    feature: str
    metric: str
    importance: float
    low: float | None
    high: float | None
    runs: int
    planned_runs: int


class TermRow(OfSystem):
    view, key = "terms", ("system", "seed", "fold", "target", "of_class", "rank")

    seed: int
    fold: int
    target: str
    of_class: str
    rank: int
    unit: str
    term: str
    weight: float


class LearningRow(OfSystem):
    view, key = "learning_curves", ("curve", "train_fraction", "system", "test_dataset", "target", "metric")

    curve: str
    train_fraction: float
    training_rows: float
    test_dataset: str
    target: str
    metric: str
    value: float | None
    runs: int
    planned_runs: int


class OfCurve(OfSystem):
    seed: int
    split: str
    test_dataset: str
    target: str


class RocRow(OfCurve):
    view, key = "roc_curves", ("system", "seed", "split", "test_dataset", "target", "threshold")

    threshold: float
    false_positive_rate: float | None
    recall: float | None
    precision: float


class CalibrationRow(OfCurve):
    view, key = "calibration", ("system", "seed", "split", "test_dataset", "target", "bin")

    bin: int
    examples: int
    probability: float
    share_positive: float


class SystemQuery(schemas.Paging):
    system: str | None = None


class SeedQuery(SystemQuery):
    seed: int | None = Field(None, ge=0, lt=2**31)


class ListedFigure(Record):
    name: str = Field(description="Its place in the address of its file")
    title: str
    caption: str
    view: str = Field(description="The SQL view that has its numbers")


class Shown(BaseModel):
    system: list[str] = Field(
        [], description="IdempotencyKey for each, up to six. Default: the last that are no controls"
    )


class FiguresQuery(Shown, schemas.Paging):
    pass


class FigureQuery(Shown):
    format: Literal["pdf", "svg"] = "pdf"


class FigurePath(schemas.IdPath):
    name: str


class TableQuery(BaseModel):
    id: list[int] = Field(
        min_length=1, max_length=comparison.MAX_EXPERIMENTS, description="IdempotencyKey for each experiment"
    )
    metric: list[str] = Field([], description="IdempotencyKey for each column. Default: the main metrics")
    system: list[str] = Field([], description="IdempotencyKey for each row, in their order. Default: all")
    reference: str | None = Field(None, description="The system that the marks compare with")
    digits: int = Field(3, ge=1, le=6)
    spread: paper_table.Spread = "deviation"


@routes.get("/experiments/<int:id>/searches", responses=common.listing("Search", SearchRow))
def list_searches(path: schemas.IdPath, query: SeedQuery) -> Any:
    """List the candidates that each run's search tried, as in lab.searches."""
    return common.rows_of_experiment(SearchRow, path, query)


@routes.get("/experiments/<int:id>/unanswered", responses=common.listing("Unanswered", UnansweredRow))
def list_unanswered(path: schemas.IdPath, query: SeedQuery) -> Any:
    """List the examples for which a system has no prediction, as in lab.unanswered."""
    return common.rows_of_experiment(UnansweredRow, path, query)


@routes.get("/experiments/<int:id>/importances", responses=common.listing("Importance", ImportanceRow))
def list_importances(path: schemas.IdPath, query: SystemQuery) -> Any:
    """List each feature's permutation importance, as in lab.importances."""
    return common.rows_of_experiment(ImportanceRow, path, query)


@routes.get("/experiments/<int:id>/terms", responses=common.listing("Term", TermRow))
def list_terms(path: schemas.IdPath, query: SeedQuery) -> Any:
    """List the strongest terms for each class, as in lab.terms."""
    return common.rows_of_experiment(TermRow, path, query)


@routes.get("/experiments/<int:id>/learning-curves", responses=common.listing("Learning", LearningRow))
def list_learning_curves(path: schemas.IdPath, query: SystemQuery) -> Any:
    """List the points of the learning curves, as in lab.learning_curves."""
    return common.rows_of_experiment(LearningRow, path, query)


@routes.get("/experiments/<int:id>/roc-curves", responses=common.listing("Roc", RocRow))
def list_roc_curves(path: schemas.IdPath, query: SeedQuery) -> Any:
    """List the points of the ROC and precision-recall curves, as in lab.roc_curves."""
    return common.rows_of_experiment(RocRow, path, query)


@routes.get("/experiments/<int:id>/calibration", responses=common.listing("Calibration", CalibrationRow))
def list_calibration(path: schemas.IdPath, query: SeedQuery) -> Any:
    """List the bins of the calibration curves, as in lab.calibration."""
    return common.rows_of_experiment(CalibrationRow, path, query)


@routes.get("/experiments/<int:id>/figures", responses=common.listing("Figure", ListedFigure))
def list_figures(path: schemas.IdPath, query: FiguresQuery) -> Any:
    """List an experiment's charts."""
    with db.transaction() as session:
        charts = analyses.charts_of(session, path.id, query.system)[query.offset :]
    return common.page([ListedFigure.model_validate(chart, from_attributes=True) for chart in charts], query)


@routes.get("/experiments/<int:id>/figures/<name>", responses={200: common.FILE})
def download_figure(path: FigurePath, query: FigureQuery) -> Any:
    """Download a chart as a figure for a paper."""
    return downloads.figure(path.id, path.name, query.format, query.system)


@routes.get("/table", responses={200: common.FILE})
def download_table(query: TableQuery) -> Any:
    """Download a LaTeX table of one or more experiments, with its caption."""
    layout = paper_table.Layout(metrics=query.metric, systems=query.system, digits=query.digits, spread=query.spread)
    with db.transaction() as session:
        compared = comparison.compare(session, query.id, reference=query.reference)
    return pages.download("table.tex", iter([paper_table.table(compared.results, layout).encode()]))
