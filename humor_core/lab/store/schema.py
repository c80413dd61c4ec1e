"""Bringing the database to this release's schema."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from pkgutil import resolve_name

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from psycopg.sql import SQL, Identifier
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError
from humor_core.lab.store import db, logins

AFTER_MIGRATIONS = "humor_core.lab.experiments.run.upgrading:bring_all_up_to_date"
"""The step that follows the migrations. It computes what a migration cannot, with this release's code."""


def config() -> Config:
    """Alembic's configuration, with the migrations of the installed wheel or of the source tree."""
    in_wheel = Path(__file__).with_name("migrations")
    location = in_wheel if in_wheel.is_dir() else Path(__file__).parents[3] / "migrations"
    options = Config()
    options.set_main_option("script_location", str(location).replace("%", "%%"))
    return options


@cache
def revisions() -> list[str]:
    """The ids of this release's migrations, newest first."""
    return [script.revision for script in ScriptDirectory.from_config(config()).walk_revisions()]


def current(session: Session) -> str | None:
    """The revision that the database is at, or None if it has no schema yet."""
    if db.sql(session, "select to_regclass('store.alembic_version')").scalar() is None:
        return None
    return db.sql(session, "select version_num from store.alembic_version").scalar()


def check(session: Session) -> None:
    """Refuse a database whose schema is not the one that this code expects."""
    revision = current(session)
    if revision != revisions()[0]:
        known = revision is None or revision in revisions()
        fix = "Run `humor db upgrade`." if known else "It was made by a newer release: upgrade humor-lab on this host."
        raise HumorError(
            f"The database's schema is at {revision or 'nothing'}, and this code needs {revisions()[0]}. {fix}"
        )


def upgrade(session: Session, revision: str = "head") -> None:
    """Migrate the database in the caller's transaction. Of two processes at once, the second finds it done."""
    if (encoding := db.sql(session, "show server_encoding").scalar()) != "UTF8":
        raise HumorError(f"The database's encoding is {encoding}. Create it with ENCODING 'UTF8'.")
    # What a superuser makes must belong to the lab's owner, who could not use it otherwise.
    acting = db.sql(session, "select current_user").scalar()
    _become(session, logins.owner(db.raw(session)))
    _take_turn(session)
    if (before := current(session)) not in (None, *revisions()):
        check(session)
    options = config()
    options.attributes["connection"] = session.connection()
    command.upgrade(options, revision)
    _become(session, acting)
    if revision == "head":
        logins.provision(db.raw(session))
        if before not in (None, revisions()[0]):
            resolve_name(AFTER_MIGRATIONS)(session)


def _become(session: Session, role: str) -> None:
    db.raw(session).execute(SQL("set local role {}").format(Identifier(role)))


def _take_turn(session: Session) -> None:
    """Lock the schema until the commit. There may be no table to lock yet, so a comment does it."""
    with suppress(IntegrityError), session.begin_nested():  # another process has made it in the meantime
        db.sql(session, "create schema if not exists store")
    db.sql(session, "comment on schema store is 'Private tables. Read the views in the schema lab'")
