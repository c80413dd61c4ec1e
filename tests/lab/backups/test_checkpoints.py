"""The checkpoints in a backup of a lab that works on meanwhile. The faults' tests resume a real training from one."""

import pytest

from humor_core.lab.backups import restoring, saving
from humor_core.lab.experiments.run.preparing import PREPARE
from humor_core.lab.jobs import queue
from humor_core.lab.jobs.kinds import Payload
from humor_core.lab.stack import servers
from humor_core.lab.store import db, schema, storage
from humor_core.lab.store.settings import settings

FOLDER = "experiments/1/checkpoints-1"


@pytest.fixture(autouse=True)
def _own_lab(empty_database, monkeypatch, tmp_path):
    files = storage._root()[0]
    monkeypatch.setattr(storage, "_root", lambda: (files, str(tmp_path / "storage")))
    monkeypatch.setattr(settings(), "database_url", empty_database)
    with db.transaction() as session:
        schema.upgrade(session)
        queue.ensure(session, PREPARE, "A job", Payload())


def checkpoint(step):
    """As a running job does it. No step is the job's end."""
    storage.remove(FOLDER)
    if name := step and f"{FOLDER}/1-{step}":
        with storage.writing(name) as folder:
            (folder / "weights").write_text(str(step))
    with db.transaction() as session:
        db.sql(session, "update jobs set checkpoint = :name", name=name)


@pytest.mark.parametrize(
    ("moment", "change", "kept"),
    [
        (f"copying {FOLDER}/1-10", lambda: checkpoint(20), 20),
        ("running pg_dump", lambda: checkpoint(20), 10),
        ("running pg_dump", lambda: checkpoint(None), None),
        (f"copying {FOLDER}/1-10", lambda: storage.remove(FOLDER), None),
    ],
    ids=["replaced before its copy", "replaced after it", "the job ends", "lost"],
)
def test_a_restored_job_points_at_a_checkpoint_that_is_there(tmp_path, moment, change, kept):
    checkpoint(10)
    saving.save(tmp_path / "lab.tar", servers.binaries, lambda _, message: message == moment and change())
    restoring.restore(tmp_path / "lab.tar", servers.binaries, lambda *_: None, replace=True)
    with db.transaction() as session:
        name = db.sql(session, "select checkpoint from jobs").scalar()
    assert name == (kept and f"{FOLDER}/1-{kept}")
    assert storage.names("experiments") == ([f"{name}/weights"] if kept else [])
