"""The supervisor: it runs what the holds need, restarts what dies, and stops when no hold is left."""

import copy
import logging
import os
import signal
import socket
import subprocess
import time
from collections import Counter
from contextlib import suppress
from typing import Any

import psycopg
from sqlalchemy.exc import DBAPIError, OperationalError

from humor_core.base.errors import HumorError
from humor_core.lab.jobs import broker, workers
from humor_core.lab.stack import holds, processes, servers
from humor_core.lab.store import db, room, schema
from humor_core.lab.store.settings import database_url, folder, read_json, redis_url, settings, write_json

QUICK_DEATHS = 5
"""A child that ends by itself this many times in a row, each time soon after its start, is given up."""
HOUSEKEEPING_SECONDS = 2

log = logging.getLogger(__name__)


class Launcher:
    """The process that starts, watches and stops all others, and writes their state to a file for the commands."""

    def __init__(self) -> None:
        self.children: dict[str, subprocess.Popen[bytes]] = {}
        self.started_at: dict[str, float] = {}
        self.deaths: Counter[str] = Counter()
        self.state: holds.State = {
            "launcher": os.getpid(),
            "fingerprint": holds.fingerprint(),
            "processes": holds.state().get("processes", {}),
            "ready": [],
            "message": "starting",
            "error": None,
            "url": None,
        }
        self.written: holds.State = {}
        self.migrated = self.reached_redis = self.stopping = False
        outside_urls = {"postgres": settings().database_url, "valkey": settings().redis_url}
        self.servers = [name for name, url in outside_urls.items() if not url]
        self.served_elsewhere: set[str] = set()
        self.next_housekeeping, self.was_full = 0.0, False

    def run(self) -> None:
        """Stop what an earlier launcher left, and then supervise until no hold is left, which ends this process."""
        signal.signal(signal.SIGTERM, lambda *_: setattr(self, "stopping", True))
        self._report(None, "starting")
        holds.stop_children(self.state["processes"])
        self.state["processes"] = {}
        ports = folder("run") / "ports.json"
        write_json(ports, {name: processes.free_port(read_json(ports).get(name, 0)) for name in ("postgres", "valkey")})
        while True:
            try:
                self._round()
            except (OSError, DBAPIError) as error:
                if not room.cause_of(error):
                    raise
                room.release_reserve()  # and the next round does what this one could not
            time.sleep(0.1 if self.migrated else 0.03)

    def _round(self) -> None:
        live_holds = holds.live_holds()
        if not live_holds or self.stopping:
            with holds.lock():
                for path in folder("run").glob("hold-*.json") if self.stopping else ():
                    path.unlink(missing_ok=True)
                if not holds.live_holds():
                    self._stop(list(self.children))
                    (folder("run") / "state.json").unlink(missing_ok=True)
                    os._exit(0)  # inside the lock, so that no command takes this launcher for a live one
        elif not self.state["error"]:
            self._keep_house()
            try:
                self._reconcile(live_holds)
            except HumorError as error:
                self.state["error"] = str(error)
        self._publish()

    def _keep_house(self) -> None:
        """Every few seconds, see to the disk's reserve and rotate the logs."""
        if time.monotonic() < self.next_housekeeping:
            return
        self.next_housekeeping = time.monotonic() + HOUSEKEEPING_SECONDS
        # Not at the first sight of a full disk, when whatever is filling it would take the reserve too.
        if self.was_full and room.is_full():
            room.release_reserve()
        self.was_full = room.is_full()
        room.keep_reserve()
        for name in ("launcher", *self.children):
            holds.rotate_log(name)

    def _reconcile(self, live_holds: list[holds.HoldFile]) -> None:
        """Start what the holds need, and stop what they do not."""
        self._reap()
        for name in self.servers:
            if self._due(name):
                command = (servers.postgres_command if name == "postgres" else servers.valkey_command)(self._report)
                self._start(name, command, **(servers.postgres_user() if name == "postgres" else {}))
        if not self.migrated and not self._migrate():
            return
        needs = {need for hold in live_holds for need in hold["needs"]}
        web = holds.web_address(live_holds)
        # With outside servers, a mere command leaves the work to the workers that are already there.
        queues = [queue for queue in broker.QUEUES if queue in needs and (web or queue not in self.served_elsewhere)]
        if queues and "valkey" not in self.servers and not self.reached_redis:
            broker.check()  # only at first: workers wait for a Redis that goes away later
            self.reached_redis = True
        commands = {queue: ["worker", "--queue", queue] for queue in queues}
        commands |= {"scheduler": ["scheduler"]} if queues else {}
        commands |= {"web": ["web", "--host", web["host"], "--port", str(web["port"])]} if web else {}
        self._stop([name for name in self.children if name not in (*commands, *self.servers)])
        environment = os.environ | {"HUMOR_DATABASE_URL": database_url(), "HUMOR_REDIS_URL": redis_url()}
        for name, arguments in commands.items():
            if self._due(name):
                self._start(name, [*holds.HUMOR, *arguments], env=environment)
        self.state["url"] = (self.state["url"] or _answering(web["host"], web["port"])) if web else None
        self.state["ready"] = sorted(needs - (set() if self.state["url"] else {"web"}))
        self.state["message"] = "starting the web app"

    def _migrate(self) -> bool:
        """Upgrade the schema. Returns False while the embedded Postgres is still starting."""
        self._report(None, "starting Postgres")
        try:
            if "postgres" in self.servers:
                servers.create_database()
            with db.transaction() as session:
                schema.upgrade(session)
                if "postgres" in self.servers:  # no worker of this lab can have outlived its server's launcher
                    workers.forget(session)
                self.served_elsewhere = {worker.queue for worker in workers.live(session)}
        except (psycopg.OperationalError, OperationalError) as error:
            cause = str(getattr(error, "orig", error)).strip().splitlines()[0]
            if "postgres" not in self.servers:
                raise HumorError(f"Postgres does not answer: {cause}. Check HUMOR_DATABASE_URL.") from error
            if "password authentication failed" in cause:
                raise HumorError(
                    f"The lab's Postgres refuses the password in {folder('secrets')}. Restore that folder."
                ) from error
            return False
        self.migrated = True
        return True

    def _due(self, name: str) -> bool:
        """Whether a process is to be started now. After each quick death it waits a second longer."""
        return name not in self.children and time.monotonic() > self.started_at.get(name, 0) + self.deaths[name]

    def _start(self, name: str, command: list[str], **options: Any) -> None:
        self.children[name] = holds.spawn(name, command, **options)
        self.started_at[name] = time.monotonic()
        self.state["processes"][name] = processes.identify(self.children[name].pid)
        self._publish()
        log.info("started %s as process %s", name, self.children[name].pid)

    def _reap(self) -> None:
        """Forget the children that have ended, and raise if one keeps dying right after its start."""
        for name, child in list(self.children.items()):
            if (status := child.poll()) is not None:
                log.warning("%s ended with status %s", name, status)
                del self.children[name], self.state["processes"][name]
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(child.pid, signal.SIGKILL)  # its pool, or gunicorn's worker with the port
                quick = status > 0 and time.monotonic() - self.started_at[name] < 20
                if quick and room.problem():  # it may well start once there is room
                    self.deaths[name] = 1
                    continue
                self.deaths[name] = self.deaths[name] + 1 if quick else 0
                # A killed Postgres cannot restart until its last backend has ended, which may take long.
                if self.deaths[name] >= QUICK_DEATHS and not (name == "postgres" and self.migrated):
                    raise HumorError(f"The process {name!r} cannot start. {holds.log_tail(name)}")

    def _stop(self, names: list[str]) -> None:
        holds.stop_children({name: self.state["processes"][name] for name in names})
        for name in names:
            self.children.pop(name).wait()
            del self.state["processes"][name]

    def _report(self, share: float | None, message: str) -> None:
        self.state["message"] = message
        self._publish()

    def _publish(self) -> None:
        if self.state != self.written:
            write_json(folder("run") / "state.json", self.state)
            self.written = copy.deepcopy(self.state)


def _answering(host: str, port: int) -> str | None:
    """The web app's address, once it listens."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    try:
        socket.create_connection((host, port), timeout=1).close()
    except OSError:
        return None
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
