"""Reading experiments: tables, charts, mistakes, slices, comparisons and exports."""

import tempfile
from collections.abc import Iterator
from typing import Any

from flask import Blueprint, abort, render_template, request

from humor_core import specs
from humor_core.corpus.formats import writing
from humor_core.evaluation import comparing
from humor_core.evaluation.result import Result
from humor_core.lab import experiments
from humor_core.lab.jobs import progress
from humor_core.lab.results import archive, mistakes, results, training_curves
from humor_core.lab.store import db
from humor_core.render import comparisons, tables
from webapp import charts, pages
from webapp.views import predictions

views = Blueprint("results", __name__)

MAX_COMPARED = 12
TEXT_TABLES = {"md": tables.as_markdown, "tex": tables.as_latex}


@views.get("/experiments/<int:experiment_id>")
def show(experiment_id: int) -> Any:
    with db.transaction() as session:
        # The outlook first, so that a page that stops refreshing has the final result.
        outlook = progress.of_experiment(session, experiments.get(session, experiment_id).id)
        result = results.result(session, experiment_id, request.args.get("reference") or None)
        features = results.report_of(experiments.get(session, experiment_id)).features
        training = training_curves.of_experiment(session, experiment_id)
    plots = [charts.dot_plot(result.systems, metric) for metric in result.main_metrics]
    return render_template(
        "experiment.html",
        result=result,
        outlook=outlook,
        plots=[*filter(None, plots), *_matrix([result], result.main_metrics[0])],
        curves=charts.training_curves(training, {own.name: _if_partial(result, own.name) for own in result.systems}),
        features=sorted(features, key=lambda own: own.feature not in ("uncertainty", "surprisal")),
    )


def _if_partial(result: Result, name: str) -> str:
    """What must follow the name of a system whose figures rest on only some of its runs."""
    system = next(own for own in result.systems if own.name == name)
    return next(filter(None, (tables.if_partial(system, metric) for metric in result.main_metrics)), "")


def _matrix(found: list[Result], metric: str) -> list[charts.Figure]:
    crossed = any(system.other_datasets for own in found for system in own.systems)
    matrix = comparing.matrix(found, metric)
    return [charts.matrix(matrix)] if crossed and matrix.rows else []


@views.get("/experiments/<int:experiment_id>/errors")
def errors(experiment_id: int) -> Any:
    def title(side: mistakes.Side) -> str:
        return (
            side.system if side.experiment.id == experiment_id else f"{side.system} (experiment {side.experiment.id})"
        )

    with db.transaction() as session:
        result, experiment = results.result(session, experiment_id), experiments.get(session, experiment_id)
        plan = experiments.plan_of(experiment)
        system, wanted = plan.system(request.args.get("system")), request.args.get("target", "")
        side, target = (
            mistakes.Side(experiment, system.name),
            plan.target(wanted if wanted in system.targets else system.targets[0]),
        )
        rivals = {f"{own.experiment.id}:{own.system}": own for own in mistakes.rivals(session, side, target)}
        places = [request.args.get(key, type=int) for key in mistakes.Cell._fields]
        cell = None if places == [None, None] else mistakes.Cell(*places)
        if not cell and (rival := rivals.get(request.args.get("versus", ""))):
            sides, page = [side, rival], mistakes.disagreements(session, side, rival, target, pages.page_number())
        else:
            sides, page = [side], mistakes.worst(session, side, target, pages.page_number(), cell)
        of_sides = [result, *(results.result(session, own.experiment.id) for own in sides[1:])]
        names = [title(own) + _if_partial(of, own.system) for own, of in zip(sides, of_sides, strict=True)]
        tested = {
            name: own for name, own in zip(names, sides, strict=True) if mistakes.has_results(session, own, target)
        }
        found = {name: mistakes.diagnostics(session, own, target) for name, own in tested.items() if target.classes}
    return render_template(
        "errors.html",
        result=result,
        system=system,
        target=target,
        rivals=[(key, title(own)) for key, own in rivals.items()],
        names=names,
        tested=tested,
        cell=cell,
        diagnostics=found,
        curves=_ranking_charts({name: own.ranking for name, own in found.items() if own.ranking}),
        page=page,
    )


def _ranking_charts(rankings: dict[str, mistakes.Ranking]) -> list[charts.Figure]:
    if not rankings:
        return []
    roc = {f"{name}, AUC {own.auc:.3f}": own.roc for name, own in rankings.items()} | {"chance": ([0, 1], [0, 1])}
    precision = {name: own.precision_recall for name, own in rankings.items()}
    return [
        charts.lines("ROC curve", roc, "false positive rate", "true positive rate"),
        charts.lines("Precision and recall", precision, "recall", "precision"),
    ]


@views.get("/experiments/<int:experiment_id>/slices")
def slices(experiment_id: int) -> Any:
    with db.transaction() as session:
        result = results.result(session, experiment_id)
        levels = results.slice_table(session, experiment_id, metric=request.args.get("metric") or None)
    names = list(dict.fromkeys(level.slice for level in levels))
    by = by if (by := request.args.get("by")) in names else next(iter(names), None)
    return render_template(
        "slices.html", result=result, names=names, by=by, levels=[level for level in levels if level.slice == by]
    )


@views.route("/experiments/<int:experiment_id>/predict", methods=["GET", "POST"])
def predict(experiment_id: int) -> Any:
    return predictions.respond(experiment_id)


@views.get("/experiments/<int:experiment_id>/export")
def export(experiment_id: int) -> Any:
    with db.transaction() as session:
        result = results.result(session, experiment_id)
        spec = experiments.spec_of(session, experiment_id)
    kind = request.args.get("format", "zip")
    if kind == "zip":
        content = _archive(experiment_id)
    elif kind == "toml":
        content = iter([specs.stored_as_toml(spec).encode()])
    elif kind in TEXT_TABLES:
        content = iter([TEXT_TABLES[kind](tables.as_cells(result)).encode()])
    else:
        content = writing.write(
            pages.row_format(), tables.Figure._fields, tables.as_figures(result), tables.FIGURE_TYPES
        )
    return pages.download(f"experiment-{experiment_id}.{kind}", content)


def _archive(experiment_id: int) -> Iterator[bytes]:
    with tempfile.TemporaryFile() as file:
        archive.write(experiment_id, file)
        yield from writing.contents(file)


@views.get("/compare")
def compare() -> Any:
    found, metrics, metric = _compared()
    with db.transaction() as session:
        submitted = {own.experiment: experiments.get(session, own.experiment).created_at for own in found}
    rows = comparisons.by_system(found)
    flat = [
        system.model_copy(update={"name": f"{name} ({result.experiment})"})
        for name, own in rows.items()
        for result, system in zip(found, own, strict=True)
        if system
    ]
    return render_template(
        "compare.html",
        results=found,
        submitted=submitted,
        rows=rows,
        metric=metric,
        metrics=[(name, tables.title(name)) for name in metrics],
        plots=list(filter(None, [*_matrix(found, metric), charts.dot_plot(flat, metric)])),
        differences=comparisons.differences(found),
    )


@views.get("/compare/export")
def export_comparison() -> Any:
    found, _, metric = _compared()
    kind = request.args.get("format", "csv")
    if kind in TEXT_TABLES:
        content = iter([TEXT_TABLES[kind](comparisons.as_cells(found, metric)).encode()])
    else:
        rows = comparisons.as_figures(found)
        content = writing.write(pages.row_format(), comparisons.COLUMNS, rows, comparisons.TYPES)
    return pages.download(f"comparison-{'-'.join(str(own.experiment) for own in found)}.{kind}", content)


def _compared() -> tuple[list[Result], list[str], str]:
    """The results that the request names, their metrics, and the chosen one."""
    ids = list(dict.fromkeys(request.args.getlist("id", type=int)))
    if not 0 < len(ids) <= MAX_COMPARED:
        abort(400, f"Tick 1 to {MAX_COMPARED} experiments in the list to compare them.")
    with db.transaction() as session:
        found = [results.result(session, experiment_id) for experiment_id in ids]
    metrics = list(dict.fromkeys(name for own in found for name in (*own.main_metrics, *tables.shown_metrics(own))))
    return found, metrics, metric if (metric := request.args.get("metric", "")) in metrics else metrics[0]
