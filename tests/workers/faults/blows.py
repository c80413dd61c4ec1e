"""Ways to break a test's own lab."""

from contextlib import contextmanager, suppress

import psutil
import redis
from celery import Celery

from humor_core.lab.jobs import broker as hints
from tests.labs import until


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def killer(name):
    return lambda lab: kill([lab.process(name)])


def pool_killer(queue):
    return lambda lab: kill(until(lambda: lab.pool(queue)))


def flush_redis(lab):
    redis.Redis.from_url(lab.server_url("valkey")).flushall()


def send_duplicates(lab):
    with Celery(broker=lab.server_url("valkey"), set_as_current=False) as app:
        for queue in ("cpu", "gpu") * 20:
            app.send_task(hints.TASK, args=[queue], queue=queue)


@contextmanager
def frozen(processes):
    for process in processes:
        process.suspend()
    try:
        yield
    finally:
        for process in processes:
            process.resume()


def freeze_past_the_lease(lab):
    with frozen(lab.pool("cpu") + lab.pool("gpu")):
        until(lambda: not lab.sql("select 1 from lab.jobs where state = 'running' and queue = 'gpu'"))


KILLS = {
    **{f"{queue} pool": pool_killer(queue) for queue in ("cpu", "gpu")},
    **{name: killer(name) for name in ("cpu", "gpu", "scheduler", "web", "valkey", "postgres", "launcher")},
}
