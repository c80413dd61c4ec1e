"""The read-only logins. They, and no parser, are what keeps a query away from private tables and from writing."""

import secrets
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import psycopg
from psycopg.sql import SQL, Identifier, Literal

from humor_core.base.errors import HumorError
from humor_core.lab.store.settings import database_url, settings

PURPOSES = ("console", "reader")
CONSOLE_TEMPORARY_FILES = "1GB"
# A read-only transaction still lets these block the lab, stop other queries or fill the disk.
REVOKED = r"^(pg_(try_)?advisory_|pg_cancel_backend$|pg_terminate_backend$|pg_logical_emit_message$|pg_notify$|lo_)"


def connect(url: str, **options: Any) -> psycopg.Connection[Any]:
    return psycopg.connect(url, connect_timeout=10, client_encoding="utf8", **options)


def provision(connection: psycopg.Connection[Any]) -> None:
    """Make the logins, where the owner may, and let them read `lab` and nothing else."""
    database, superuser, creates_roles = connection.execute(
        "select current_database(), rolsuper, rolcreaterole from pg_roles where rolname = current_user"
    ).fetchall()[0]
    roles = []
    if superuser or creates_roles:
        passwords = dict(connection.execute("select purpose, password from store.logins").fetchall())
        for purpose in PURPOSES:
            role = f"{database[:50]}_{purpose}"
            password = (
                (purpose == "reader" and settings().reader_password) or passwords.get(purpose) or secrets.token_hex(20)
            )
            exists = connection.execute("select from pg_roles where rolname = %s", [role]).rowcount
            verifier = connection.pgconn.encrypt_password(password.encode(), role.encode(), b"scram-sha-256").decode()
            connection.execute(
                SQL("{} role {} login connection limit 20 password {}").format(
                    SQL("alter" if exists else "create"), Identifier(role), Literal(verifier)
                )
            )
            for setting in (SQL("default_transaction_read_only = on"), SQL("search_path = lab"), SQL("jit = off")):
                connection.execute(SQL("alter role {} set {}").format(Identifier(role), setting))
            if superuser and purpose == "console":  # only a superuser may set it, so no query can raise it
                limit = SQL("alter role {} set temp_file_limit = {}")
                connection.execute(limit.format(Identifier(role), Literal(CONSOLE_TEMPORARY_FILES)))
            connection.execute(
                "insert into store.logins values (%s, %s, %s)"
                " on conflict (purpose) do update set role = excluded.role, password = excluded.password",
                [purpose, role, password],
            )
            roles.append(role)
    else:
        connection.execute("delete from store.logins")
    if given := urlsplit(settings().console_url or "").username:
        roles.append(given)
    for role in roles:
        connection.execute(SQL("grant usage on schema lab to {}").format(Identifier(role)))
        connection.execute(SQL("grant select on all tables in schema lab to {}").format(Identifier(role)))
    if superuser:
        connection.execute(SQL("revoke temporary on database {} from public").format(Identifier(database)))
        functions = connection.execute(
            "select oid::regprocedure::text from pg_proc where proname ~ %s"
            " and pronamespace = 'pg_catalog'::regnamespace and has_function_privilege('public', oid, 'execute')",
            [REVOKED],
        )
        for (function,) in functions.fetchall():
            connection.execute(SQL("revoke execute on function {} from public").format(SQL(function)))


def login_url(purpose: str) -> str:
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
    query = urlencode([(key, value) for key, value in parse_qsl(url.query) if key not in ("user", "password")])
    address = url.netloc.rpartition("@")[2]
    return url._replace(netloc=f"{credentials}@{address}", path=f"/{quote(database)}", query=query).geturl()
