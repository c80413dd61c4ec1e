"""The playground: one pair, token by token."""

from typing import Any

import numpy as np
from flask import Blueprint, redirect, render_template, request, url_for
from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError, NotFound
from humor_core.evaluation import analysis
from humor_core.lab.browsing import exploring
from humor_core.lab.datasets import lookup as datasets
from humor_core.lab.experiments import playground
from humor_core.lab.jobs import progress as watching
from humor_core.lab.jobs import queue as jobs
from humor_core.lab.store import db
from humor_core.specs.options import GPT2
from webapp import charts

views = Blueprint("playground", __name__)


@views.route("/playground", methods=["GET", "POST"])
def index() -> Any:
    form: dict[str, Any] = {
        key: request.values.get(key, "").replace("\r\n", "\n") for key in ("setup", "punchline", "model", "dataset")
    }
    number, _, name = request.values.get("judge", "").partition(":")
    form["judge"] = (int(number), name) if number.isdecimal() else None
    error = job = outlook = None
    if request.method == "POST":
        try:
            with db.transaction() as session:
                job_id = playground.request(
                    session, form["setup"], form["punchline"], form["model"].strip() or GPT2, form["judge"]
                )
            return redirect(url_for(".index", job=job_id, dataset=form["dataset"] or None))
        except HumorError as problem:
            error = str(problem)
    with db.transaction() as session:
        if job_id := request.args.get("job", 0, type=int):
            outlook, job = watching.of_jobs(session, [min(job_id, 2**31 - 1)]), jobs.get(session, job_id)
            if job.kind != "playground":
                raise NotFound(f"Job {job_id} is not one of the playground's.")
            form |= job.payload
        judges = db.sql(
            session,
            "select distinct s.experiment_id, s.system from scores s where s.fold = 0 and not s.control"
            " and s.experiment_id in (select id from experiments order by id desc limit 20) order by 1 desc, 2",
        ).all()
        return render_template(
            "playground.html",
            form=form,
            error=error,
            job=job,
            outlook=outlook,
            default_model=GPT2,
            datasets=[own["name"] for own in datasets.describe_all(session)],
            judges=judges,
            places=_places(session, form["dataset"], form["model"], job.result)
            if job and job.result and form["dataset"]
            else [],
        )


def _places(session: Session, name: str, model: str, result: dict[str, Any]) -> list[tuple[charts.Figure, str]]:
    """Where the pair falls among a dataset's values under the same model."""
    dataset = datasets.get(session, name)
    frame, places = exploring.sample(session, dataset).frame, []
    variants = exploring.scalar_variants(session, dataset).values()
    for feature in ("uncertainty", "surprisal"):
        for variant in [own for own in variants if (own.feature, own.options.get("model")) == (feature, model)][:1]:
            values = frame.feature(session, variant.id)[:, 0]
            known = ~np.isnan(values)
            chart = charts.histogram(
                {"name": feature, **analysis.histogram(values[known], frame.numbers("label")[known])}
            )
            sentence = f"Its {feature} is higher than that of {np.mean(values[known] < result[feature]):.0%} of {name}."
            places.append((charts.with_mark(chart, result[feature]), sentence))
    return places
