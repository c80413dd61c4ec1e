"""Dumping and loading the database, with Postgres's own programs."""

import os
import re
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.sql import SQL, Identifier

from humor_core.base.errors import HumorError
from humor_core.base.progress import Progress
from humor_core.lab.store import db, logins
from humor_core.lab.store.settings import database_url

DROP = "drop schema if exists lab, store cascade;"
HOST_TABLES = ("locks", "logins", "sign_ins", "workers")
"""Their rows mean nothing in another lab."""

Programs = Callable[[Progress, str], Path]
"""Finds the folder of Postgres's programs for a major version."""


def write(dump: Path, programs: Programs, progress: Progress) -> None:
    """Dump both schemas into a file, without the rows of `HOST_TABLES`."""
    chosen = ["--schema=store", "--schema=lab", *(f"--exclude-table-data=store.{table}" for table in HOST_TABLES)]
    _run("pg_dump", programs, progress, "--format=custom", *chosen, f"--file={dump}")


def as_script(dump: Path, programs: Programs, progress: Progress) -> Path:
    """The dump as SQL, in a file beside it. That reads all of it, and so fails if its compressed data is damaged."""
    script = dump.with_name("script.sql")
    with _naming_versions(dump):
        options = "--no-owner", "--no-privileges", f"--file={script}"
        _run("pg_restore", programs, progress, *options, str(dump), connects=False)
    return script


def column(dump: Path, table: str, name: str, programs: Programs, progress: Progress) -> set[str]:
    """The values of one column in a dump. They must need no escapes, as paths and hashes do not."""
    options = "--data-only", "--schema=store", f"--table={table}", "--file=-"
    text = _run("pg_restore", programs, progress, *options, str(dump), connects=False)
    if not (copied := re.search(r"^COPY \S+ \((.*?)\) FROM stdin;\n(.*?)^\\\.$", text, re.MULTILINE | re.DOTALL)):
        raise HumorError(f"Its database has no table {table}.")
    place = copied[1].split(", ").index(name)
    return {row.split("\t")[place] for row in copied[2].split("\n")[:-1]} - {r"\N"}


def load(dump: Path, script: Path, programs: Programs, progress: Progress) -> None:
    """Replace the database in one transaction. `script` is the dump's, from `as_script`."""
    with db.transaction() as session:
        connection = db.raw(session)
        as_owner = SQL("set local role {}").format(Identifier(logins.owner(connection))).as_string(connection)
    # The script changes its session's settings, which behind a pooler would outlast it.
    steps = [f"--command={DROP}", f"--command={as_owner}", f"--file={script}", "--command=reset all"]
    with _naming_versions(dump):
        _run("psql", programs, progress, "--no-psqlrc", "--single-transaction", "--set=ON_ERROR_STOP=1", *steps)


@contextmanager
def _naming_versions(dump: Path) -> Iterator[None]:
    """Blame a failure on the versions, if the dump comes from a newer Postgres than this lab's."""
    try:
        yield
    except HumorError as error:
        if (source := _major_of(dump)) and source > (major := _server_major()):
            raise HumorError(
                f"This backup comes from Postgres {source}, and this lab's server is Postgres {major}, which cannot "
                f"read a newer version's backup. Nothing was changed. Restore it into Postgres {source} or newer."
            ) from error
        raise


def _server_major() -> int:
    with db.transaction() as session:
        return db.raw(session).info.server_version // 10_000


def _major_of(dump: Path) -> int | None:
    """The version of the server that a dump was taken from.

    Its header has that as a string after the database's name. A string is its length, in five bytes, and its text.
    """
    with dump.open("rb") as file:
        version = re.search(rb"\0[\x01-\xff]\0\0\0(\d\d)(\.\d|beta|rc|devel)", file.read(512))
    return int(version[1]) if version else None


def _run(program: str, programs: Programs, progress: Progress, *arguments: str, connects: bool = True) -> str:
    """Run one of Postgres's programs in the server's version, and return what it printed."""
    login: dict[str, Any] = conninfo_to_dict(database_url())
    environment = os.environ | ({"PGPASSWORD": login.pop("password")} if "password" in login else {})
    address = [f"--dbname={make_conninfo(**login)}"] if connects else []
    command = [str(programs(progress, str(_server_major())) / program), *address, *arguments]
    progress(None, f"running {program}")
    done = subprocess.run(
        command, env=environment, capture_output=True, encoding="utf-8", errors="replace", check=False
    )
    if done.returncode:
        pooled = "prepared statement" in done.stderr
        hint = " Behind a pooler, set HUMOR_DATABASE_URL to Postgres itself for this command." if pooled else ""
        raise HumorError(f"{program} failed, and nothing was changed: {done.stderr.strip()[-500:]}{hint}")
    return done.stdout
