"""Room on the lab's disk.

Postgres cannot even delete on a full disk. So new work stops while a margin is still free, and a reserve file holds
room that no other program can take, to be given up when it is needed.
"""

import errno
import os
import shutil
from pathlib import Path

from humor_core.base.errors import HumorError
from humor_core.lab.store.settings import settings

MEGABYTE = 10**6
RESERVE_BYTES = 64 * MEGABYTE
"""Four of Postgres's log segments."""
FULL_BYTES = 4 * MEGABYTE
MARGIN_SHARE, LEAST_MARGIN, MOST_MARGIN = 0.02, 48 * MEGABYTE, 1000 * MEGABYTE
DISK_FULL = "53100"
"""Postgres's error code for a full disk."""


class NoRoom(HumorError):
    """The disk is full, or nearly."""


def problem(needed: int = 0) -> str | None:
    """Why work that stores this many bytes cannot start, or None if there is room for it."""
    usage = shutil.disk_usage(_home())
    required = needed + min(max(MARGIN_SHARE * usage.total, LEAST_MARGIN), MOST_MARGIN)
    if not has_reserve():
        required += RESERVE_BYTES
    if usage.free >= required:
        return None
    return (
        f"The lab's disk is nearly full: {usage.free / MEGABYTE:,.0f} MB are free, and this needs "
        f"{required / MEGABYTE:,.0f} MB. Free some space on it, or delete experiments that have trained models. "
        "Queued work goes on by itself once there is room."
    )


def check(needed: int = 0) -> None:
    """Raise NoRoom unless the disk has room for this many bytes beside its margin."""
    if reason := problem(needed):
        raise NoRoom(reason)


def cause_of(error: BaseException) -> str | None:
    """A message for the user if the error says that a disk is full, and else None."""
    cause = getattr(error, "orig", error)
    codes = getattr(cause, "errno", None), getattr(cause, "sqlstate", None)
    if errno.ENOSPC in codes or DISK_FULL in codes or "No space left" in str(cause):
        return "No space is left on the disk. Make room, then try again."
    return None


def is_full() -> bool:
    """Whether the disk has too little room left for Postgres to run."""
    return shutil.disk_usage(_home()).free < FULL_BYTES


def has_reserve() -> bool:
    return _reserve().exists()


def keep_reserve() -> None:
    """Set the reserve aside, if there is room for it."""
    if has_reserve() or problem():
        return
    with _reserve().open("wb") as file:
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), 0, RESERVE_BYTES)
        else:  # macOS
            file.write(bytes(RESERVE_BYTES))


def release_reserve() -> None:
    """Give the reserve up, if the disk is short of room."""
    if problem():
        _reserve().unlink(missing_ok=True)


def _reserve() -> Path:
    return settings().home / "reserve"


def _home() -> Path:
    """The lab's home, or the nearest folder above it while it has not been made."""
    return next(path for path in (settings().home, *settings().home.parents) if path.exists())
