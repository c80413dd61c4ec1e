"""What a reviewer asks for: an experiment's analyses, its figures as files, and a table for the paper."""

from typing import Any

from flask import Blueprint, abort, render_template, request

from humor_core.base.errors import HumorError
from humor_core.lab import experiments
from humor_core.lab.results import analyses, papers, results
from humor_core.lab.store import db
from humor_core.render import latex
from humor_core.specs import validated
from webapp import analysis_charts, pages

views = Blueprint("papers", __name__)


@views.get("/experiments/<int:experiment_id>/analyses")
def show_analyses(experiment_id: int) -> Any:
    with db.transaction() as session:
        result = results.result(session, experiment_id)
        plan = experiments.plan_of(experiments.get(session, experiment_id))
        chosen = request.args.getlist("system") or analyses.default_systems(plan)
        found = papers.charts_of(session, result, chosen)
    return render_template(
        "analyses.html",
        result=result,
        chosen=chosen,
        found=[(own, analysis_charts.as_figure(own)) for own in found],
        most=analyses.MAX_SYSTEMS,
    )


@views.get("/experiments/<int:experiment_id>/figures/<name>.<any(pdf, svg):kind>")
def figure(experiment_id: int, name: str, kind: str) -> Any:
    from humor_core.render.figures import draw  # Matplotlib is slow to import

    with db.transaction() as session:
        found = papers.charts_of(session, results.result(session, experiment_id), request.args.getlist("system"))
    chart = next((own for own in found if own.name == name), None) or abort(404, "There is no such figure.")
    return pages.download(f"experiment-{experiment_id}-{name}.{kind}", iter([draw(chart, kind)]))


@views.get("/table")
def table() -> Any:
    given = {key: request.args[key] for key in ("digits", "spread") if key in request.args}
    chosen = {"metrics": request.args.getlist("metric"), "systems": request.args.getlist("system")}
    layout = validated(latex.Layout, given | chosen, "")
    with db.transaction() as session:
        found = papers.compared(session, request.args.getlist("id", type=int), request.args.get("reference") or None)
    if "download" in request.args:
        return pages.download("table.tex", iter([latex.table(found, layout).encode()]))
    try:
        text, problem = latex.table(found, layout), None
    except HumorError as error:
        text, problem = None, str(error)
    return render_template(
        "table.html",
        results=found,
        layout=layout,
        text=text,
        problem=problem,
        names=latex.row_names(found),
        metrics=latex.metric_names(found),
        references=list(dict.fromkeys(system.name for own in found for system in own.systems)),
    )
