"""The list of jobs, and cancelling from a job's page."""

import json
import re
import uuid

import pytest

from tests import samples
from tests.labs import until
from tests.samples import TFIDF, spec
from tests.webapp.test_double_clicks import click_twice


def links(lab, job, **query):
    """Where the job's row leads."""
    rows = lab.request("GET", "/jobs", params=query).text.split("<tr>")
    (row,) = (html for html in rows if f'href="/jobs/{job}"' in html)
    return re.findall(r'href="(.*?)"', row)[1:]


def predict(lab, experiment):
    sent = {"files": {"file": ("new.csv", "text\nThe town duck.\n")}}
    return lab.api("POST", f"/experiments/{experiment}/predictions", **sent)["job"]


def state(lab, job):
    return lab.api("GET", f"/jobs/{job}")["state"]


@pytest.fixture
def gated(lab, texts, tmp_path):
    """An experiment that waits for its feature until the test is over."""
    experiment = lab.submit(spec(texts, samples.svm({"name": "letters", "gate": str(tmp_path / "log")}), folds=2))
    yield experiment
    lab.request("POST", f"/experiments/{experiment}/cancel")
    (tmp_path / "open").touch()


def test_each_job_is_listed_with_a_link_to_its_result(lab):
    name = lab.upload(samples.rows(20, seed=21))
    ((imported,),) = lab.sql("select job from lab.jobs where title = %s", f"Import {name}")
    assert links(lab, imported) == [f"/datasets/{name}"]
    experiment = lab.run(spec(name, TFIDF, folds=2, controls=False))["experiment"]
    predicted = lab.finish_job({"job": predict(lab, experiment)})["job"]
    assert links(lab, predicted, only="direct") == [f"/jobs/{predicted}/file", f"/experiments/{experiment}"]
    part = lab.jobs(experiment)[0].job
    assert links(lab, part, experiment=experiment, state="done") == [f"/experiments/{experiment}"]
    for query in ({"only": "direct"}, {"state": "failed"}):
        assert f'"/jobs/{part}"' not in lab.request("GET", "/jobs", params=query).text
    assert f'"/jobs/{imported}"' not in lab.request("GET", "/jobs", params={"experiment": experiment}).text


def test_cancel_on_an_experiments_job_stops_the_experiment(lab, gated):
    shared, fit = (next(job.job for job in lab.jobs(gated) if job.kind == kind) for kind in ("features", "fit"))
    page = lab.request("GET", f"/jobs/{fit}").text
    assert f'action="/experiments/{gated}/cancel"' in page
    assert f"goes on for experiment {gated}" in lab.request("POST", f"/jobs/{shared}/cancel").text
    lab.request("POST", f"/jobs/{fit}/cancel")
    assert (lab.state(gated), state(lab, fit), state(lab, shared)) == ("cancelled",) * 3


def test_a_double_click_on_cancel_or_retry_ends_on_the_experiments_page(lab, gated):
    for action, states in (("cancel", ["cancelled"]), ("retry", ["queued", "running"])):
        answers = click_twice(lab, f"/experiments/{gated}/{action}", {})
        assert {(answer.status_code, answer.url) for answer in answers} == {(200, f"{lab.url}/experiments/{gated}")}
        assert lab.state(gated) in states


def test_a_refit_is_cancelled_with_the_last_prediction_that_needs_it(lab, texts):
    experiment = lab.run(spec(texts, TFIDF, folds=2, controls=False))["experiment"]
    ((refit,),) = lab.private(  # on a queue with no worker, so that it stays queued
        "insert into jobs (key, kind, queue, title, payload, standalone, experiment_id)"
        """ values (%s, 'fit', 'idle', 'Refit', '{"system": "tfidf", "seed": 0, "fold": -1}', true, %s) returning id""",
        f"fit:{experiment}:0:-1:tfidf",
        experiment,
    )
    try:
        for job, expected in [(predict(lab, experiment), "queued"), (predict(lab, experiment), "cancelled")]:
            lab.request("POST", f"/jobs/{job}/cancel")
            assert (state(lab, job), state(lab, refit)) == ("cancelled", expected)
    finally:
        lab.private("delete from jobs where id = %s", refit)


def test_work_starts_with_no_scheduler_and_no_message(lab, texts):
    scheduler = lab.process("scheduler")
    scheduler.suspend()
    try:
        ((job,),) = lab.private(
            "insert into jobs (key, kind, queue, title, payload, standalone, state, lease_until)"
            " values (%s, 'near_duplicates', 'cpu', 'Lost', %s, true, 'running', now() - interval '1 h') returning id",
            uuid.uuid4().hex,
            json.dumps({"dataset_id": lab.api("GET", f"/datasets/{texts}")["dataset_id"]}),
        )
        assert until(lambda: state(lab, job) == "done", 120)
    finally:
        scheduler.resume()
