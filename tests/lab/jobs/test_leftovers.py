"""A job that has ended, in whatever way, leaves no query running and no copy of a user's texts."""

import os
import signal
from concurrent.futures.process import BrokenProcessPool

import pytest

from humor_core.lab.store import scratch
from tests import samples
from tests.labs import run_next_job, until

ENDLESS = "select pg_sleep(600)::text as text"
SLEEPERS = "select pid from pg_stat_activity where wait_event = 'PgSleep'"


def queue_derive(lab, query=ENDLESS):
    return lab.api("POST", "/derivations", json={"name": "derived", "sql": query})["job"]


def scratch_files(lab):
    return list((lab.home / "scratch").iterdir())


def test_a_cancelled_derive_stops_its_query(stepped):
    job = queue_derive(stepped)
    running = stepped.start_job()
    until(lambda: stepped.private(SLEEPERS))
    stepped.api("POST", f"/jobs/{job}/cancel")
    running.result(timeout=120)
    until(lambda: not stepped.private(SLEEPERS), 60)
    assert stepped.api("GET", f"/jobs/{job}")["state"] == "cancelled"
    assert scratch_files(stepped) == []


def test_a_derive_that_loses_its_connection_is_tried_again(stepped):
    stepped.upload(samples.rows(10), "gate")
    waits = "(select pg_sleep(600) from lab.datasets limit 1)"  # until the lab has no dataset
    job = queue_derive(stepped, f"select 'A text' || coalesce({waits}::text, '') as text")
    running = stepped.start_job()
    stepped.private("select pg_terminate_backend(%s)", until(lambda: stepped.private(SLEEPERS))[0].pid)
    running.result()
    stepped.api("DELETE", "/datasets/gate")
    until(stepped.work)
    assert stepped.sql("select state, attempt from lab.jobs where job = %s", job) == [("done", 2)]


def test_the_texts_of_a_killed_job_are_swept_away_and_those_of_a_living_one_are_not(stepped):
    queue_derive(stepped)
    with stepped.helper_process() as doomed:
        process_id, running = doomed.submit(os.getpid).result(), doomed.submit(run_next_job)
        until(lambda: stepped.private(SLEEPERS))
        stepped.worker.submit(scratch.sweep).result()
        assert scratch_files(stepped)
        os.kill(process_id, signal.SIGKILL)
        with pytest.raises(BrokenProcessPool):
            running.result()
    stepped.worker.submit(scratch.sweep).result()
    assert scratch_files(stepped) == []
    until(lambda: not stepped.private(SLEEPERS), 60)


def test_an_upload_goes_when_its_job_is_done(stepped):
    stepped.upload(samples.rows(2), "jokes")
    job = stepped.api(
        "POST", "/datasets/jokes/feature-files", files={"file": ("f.csv", b"id,mine\n00000,1\n00001,2\n")}
    )
    assert len(stepped.stored_files()) == 1
    assert stepped.finish_job(job)["state"] == "done"
    assert stepped.stored_files() == set()


def test_the_model_that_a_killed_attempt_had_saved_goes_when_the_job_is_done(stepped):
    stepped.upload(samples.with_splits(samples.rows(40)), "jokes")
    experiment = stepped.submit(samples.spec("jokes", samples.TFIDF, controls=False, **samples.SPLITS))
    ((job,),) = stepped.private("update jobs set attempt = 1 where kind = 'fit' returning id")
    (folder := stepped.home / f"storage/experiments/{experiment}/{job}-1").mkdir(parents=True)
    (folder / "model.skops").write_text("half a model")
    assert stepped.wait(experiment) == "done"
    assert stepped.stored_files() == {f"experiments/{experiment}/{job}-2/model.skops"}
