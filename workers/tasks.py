"""The Celery task, and the function that does each kind of job."""

import json
import os
import threading
from pkgutil import resolve_name

from billiard.process import current_process
from celery import shared_task

from humor_core.base import loaded
from humor_core.lab.jobs import broker as hints
from humor_core.lab.jobs import queue as jobs
from humor_core.lab.store import db
from workers import lifecycle

HANDLERS = {
    "import": "datasets.importing:run",
    "import_features": "features.imported:run",
    "pair": "datasets.pairing:run",
    "recipe": "experiments.recipes:run",
    "features": "features.variants:run",
    "prepare": "experiments.fitting:prepare",
    "fit": "experiments.fitting:fit",
    "report": "experiments.reporting:run",
    "predict": "experiments.predicting:run",
    "playground": "experiments.playground:run",
}
IDENTITY = "_HUMOR_WORKER"
"""How a worker tells its pool's processes its name and devices."""
IDLE_SECONDS = 600

_idle: list[threading.Timer] = []


@shared_task(name=hints.TASK)
def work(queue: str) -> None:
    """Run ready jobs until none is left."""
    while _idle:
        _idle.pop().cancel()
    worker = json.loads(os.environ[IDENTITY])
    devices = list(worker["devices"].items())
    device, device_name = devices[getattr(current_process(), "index", 0) % len(devices)]
    while job := db.patiently(lambda session: jobs.claim(session, queue, worker["name"])):
        lifecycle.run(
            job,
            lambda attempt: resolve_name(f"humor_core.lab.{HANDLERS[attempt.job.kind]}")(attempt),
            device,
            device_name,
        )
    if queue != "live":
        _idle.append(threading.Timer(IDLE_SECONDS, loaded.release))
        _idle[-1].daemon = True
        _idle[-1].start()
