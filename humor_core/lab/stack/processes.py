"""Naming a process so that another one can find or stop it later, even after its id has been reused."""

import signal
import socket
import time
from contextlib import suppress
from typing import TypedDict

import psutil


class Identity(TypedDict):
    """A process's id, and its start in seconds since boot."""

    pid: int
    started: float


def identify(pid: int | None = None) -> Identity:
    """The identity of a process, by default of this one."""
    process = psutil.Process(pid)
    # Counted from boot, because the wall clock can be set.
    return {"pid": process.pid, "started": process.create_time() - psutil.boot_time()}


def find(identity: Identity | None) -> psutil.Process | None:
    """The process with this identity, if it is still alive."""
    with suppress(psutil.Error):
        if identity and abs(identify(identity["pid"])["started"] - identity["started"]) < 1.5:
            process = psutil.Process(identity["pid"])
            return process if is_alive(process) else None
    return None


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def stop(identities: list[Identity], how: signal.Signals = signal.SIGTERM, seconds: float = 20) -> None:
    """Ask these processes to end, and after a while kill what is left of them and their children."""
    parents = [process for identity in identities if (process := find(identity))]
    family = list(parents)
    for parent in parents:
        with suppress(psutil.Error):
            family += parent.children(recursive=True)
            parent.send_signal(how)
            parent.resume()
    _wait(parents, seconds)
    for process in family:
        with suppress(psutil.Error):
            process.kill()
    _wait(family, 5)


def _wait(processes: list[psutil.Process], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while any(map(is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.02)


def free_port(preferred: int = 0, host: str = "127.0.0.1") -> int:
    """The preferred port if it is free, and else any. Raises OSError if the host cannot be bound at all."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with suppress(OSError), socket.create_server((host, preferred), family=family) as server:
        return server.getsockname()[1]
    with socket.create_server((host, 0), family=family) as server:
        return server.getsockname()[1]
