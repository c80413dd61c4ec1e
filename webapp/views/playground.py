"""The playground: one pair, token by token."""

from typing import Any

from flask import Blueprint, redirect, render_template, request, url_for

from humor_core.base.errors import HumorError, NotFound
from humor_core.lab import datasets
from humor_core.lab.browsing import overview
from humor_core.lab.experiments.predict import playground
from humor_core.lab.experiments.predict.playground import PLAYGROUND, Question
from humor_core.lab.jobs import progress, queue
from humor_core.lab.store import db
from humor_core.specs.options import GPT2

views = Blueprint("playground", __name__)


@views.route("/playground", methods=["GET", "POST"])
def index() -> Any:
    question, dataset = _question(), request.values.get("dataset", "")
    error = job = outlook = answer = None
    if request.method == "POST":
        try:
            with db.transaction() as session:
                job_id = playground.request(session, question)
            return redirect(url_for(".index", job=job_id, dataset=dataset or None))
        except HumorError as problem:
            error = str(problem)
    with db.transaction() as session:
        if job_id := request.args.get("job", 0, type=int):
            job, outlook = queue.get(session, job_id), progress.of_jobs(session, [job_id])
            if job.kind != PLAYGROUND.name:
                raise NotFound(f"Job {job_id} is not one of the playground's.")
            question, answer = PLAYGROUND.payload_of(job), PLAYGROUND.outcome_of(job)
        return render_template(
            "playground.html",
            question=question,
            dataset=dataset,
            error=error,
            job=job,
            outlook=outlook,
            answer=answer,
            datasets=[summary.name for summary in datasets.describe_all(session)],
            judges=playground.judges(session),
            placing=overview.places(session, dataset, question, answer) if answer and dataset else None,
        )


def _question() -> Question:
    setup, punchline = (request.values.get(key, "").replace("\r\n", "\n") for key in ("setup", "punchline"))
    number, _, system = request.values.get("judge", "").partition(":")
    return Question(
        setup=setup,
        punchline=punchline,
        model=request.values.get("model", "").strip() or GPT2,
        judge=(int(number), system) if number.isdecimal() else None,
        span=request.values.get("span", ""),
        span_start=request.values.get("span_start", type=int),
        alternative=request.values.get("alternative", ""),
    )
