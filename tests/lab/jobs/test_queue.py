"""The rules of claims and leases, on a database with no workers."""

import pytest

from humor_core.base.progress import no_progress
from humor_core.corpus.lineage import Origin
from humor_core.corpus.rows import Example
from humor_core.lab.datasets import storing
from humor_core.lab.experiments.run.preparing import PREPARE
from humor_core.lab.experiments.submit import submission
from humor_core.lab.jobs import progress, queue
from humor_core.lab.jobs.attempts import Attempt, Superseded
from humor_core.lab.jobs.kinds import Outcome, Payload
from humor_core.lab.store import db, schema
from humor_core.lab.store.settings import settings
from tests.samples import TFIDF, spec


def do(work, *arguments, **options):
    with db.transaction() as session:
        return work(session, *arguments, **options)


def add(**options):
    return do(queue.ensure, PREPARE, "A job", Payload(), **options)


def claim():
    return do(queue.claim, "cpu", "a worker")


def finish(job):
    Attempt(job).finish(Outcome())


def lose_leases():
    do(db.sql, "update jobs set lease_until = now() - interval '1 h' where state = 'running'")
    return [state for _, state in do(queue.recover)]


@pytest.fixture(autouse=True)
def _migrated(empty_database, monkeypatch):
    do(schema.upgrade)
    monkeypatch.setattr(settings(), "lease_seconds", 1)


def test_a_job_waits_for_what_it_needs_and_shares_its_failure():
    first = add()
    second = add(needs=[first])
    claimed = claim()
    assert (claimed.id, claim()) == (first, None)
    do(queue.fail, claimed, "The cause.")
    assert (do(queue.get, second).state, do(queue.get, second).error) == ("failed", "The cause.")


def test_an_attempt_that_lost_its_lease_commits_nothing():
    add()
    stale = claim()
    assert lose_leases() == ["queued"]
    fresh = claim()
    with pytest.raises(Superseded), Attempt(stale).finishing() as session:
        db.sql(session, "insert into datasets (name) values ('stale')")
    finish(fresh)
    assert (do(queue.get, fresh.id).state, fresh.attempt) == ("done", 2)
    assert do(db.sql, "select from datasets").rowcount == 0


def test_three_crashes_fail_a_job_and_clean_stops_do_not_count():
    add()
    states = []
    for _ in range(3):
        do(queue.release, claim())
        claim()
        states += lose_leases()
    assert states == ["queued", "queued", "failed"]


@pytest.mark.parametrize(("checkpoint", "expected"), [("a checkpoint", [0, 60, 120]), (None, [0, 0, 0])])
def test_a_job_that_resumes_keeps_the_time_of_all_its_attempts(checkpoint, expected):
    add()
    earlier = []
    for _ in range(3):
        earlier.append(claim().earlier_seconds)
        ran = "update jobs set checkpoint = :name, started_at = progressed_at - interval '1 min'"
        do(db.sql, ran, name=checkpoint)
        lose_leases()
    assert earlier == expected


def test_a_job_that_stands_still_fails():
    job = add()
    claim()
    do(db.sql, "update jobs set progressed_at = now() - interval '1 day', lease_until = now() + interval '1 h'")
    do(queue.recover)
    assert "no progress" in do(queue.get, job).error


def test_claims_take_turns_between_experiments_and_waiting_work_says_why():
    examples = [Example("train", at + 1, None, None, str(at), None, None, at % 2, None, "{}") for at in range(20)]
    do(lambda session: storing.add_splits(session, storing.create(session, "data", Origin()), examples, no_progress))
    sweep, small = (
        do(submission.submit, spec("data", system)).id for system in (TFIDF | {"sweep": {"C": [1, 2]}}, TFIDF)
    )
    assert "No cpu worker is running" in do(progress.of_experiment, small).waiting[0]
    served = []
    for _ in range(6):
        finish(job := claim())
        served.append(job.experiment_id)
    assert served == [sweep, small] * 3
