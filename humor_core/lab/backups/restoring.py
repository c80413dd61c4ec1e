"""Restoring a backup. All of it is checked before the lab is touched."""

from pathlib import Path, PurePosixPath

from sqlalchemy import select
from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError, listed
from humor_core.base.progress import Progress
from humor_core.lab.backups import archive, contents, dumps, plausibility
from humor_core.lab.store import db, schema, scratch, storage
from humor_core.lab.store.tables import Job, Worker

REPLACED = ("experiments", "vectors")
"""The folders of the storage that a restore empties."""


def restore(
    source: Path, programs: dumps.Programs, progress: Progress, *, replace: bool = False, accept_damage: bool = False
) -> bool:
    """Replace the database and the stored files, and upgrade them to this release.

    Returns whether the backup had checksums. `accept_damage` is for one that has none, and whose models look damaged.
    """
    with db.transaction() as session:
        _check_lab(session, replace)
    with scratch.folder() as folder:
        progress(None, "checking the backup")
        revision, dump = archive.unpack(source, folder), folder / archive.DUMP
        if revision not in schema.revisions():
            if (folder / archive.CHECKSUMS).exists():
                raise HumorError(f"{source} was made by a newer release. Upgrade humor-lab first.")
            raise archive.Damaged("it names no revision of the schema")
        script, has_checksums = dumps.as_script(dump, programs, progress), (folder / archive.CHECKSUMS).exists()
        if not has_checksums:
            _check_against_database(folder, revision, programs, progress, accept_damage)
        with db.transaction() as session:
            _check_lab(session, replace)
            logins = db.sql(session, "select * from logins").all()
        dumps.load(dump, script, programs, progress)
        db.engine().dispose()
        _replace_files(folder, progress)
    with db.transaction() as session:
        db.copy(session, "logins", logins)  # so that the addresses given to other tools still work
        schema.upgrade(session)
        db.sql(session, "update jobs set state = 'queued', lease_until = null where state = 'running'")
        kept = contents.referenced(session) | _adopt_checkpoints(session)
        db.sql(session, "analyze")
    for name in (name for prefix in (*REPLACED, "uploads") for name in storage.names(prefix)):
        if kept.isdisjoint([name, *map(str, PurePosixPath(name).parents)]):
            storage.remove(name)
    return has_checksums


def _check_lab(session: Session, replace: bool) -> None:
    """Refuse a lab whose workers run, or one that is not empty unless it is to be replaced."""
    has_rows = any(db.sql(session, f"select from {table} limit 1").rowcount for table in ("datasets", "answers"))
    if not replace and (has_rows or any(map(storage.names, REPLACED))):
        raise HumorError(
            "This lab, or its storage, is not empty. Restore into a new HUMOR_HOME, or replace it and lose its data "
            "(‹replace›)."
        )
    if session.scalar(select(Worker).where(Worker.is_live())):
        raise HumorError("Workers are running. Stop them first, with `humor down` or on their hosts.")


def _check_against_database(
    unpacked: Path, revision: str, programs: dumps.Programs, progress: Progress, accept_damage: bool
) -> None:
    """Refuse a backup without checksums unless it has, in a plausible state, each file that its database names."""

    def column(table: str, name: str) -> set[str]:
        return dumps.column(unpacked / archive.DUMP, table, name, programs, progress)

    if column("alembic_version", "version_num") != {revision}:
        raise archive.Damaged("its database is not of the revision that it names")
    stored = unpacked / archive.STORAGE
    faults = [name for name in column("fits", "model_path") if not plausibility.is_whole_model(stored / name)]
    vectors = (f"vectors/{sha256}" for sha256 in column("vector_files", "sha256"))
    faults += [name for name in vectors if not plausibility.has_hash_of_its_name(stored / name)]
    if faults and not accept_damage:
        raise archive.Damaged(
            f"its database refers to {listed(sorted(faults), 3)}, which it lacks or has in a damaged state",
            "Use another copy of it. If there is none, ‹accept_damage› restores it as it is.",
        )


def _replace_files(unpacked: Path, progress: Progress) -> None:
    progress(None, "storing the files")
    for prefix in REPLACED:
        storage.remove(prefix)
    for root in (unpacked / archive.STORAGE, unpacked / archive.CHECKPOINTS):
        for path in list(filter(Path.is_file, root.rglob("*"))):
            storage.move_in(path, path.relative_to(root).as_posix())


def _adopt_checkpoints(session: Session) -> set[str]:
    """Point each unfinished job at the checkpoint that the backup had for it, which may be older than the dump's."""
    jobs = session.scalars(select(Job).where(Job.checkpoint.is_not(None))).all()
    for job in jobs:
        saved = storage.names(str(PurePosixPath(str(job.checkpoint)).parent))
        job.checkpoint = str(PurePosixPath(saved[-1]).parent) if saved else None
    return {job.checkpoint for job in jobs if job.checkpoint}
