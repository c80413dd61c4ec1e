"""The Celery task."""

import os
import threading

from billiard.process import current_process
from celery import shared_task

from humor_core.base import loaded
from humor_core.lab.jobs import broker
from humor_core.lab.jobs.queue import claim
from humor_core.lab.jobs.workers import Identity
from humor_core.lab.store import db
from workers import lifecycle

IDENTITY = "_HUMOR_WORKER"
"""How a worker tells its pool's processes its name and devices."""
IDLE_SECONDS = 600

_idle: list[threading.Timer] = []


@shared_task(name=broker.TASK)
def work(queue: str) -> None:
    """Run ready jobs until none is left."""
    while _idle:
        _idle.pop().cancel()
    worker = Identity.model_validate_json(os.environ[IDENTITY])
    devices = list(worker.devices.items())
    device, device_name = devices[getattr(current_process(), "index", 0) % len(devices)]
    while job := db.patiently(lambda session: claim(session, queue, worker.name)):
        lifecycle.run(job, device, device_name)
    if queue != "live":
        _idle.append(threading.Timer(IDLE_SECONDS, loaded.release))
        _idle[-1].daemon = True
        _idle[-1].start()
