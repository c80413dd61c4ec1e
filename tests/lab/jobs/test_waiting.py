from humor_core.lab.experiments.run.preparing import PREPARE
from humor_core.lab.jobs import progress, queue, workers
from humor_core.lab.jobs.kinds import Payload
from humor_core.lab.store import db, schema


def test_other_work_is_blamed_only_while_some_runs(empty_database):
    with db.transaction() as session:
        schema.upgrade(session)
        workers.announce(session, workers.Identity(name="idle", queue="cpu", devices={"cpu": "CPU"}, processes=1))
        _, second = (queue.ensure(session, PREPARE, "A job", Payload()) for _ in range(2))
        assert progress.of_jobs(session, [second]).waiting == ["Waiting for a worker to take it."]
        queue.claim(session, "cpu", "idle")
        assert progress.of_jobs(session, [second]).waiting == ["Waiting for a worker to finish other work."]
