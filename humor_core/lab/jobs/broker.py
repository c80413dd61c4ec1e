"""Telling workers that there is work. A message names no job, so a lost or doubled one does no harm."""

import logging
from functools import cache

import redis
from celery import Celery
from kombu.exceptions import OperationalError

from humor_core.lab.store import db
from humor_core.lab.store.settings import redis_url

QUEUES = ("cpu", "gpu", "live")
TASK = "humor.work"
MAX_HINTS = 64

READY = """
    j.state = 'queued' and not exists (
        select from dependencies d join jobs needed on needed.id = d.needs_id
        where d.job_id = j.id and needed.state <> 'done' and not (j.tolerant and needed.state = 'failed'))
"""
"""The condition under which the job `j` can be claimed."""

log = logging.getLogger(__name__)


@cache
def celery_app() -> Celery:
    app = Celery("humor", broker=redis_url())
    app.conf.update(
        accept_content=["json"],
        task_serializer="json",
        task_ignore_result=True,
        task_acks_late=False,
        task_publish_retry=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_transport_options={"socket_connect_timeout": 2, "socket_keepalive": True},
        worker_prefetch_multiplier=1,
        worker_disable_prefetch=True,
        worker_enable_remote_control=False,
        worker_pool_start_method="spawn",
        worker_proc_alive_timeout=120,
    )
    return app


@cache
def broker() -> redis.Redis:
    return redis.Redis.from_url(redis_url(), socket_timeout=2, socket_connect_timeout=2, retry=None)


def wake() -> None:
    """Top each queue up to one message for each ready job. If this fails, the scheduler's next call makes up for it."""
    try:
        with db.transaction() as session:
            counts = db.sql(
                session,
                f"select q, (select count(*) from (select from jobs j where j.queue = q and {READY} limit :most) ready)"
                " from unnest(cast(:queues as text[])) q",
                queues=list(QUEUES),
                most=MAX_HINTS,
            ).all()
        for queue, ready in counts:
            for _ in range(ready and ready - int(broker().llen(queue))):
                celery_app().send_task(TASK, args=[queue], queue=queue)
    except Exception as error:
        if not isinstance(error, redis.RedisError | OperationalError) and not db.is_transient(error):
            raise
        log.info("workers could not be woken: %s", error)
