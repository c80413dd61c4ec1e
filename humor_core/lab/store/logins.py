"""The read-only logins. They, and no parser, are what keeps a query away from private tables and from writing."""

import secrets
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import psycopg
from psycopg.sql import SQL, Identifier, Literal

from humor_core.base.errors import HumorError
from humor_core.lab.store.settings import database_url, settings

PURPOSES = ("console", "reader")
CONSOLE_TEMPORARY_FILES = "1GB"
# A read-only transaction still lets these block the lab, stop other queries or fill the disk.
REVOKED = r"^(pg_(try_)?advisory_|pg_cancel_backend$|pg_terminate_backend$|pg_logical_emit_message$|pg_notify$|lo_)"


def connect(url: str, **options: Any) -> psycopg.Connection[Any]:
    # Nothing is prepared, because a pooler may give each transaction another connection.
    return psycopg.connect(url, connect_timeout=10, client_encoding="utf8", prepare_threshold=None, **options)


def owner(connection: psycopg.Connection[Any]) -> str:
    """The role that the lab's tables belong to. A superuser may be only visiting another role's lab or database."""
    return connection.execute(
        "select case when not rolsuper then rolname else pg_get_userbyid(coalesce("
        " (select nspowner from pg_namespace where nspname = 'store'),"
        " (select datdba from pg_database where datname = current_database()))) end"
        " from pg_roles where rolname = current_user"
    ).fetchall()[0][0]


def provision(connection: psycopg.Connection[Any]) -> None:
    """Make the logins, where this user may, and let them read `lab` and nothing else."""
    database, superuser, creates_roles = connection.execute(
        "select current_database(), rolsuper, rolcreaterole from pg_roles where rolname = current_user"
    ).fetchall()[0]
    connection.execute("delete from store.logins where role not in (select rolname from pg_roles)")
    if superuser or creates_roles:
        for purpose in PURPOSES:
            role = f"{database[:50]}_{purpose}"
            _make_login(connection, purpose, role)
            if superuser and purpose == "console":  # only a superuser may set it, so no query can raise it
                limit = SQL("alter role {} set temp_file_limit = {}")
                connection.execute(limit.format(Identifier(role), Literal(CONSOLE_TEMPORARY_FILES)))
    # These include the logins that a superuser made, for an owner who may not.
    roles = [role for (role,) in connection.execute("select role from store.logins")]
    if given := urlsplit(settings().console_url or "").username:
        roles.append(unquote(given))
    for role in roles:
        connection.execute(SQL("grant usage on schema lab to {}").format(Identifier(role)))
        connection.execute(SQL("grant select on all tables in schema lab to {}").format(Identifier(role)))
    if superuser:
        _restrict_others(connection, database)


def _make_login(connection: psycopg.Connection[Any], purpose: str, role: str) -> None:
    """Create or update one read-only role, and store its password."""
    existing = connection.execute(
        "select pg_has_role(oid, 'member with admin option') from pg_roles where rolname = %s", [role]
    ).fetchone()
    if existing and not existing[0] and connection.info.server_version >= 160_000:
        return  # from version 16 on, CREATEROLE gives no right to change a role that another user made
    stored = connection.execute("select password from store.logins where purpose = %s", [purpose]).fetchone()
    password = (purpose == "reader" and settings().reader_password) or (stored[0] if stored else secrets.token_hex(20))
    verifier = connection.pgconn.encrypt_password(password.encode(), role.encode(), b"scram-sha-256").decode()
    connection.execute(
        SQL("{} role {} login connection limit 20 password {}").format(
            SQL("alter" if existing else "create"), Identifier(role), Literal(verifier)
        )
    )
    for setting in (SQL("default_transaction_read_only = on"), SQL("search_path = lab"), SQL("jit = off")):
        connection.execute(SQL("alter role {} set {}").format(Identifier(role), setting))
    connection.execute(
        "insert into store.logins values (%s, %s, %s)"
        " on conflict (purpose) do update set role = excluded.role, password = excluded.password",
        [purpose, role, password],
    )


def _restrict_others(connection: psycopg.Connection[Any], database: str) -> None:
    """Take temporary tables and the REVOKED functions from everyone but the lab's owner."""
    functions = connection.execute(
        "select oid::regprocedure::text from pg_proc where proname ~ %s"
        " and pronamespace = 'pg_catalog'::regnamespace and has_function_privilege('public', oid, 'execute')",
        [REVOKED],
    ).fetchall()
    rights = [SQL("execute on function {}").format(SQL(function)) for (function,) in functions]
    keeper = Identifier(owner(connection))
    for right in (SQL("temporary on database {}").format(Identifier(database)), *rights):
        connection.execute(SQL("revoke {} from public; grant {} to {}").format(right, right, keeper))


def login_url(purpose: str) -> str:
    """The database's URL with the read-only login for a purpose, "console" or "reader"."""
    if purpose == "console" and (given := settings().console_url):
        return given
    with connect(database_url()) as connection:
        login = connection.execute("select role, password from store.logins where purpose = %s", [purpose]).fetchone()
        database = connection.info.dbname
    if login is None:
        if given := settings().console_url:
            return given
        raise HumorError(
            "SQL access is off, because the lab's database user may not create roles. Make a login with no "
            "rights, set HUMOR_CONSOLE_URL to it, and run `humor db upgrade`."
        )
    url = urlsplit(database_url())
    credentials = ":".join(quote(part, safe="") for part in login)
    # The options stay as they are spelled, since libpq does not read + as a space.
    query = "&".join(part for part in url.query.split("&") if part.partition("=")[0] not in ("user", "password"))
    address = url.netloc.rpartition("@")[2]
    return url._replace(netloc=f"{credentials}@{address}", path=f"/{quote(database)}", query=query).geturl()
