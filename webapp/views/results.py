"""Reading experiments: tables, charts, mistakes, slices, comparisons and exports."""

import tempfile
from collections.abc import Iterator
from typing import Any

from flask import Blueprint, abort, render_template, request

from humor_core.corpus import writing
from humor_core.corpus.columns import ReadOptions
from humor_core.evaluation import tasks
from humor_core.lab.browsing import archive, mistakes
from humor_core.lab.experiments import lookup as experiments
from humor_core.lab.experiments import predicting, results
from humor_core.lab.jobs import progress as watching
from humor_core.lab.store import db
from humor_core.render import tables
from humor_core.specs.spec import validated
from webapp import charts, pages

views = Blueprint("results", __name__)

MAX_COMPARED = 12


@views.get("/experiments/<int:experiment_id>")
def show(experiment_id: int) -> Any:
    with db.transaction() as session:
        # The outlook first, so that a page that stops refreshing has the final result.
        outlook = watching.of_experiment(session, experiments.get(session, experiment_id).id)
        result = results.result(session, experiment_id, request.args.get("reference") or None)
        report = experiments.get(session, experiment_id).report or {}
        points = db.sql(
            session,
            "select system, metric, step, avg(value) as value from curve_points where experiment_id = :id and fold >= 0"
            " group by 1, 2, 3 order by metric <> 'loss', 2, 1, 3",
            id=experiment_id,
        ).all()
    plots = [
        charts.dot_plot(result["systems"], metric, tables.TITLES.get(metric, metric))
        for metric in result["main_metrics"]
    ]
    return render_template(
        "experiment.html",
        result=result,
        outlook=outlook,
        plots=[*filter(None, plots), *_matrix([result], result["main_metrics"][0])],
        curves=charts.training_curves(points),
        features=sorted(report.get("features", ()), key=lambda own: own["feature"] not in ("uncertainty", "surprisal")),
    )


def _matrix(found: list[results.Result], metric: str) -> list[charts.Figure]:
    crossed = any(system["other_datasets"] for own in found for system in own["systems"])
    names, rows = results.matrix(found, metric)
    return [charts.matrix(names, rows, metric)] if crossed and rows else []


@views.get("/experiments/<int:experiment_id>/errors")
def errors(experiment_id: int) -> Any:
    with db.transaction() as session:
        result, experiment = results.result(session, experiment_id), experiments.get(session, experiment_id)
        spec = experiments.spec_of(experiment)
        system = spec.system(request.args["system"]) if "system" in request.args else experiments.default_system(spec)
        target = target if (target := request.args.get("target", "")) in system.targets else system.targets[0]
        rivals = {
            f"{own.id}:{rival['name']}": (own, rival["name"])
            for own in experiments.on_same_dataset(session, experiment)
            for rival in own.spec["systems"]
            if target in rival["targets"] and (own.id, rival["name"]) != (experiment_id, system.name)
        }
        rival, binary = rivals.get(request.args.get("versus", "")), target in experiment.binary_targets
        sides = [(experiment, system.name), *filter(None, [rival])]
        names = [name if own.id == experiment_id else f"{name} (experiment {own.id})" for own, name in sides]
        found = {
            name: mistakes.diagnostics(session, *side, target)
            for name, side in zip(names, sides, strict=True)
            if binary
        }
        if rival:
            rows = mistakes.disagreements(session, experiment, system.name, rival, target, pages.page_number())
        else:
            rows = mistakes.worst(session, experiment, system.name, target, pages.page_number())
    ranked = {f"{name}, AUC {own['auc']:.3f}": own for name, own in found.items() if "auc" in own}
    roc = {name: own["roc"] for name, own in ranked.items()} | {"chance": ([0, 1], [0, 1])}
    precision = {name.rpartition(", ")[0]: own["precision_recall"] for name, own in ranked.items()}
    curves = [
        charts.lines("ROC curve", roc, "false positive rate", "true positive rate"),
        charts.lines("Precision and recall", precision, "recall", "precision"),
    ]
    return render_template(
        "errors.html",
        result=result,
        system=system,
        target=target,
        binary=binary,
        rivals=rivals,
        names=names,
        diagnostics=found,
        curves=curves if ranked else [],
        rows=rows[: mistakes.PAGE_ROWS],
        more=len(rows) > mistakes.PAGE_ROWS,
    )


@views.get("/experiments/<int:experiment_id>/slices")
def slices(experiment_id: int) -> Any:
    with db.transaction() as session:
        result = results.result(session, experiment_id)
        levels = results.slice_table(session, experiment_id, metric=request.args.get("metric") or None)
    names = list(dict.fromkeys(level["slice"] for level in levels))
    by = by if (by := request.args.get("by")) in names else next(iter(names), None)
    return render_template(
        "slices.html", result=result, names=names, by=by, levels=[level for level in levels if level["slice"] == by]
    )


@views.route("/experiments/<int:experiment_id>/predict", methods=["GET", "POST"])
def predict(experiment_id: int) -> Any:
    with db.transaction() as session:
        if request.method == "GET":
            return render_template("predict.html", result=results.result(session, experiment_id))
        given = {
            key: value for key in ("text", "setup", "punchline", "id", "separator") if (value := request.form.get(key))
        }
        output = request.form.get("output", "csv")
        if output not in ("csv", "spreadsheet.csv", "xlsx", "jsonl", *tasks.COLUMNS):
            abort(400, "There is no such output format.")
        options, system = validated(ReadOptions, given, ""), request.form.get("system")
        return pages.to_job(predicting.request(session, experiment_id, system, pages.one_upload(), options, output))


@views.get("/experiments/<int:experiment_id>/export")
def export(experiment_id: int) -> Any:
    with db.transaction() as session:
        result = results.result(session, experiment_id)
        spec = experiments.spec_of(experiments.get(session, experiment_id))
    kind, name = request.args.get("format", "zip"), f"experiment-{experiment_id}"
    if kind == "zip":
        return pages.download(f"{name}.zip", _archive(experiment_id))
    if kind in ("md", "tex", "toml"):
        text = (
            spec.as_toml()
            if kind == "toml"
            else (tables.as_markdown if kind == "md" else tables.as_latex)(tables.as_cells(result))
        )
        return pages.download(f"{name}.{kind}", iter([text.encode()]))
    types = ["string", "bool", "string", "string", *["float64"] * 5]
    return pages.download(f"{name}.{kind}", writing.write(pages.row_format(), *tables.as_figures(result), types))


def _archive(experiment_id: int) -> Iterator[bytes]:
    with tempfile.TemporaryFile() as file:
        archive.write(experiment_id, file)
        yield from writing.contents(file)


@views.get("/compare")
def compare() -> Any:
    with db.transaction() as session:
        ids = list(dict.fromkeys(request.args.getlist("id", type=int)))
        if not 0 < len(ids) <= MAX_COMPARED:
            abort(400, f"Tick 1 to {MAX_COMPARED} experiments in the list to compare them.")
        found = [results.result(session, experiment_id) for experiment_id in ids]
    metrics = list(dict.fromkeys(name for own in found for name in (*own["main_metrics"], *tables.shown_metrics(own))))
    metric = metric if (metric := request.args.get("metric", "")) in metrics else metrics[0]
    rows: dict[str, dict[int, Any]] = {}
    for own in found:
        for system in own["systems"]:
            rows.setdefault(system["name"], {})[own["experiment"]] = system
    flat = [system | {"name": f"{name} ({number})"} for name, own in rows.items() for number, system in own.items()]
    plots = [*_matrix(found, metric), charts.dot_plot(flat, metric, tables.TITLES.get(metric, metric))]
    return render_template(
        "compare.html",
        results=found,
        rows=rows,
        metric=metric,
        metrics=metrics,
        plots=list(filter(None, plots)),
        differences=results.differences(found),
    )
