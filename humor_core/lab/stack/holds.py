"""Commands share one stack. Each holds it while it runs, and the launcher keeps what the holds need."""

import hashlib
import os
import signal
import subprocess
import sys
import time
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self, TypedDict

import psutil
from filelock import FileLock

from humor_core.base.errors import HumorError
from humor_core.base.progress import Progress, no_progress
from humor_core.base.records import Record
from humor_core.lab.stack import processes
from humor_core.lab.store import room
from humor_core.lab.store.settings import folder, read_json, settings, write_json

HUMOR = [sys.executable, "-P", "-m", "humor_core.cli"]
"""-P keeps a stray workers.py in the current folder from being imported."""
MAX_LOG_BYTES = 10_000_000


class Address(TypedDict):
    """Where the web app is to listen."""

    host: str
    port: int


class HoldFile(TypedDict, total=False):
    """What one hold needs, and who holds it."""

    needs: list[str]
    holder: processes.Identity | None
    boot: float
    web: Address | None


class State(TypedDict, total=False):
    """What the launcher last wrote. It is empty while the lab is stopped."""

    launcher: int
    fingerprint: str
    processes: dict[str, processes.Identity]
    ready: list[str]
    message: str
    error: str | None
    url: str | None


class Running(Record):
    """One of the lab's live processes."""

    name: str
    pid: int


def lock() -> FileLock:
    """The lock that is held to start the launcher, and by the launcher from its decision to stop until it has."""
    return FileLock(folder("run") / "lock")


def state() -> State:
    """What the launcher last wrote about the lab."""
    return read_json(folder("run") / "state.json")


def launcher() -> psutil.Process | None:
    """The launcher's process, if it is alive."""
    return processes.find(read_json(folder("run") / "launcher.json"))


def fingerprint() -> str:
    """A hash of the servers' and the storage's URLs, by which a command sees that a lab runs with other ones."""
    config = settings()
    return hashlib.sha256(repr((config.database_url, config.redis_url, config.storage_url)).encode()).hexdigest()


def live_holds() -> list[HoldFile]:
    """The holds that still count. The files of the others are removed."""
    holds = []
    for path in folder("run").glob("hold-*.json"):
        hold = read_json(path)
        # A detached hold has no process, and lasts until `humor down` or the next boot.
        if processes.find(hold.get("holder")) or abs(hold.get("boot", 0) - psutil.boot_time()) < 60:
            holds.append(hold)
        else:
            path.unlink(missing_ok=True)
    return holds


def web_address(holds: Iterable[HoldFile]) -> Address | None:
    """Where the first hold that needs the web app wants it to listen."""
    return next((hold["web"] for hold in holds if hold.get("web")), None)


def log_tail(name: str) -> str:
    """The last lines of a process's log, for an error message."""
    path = folder("logs") / f"{name}.log"
    lines = path.read_bytes()[-2000:].decode(errors="replace").strip().splitlines() if path.exists() else []
    return "\n".join([f"The end of {path}:", *lines[-6:]])


def rotate_log(name: str) -> None:
    """Keep the end of a long log as the old one. Its writer appends, and so goes on in the emptied file."""
    path = folder("logs") / f"{name}.log"
    if path.exists() and path.stat().st_size > MAX_LOG_BYTES:
        with path.open("r+b") as log:
            log.seek(-MAX_LOG_BYTES, os.SEEK_END)
            end = log.read(MAX_LOG_BYTES)
            log.truncate(0)
        path.with_suffix(".old.log").write_bytes(end)


def spawn(name: str, command: list[str], **options: Any) -> subprocess.Popen[bytes]:
    """Start a process that writes to the log `name`. It has its own session, so Ctrl-C does not reach it."""
    with (folder("logs") / f"{name}.log").open("ab") as log:
        return subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd="/", start_new_session=True, **options
        )


class Hold:
    """Keeps the lab running during a `with` block: the servers and the schema, plus any of cpu, gpu, live and web."""

    def __init__(self, needs: Iterable[str] = (), progress: Progress = no_progress, web: Address | None = None) -> None:
        self.content = HoldFile(needs=["schema", *needs], holder=processes.identify(), web=web)
        self.path: Path = folder("run") / f"hold-{uuid.uuid4().hex}.json"
        self.progress = progress

    def __enter__(self) -> Self:
        try:
            if room.is_full():
                room.release_reserve()
            with lock():
                write_json(self.path, self.content)
            self.keep()
        except BaseException:
            self.__exit__()
            raise
        return self

    def add(self, needs: Iterable[str]) -> None:
        """Ask the launcher for more queues or the web app, without waiting for them."""
        if new := set(needs) - set(self.content["needs"]):
            self.content["needs"] += new
            with lock():
                if self.path.exists():
                    write_json(self.path, self.content)

    def keep(self) -> None:
        """Return once all that is needed runs. A launcher that has died is started again."""
        started = None
        while True:
            if not self.path.exists():
                raise Stopped("The lab was stopped with `humor down`. Queued work goes on when it is next up.")
            if room.is_full() and not room.has_reserve():
                room.check()  # nothing is left that could let Postgres run
            now, running = state(), launcher()
            if running and now.get("launcher") == running.pid:
                if now["fingerprint"] != fingerprint():
                    raise HumorError(
                        "This lab is running with other HUMOR_*_URL settings. Use those, or `humor down` first."
                    )
                if now["error"]:
                    raise HumorError(now["error"])
                if set(self.content["needs"]) <= set(now["ready"]):
                    return
                self.progress(None, now["message"])
            elif started and started.poll() not in (None, -signal.SIGKILL):
                raise HumorError(f"The launcher ended unexpectedly. {log_tail('launcher')}")
            elif not running:
                with lock():
                    if not launcher() and self.path.exists():
                        started = spawn("launcher", [*HUMOR, "launcher"], env=child_environment())
                        write_json(folder("run") / "launcher.json", processes.identify(started.pid))
            time.sleep(0.03)

    def detach(self) -> None:
        """Leave a copy of this hold that outlasts the process, until `humor down` or the next boot."""
        write_json(folder("run") / "hold-detached.json", self.content | {"holder": None, "boot": psutil.boot_time()})

    def __exit__(self, *error: object) -> None:
        """Give up the hold. The last holder waits until the stack has stopped."""
        self.path.unlink(missing_ok=True)
        while not live_holds() and launcher():
            time.sleep(0.03)
        if not live_holds() and state().get("processes"):
            stop_leftovers()


class Stopped(HumorError):
    """`humor down` ended the stack under a command that held it."""


def child_environment() -> dict[str, str]:
    """The environment for the stack's processes. Its paths are absolute, since they run in another folder."""
    config = settings()
    paths = {"HUMOR_HOME": config.home, "HUMOR_CACHE": config.cache, "HUMOR_STORAGE_URL": config.storage_url or ""}
    return {**os.environ, **{name: str(path) for name, path in paths.items()}}


def stop_children(children: dict[str, processes.Identity]) -> None:
    """Stop the launcher's processes, the servers last, so that the workers can hand their jobs back."""
    processes.stop([child for name, child in children.items() if name not in ("postgres", "valkey")])
    servers = [child for name, child in children.items() if name in ("postgres", "valkey")]
    processes.stop(servers, signal.SIGINT, seconds=120)  # Postgres's fast shutdown


def stop_leftovers() -> None:
    """Stop what a killed launcher left behind."""
    with lock():
        if not launcher():
            stop_children(state().get("processes", {}))
            (folder("run") / "state.json").unlink(missing_ok=True)


def down() -> bool:
    """Stop everything, whoever holds it. False if nothing ran."""
    was_running = bool(running_processes())
    with lock():
        for path in folder("run").glob("hold-*.json"):
            path.unlink(missing_ok=True)
    while launcher() and not live_holds():
        time.sleep(0.03)
    stop_leftovers()
    return was_running


def running_processes() -> list[Running]:
    named = {"launcher": read_json(folder("run") / "launcher.json"), **state().get("processes", {})}
    return [Running(name=name, pid=identity["pid"]) for name, identity in named.items() if processes.find(identity)]
