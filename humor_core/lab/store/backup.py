"""A whole lab in one tar file: the database, the trained models, the checkpoints and the word vectors."""

import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.sql import SQL, Identifier
from sqlalchemy import select
from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError, NotFound
from humor_core.base.progress import Progress
from humor_core.lab.store import db, logins, schema, storage
from humor_core.lab.store.settings import database_url, folder
from humor_core.lab.store.tables import Job, Worker

DUMP, REVISION, CHECKPOINTS = "database.dump", "revision", "checkpoints"
KEPT = ("experiments", "vectors")
DROP = "drop schema if exists lab, store cascade;"

Programs = Callable[[Progress, str], Path]
"""Finds the folder of Postgres's programs for a major version."""


def backup(target: Path, programs: Programs, progress: Progress) -> None:
    """Safe while work goes on, because of its order.

    The checkpoints come before the dump, which so has all that a training logged up to its checkpoint. The models come
    after it, since a model's files are in place before its row is.
    """
    draft = target.with_name(f".{target.name}.part")
    try:
        with tempfile.TemporaryDirectory(dir=folder("scratch")) as scratch, tarfile.open(draft, "w") as archive:
            draft.chmod(0o600)
            Path(scratch, REVISION).write_text(schema.revisions()[0])
            with db.transaction() as session:
                unfinished = session.scalars(select(Job.id).where(Job.checkpoint.is_not(None))).all()
            for job_id in unfinished:
                _add_checkpoint(archive, job_id, progress)
            private = [f"--exclude-table-data=store.{table}" for table in ("locks", "logins", "sign_ins", "workers")]
            _run(
                "pg_dump",
                programs,
                progress,
                "--format=custom",
                "--schema=store",
                "--schema=lab",
                *private,
                f"--file={scratch}/{DUMP}",
            )
            for name in (REVISION, DUMP):
                archive.add(Path(scratch, name), name)
            for name in (name for prefix in KEPT for name in storage.names(prefix) if "/checkpoints-" not in name):
                progress(None, f"copying {name}")
                with suppress(FileNotFoundError), storage.open_file(name) as file:  # it may have just been deleted
                    member = tarfile.TarInfo(f"storage/{name}")
                    member.size = storage.size(name)
                    archive.addfile(member, file)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _add_checkpoint(archive: tarfile.TarFile, job_id: int, progress: Progress) -> None:
    """A running job removes a checkpoint once it has a newer one, and that one is then taken."""
    tried = None
    while (name := _checkpoint_of(job_id)) and name != tried:
        progress(None, f"copying {name}")
        with suppress(NotFound, FileNotFoundError), storage.reading(name) as copy:
            if files := list(copy.iterdir()):
                for file in files:
                    archive.add(file, f"{CHECKPOINTS}/{name}/{file.name}")
                return
        tried = name


def _checkpoint_of(job_id: int) -> str | None:
    with db.transaction() as session:
        return session.scalar(select(Job.checkpoint).filter_by(id=job_id))


def restore(source: Path, programs: Programs, progress: Progress, *, replace: bool = False) -> None:
    """The database is replaced in one transaction, and then upgraded to this release."""
    with db.transaction() as session:
        if not replace and db.sql(session, "select from datasets limit 1").rowcount:
            raise HumorError(
                "This lab is not empty. Restore into a new HUMOR_HOME, or replace it and lose its data (‹replace›)."
            )
        if session.scalar(select(Worker).where(Worker.is_live())):
            raise HumorError("Workers are running. Stop them first, with `humor down` or on their hosts.")
        own_logins = db.sql(session, "select * from logins").all()
    with tempfile.TemporaryDirectory(dir=folder("scratch")) as scratch:
        try:
            unpack(source, Path(scratch))
            revision = Path(scratch, REVISION).read_text()
        except (tarfile.TarError, FileNotFoundError, EOFError) as error:
            raise HumorError(f"{source} is not a whole backup of a lab. Make one with `humor db backup`.") from error
        if revision not in schema.revisions():
            raise HumorError(f"{source} was made by a newer release. Upgrade humor-lab first.")
        _load_dump(Path(scratch, DUMP), programs, progress)
        db.engine().dispose()
        with db.transaction() as session:
            db.copy(session, "logins", own_logins)  # so that the addresses given to other tools still work
            schema.upgrade(session)
            _adopt_checkpoints(session, Path(scratch))
            db.sql(session, "update jobs set state = 'queued', lease_until = null where state = 'running'")
            db.sql(session, "analyze")
        for prefix in KEPT:
            storage.remove(prefix)
        root = Path(scratch, "storage")
        for path in filter(Path.is_file, root.rglob("*")):
            with path.open("rb") as file, storage.open_file(str(PurePosixPath(path.relative_to(root))), "wb") as copy:
                shutil.copyfileobj(file, copy, 2**20)


def unpack(source: Path, into: Path) -> None:
    """Takes plain files only, and none that would lie outside. Debian 12's Python lacks tarfile's filter for that."""
    with tarfile.open(source) as archive:
        for member in archive:
            path = (into / member.name).resolve()
            file = archive.extractfile(member) if member.isfile() else None
            if file is None or not path.is_relative_to(into.resolve()):
                raise tarfile.TarError(f"{member.name} is no file of a backup")
            path.parent.mkdir(parents=True, exist_ok=True)
            with file, path.open("wb") as copy:
                shutil.copyfileobj(file, copy, 2**20)


def _adopt_checkpoints(session: Session, unpacked: Path) -> None:
    """Point each unfinished job at the checkpoint that the backup has for it, which may be older than the dump's."""
    for job in session.scalars(select(Job).where(Job.checkpoint.is_not(None))).all():
        own = PurePosixPath(str(job.checkpoint)).parent
        job.checkpoint = None
        for saved in (unpacked / CHECKPOINTS / own).glob("*"):
            job.checkpoint = f"{own}/{saved.name}"
            os.renames(saved, unpacked / "storage" / job.checkpoint)


def _load_dump(dump: Path, programs: Programs, progress: Progress) -> None:
    with db.transaction() as session:
        connection = db.raw(session)
        as_owner = SQL("set local role {}").format(Identifier(logins.owner(connection))).as_string(connection)
        major = connection.info.server_version // 10_000
    script = f"--file={dump.with_name('script.sql')}"
    # The script changes its session's settings, which behind a pooler would outlast it.
    steps = [f"--command={DROP}", f"--command={as_owner}", script, "--command=reset all"]
    try:
        _run("pg_restore", programs, progress, "--no-owner", "--no-privileges", script, str(dump), connects=False)
        _run("psql", programs, progress, "--no-psqlrc", "--single-transaction", "--set=ON_ERROR_STOP=1", *steps)
    except HumorError as error:
        if (source := _major_of(dump)) and source > major:
            raise HumorError(
                f"This backup comes from Postgres {source}, and this lab's server is Postgres {major}, which cannot "
                f"read a newer version's backup. Nothing was changed. Restore it into Postgres {source} or newer."
            ) from error
        raise


def _major_of(dump: Path) -> int | None:
    """The version of the server that a dump was taken from.

    Its header has that as a string after the database's name. A string is its length, in five bytes, and its text.
    """
    with dump.open("rb") as file:
        found = re.search(rb"\0[\x01-\xff]\0\0\0(\d\d)(\.\d|beta|rc|devel)", file.read(512))
    return int(found[1]) if found else None


def _run(program: str, programs: Programs, progress: Progress, *arguments: str, connects: bool = True) -> None:
    with db.transaction() as session:
        major = str(db.raw(session).info.server_version // 10_000)
    login: dict[str, Any] = conninfo_to_dict(database_url())
    environment = os.environ | ({"PGPASSWORD": login.pop("password")} if "password" in login else {})
    address = [f"--dbname={make_conninfo(**login)}"] if connects else []
    command = [str(programs(progress, major) / program), *address, *arguments]
    progress(None, f"running {program}")
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        pooled = "prepared statement" in done.stderr
        hint = " Behind a pooler, set HUMOR_DATABASE_URL to Postgres itself for this command." if pooled else ""
        raise HumorError(f"{program} failed, and nothing was changed: {done.stderr.strip()[-500:]}{hint}")
