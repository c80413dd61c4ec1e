"""Telling workers that there is work. A message names no job, so a lost or doubled one does no harm."""

import logging
import time
from contextlib import suppress
from functools import cache, lru_cache

import redis
from celery import Celery
from kombu.exceptions import OperationalError

from humor_core.base.errors import HumorError, shortened
from humor_core.lab.store import db
from humor_core.lab.store.settings import redis_url

QUEUES = ("cpu", "gpu", "live")
TASK = "humor.work"
MAX_MESSAGES = 64
CHECK_SECONDS = 3
WARN_SECONDS = 60

READY = """
    j.state = 'queued' and not exists (
        select from dependencies d join jobs needed on needed.id = d.needs_id
        where d.job_id = j.id and needed.state <> 'done' and not (j.tolerant and needed.state = 'failed'))
"""
"""The condition under which the job `j` can be claimed."""

log = logging.getLogger(__name__)


@cache
def celery_app() -> Celery:
    """The Celery app. Its messages are acknowledged at once and never retried, since Postgres holds the jobs."""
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
    """A client of the Redis that carries the messages."""
    return redis.Redis.from_url(redis_url(), socket_timeout=2, socket_connect_timeout=2, retry=None)


class Unreachable(HumorError):
    """Redis is away, and may come back."""


def check() -> None:
    """Ping Redis. Raises Unreachable if it is away, and a plain HumorError for what waiting will not mend."""
    try:
        broker().ping()
    except (redis.RedisError, OSError) as error:
        cause = shortened(str(error).rstrip("."), 300)
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise HumorError(
                f"Redis's certificate is refused ({cause}). In HUMOR_REDIS_URL, give the host's name as the "
                "certificate has it, and for a private authority add ?ssl_ca_certs=FILE."
            ) from error
        if isinstance(error, redis.AuthenticationError):
            raise HumorError(f"Redis refuses the login ({cause}). Check the password in HUMOR_REDIS_URL.") from error
        raise Unreachable(
            f"Redis cannot be reached ({cause}), so queued jobs wait. Check that it runs, and HUMOR_REDIS_URL, "
            "which begins with rediss:// for TLS."
        ) from error


def problems() -> list[str]:
    """Why no worker can be woken, if that is so. Pages poll this, so an answer serves for a few seconds."""
    return _problems(int(time.monotonic() / CHECK_SECONDS))


@lru_cache(1)
def _problems(period: int) -> list[str]:
    try:
        check()
    except HumorError as error:
        return [str(error)]
    return []


def refuse_wrong_settings() -> None:
    """Raise if Redis refuses the login or the certificate, which a worker would otherwise retry for ever."""
    with suppress(Unreachable):
        check()


def wake() -> None:
    """Top each queue up to one message for each ready job. If this fails, the scheduler's next call makes up for it."""
    try:
        with db.transaction() as session:
            counts = db.sql(
                session,
                f"select q, (select count(*) from (select from jobs j where j.queue = q and {READY} limit :most) ready)"
                " from unnest(cast(:queues as text[])) q",
                queues=list(QUEUES),
                most=MAX_MESSAGES,
            ).all()
        for queue, ready in counts:
            for _ in range(ready and ready - int(broker().llen(queue))):
                celery_app().send_task(TASK, args=[queue], queue=queue)
    except Exception as error:
        if not isinstance(error, redis.RedisError | OperationalError) and not db.is_transient(error):
            raise
        _warn(str(error), int(time.monotonic() / WARN_SECONDS))


@lru_cache(1)
def _warn(cause: str, period: int) -> None:
    """Log the warning once in each period, though the scheduler tries every second."""
    log.warning("workers could not be woken, so queued jobs wait: %s", cause)
