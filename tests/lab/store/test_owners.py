"""Databases that are not the lab's own embedded one: other owners, other options and other versions."""

import subprocess
from contextlib import contextmanager

import psycopg
import pytest
from sqlalchemy.exc import OperationalError
from sqlalchemy.pool import NullPool

from humor_core.lab.jobs import queue
from humor_core.lab.stack import servers
from humor_core.lab.stack.processes import free_port
from humor_core.lab.store import db, logins, schema
from tests import managed
from tests.labs import Lab, query, until

IMPATIENT = "options=-c%20lock_timeout%3D20ms"


@pytest.fixture
def acting_as(monkeypatch):
    """Opens a transaction as a URL's login."""

    @contextmanager
    def transaction(url):
        monkeypatch.setattr(db, "engine", lambda: db.new_engine(lambda: url, poolclass=NullPool))
        monkeypatch.setattr(logins, "database_url", lambda: url)
        with db.transaction() as session:
            yield session

    return transaction


@pytest.mark.parametrize(("rights", "started"), [("", True), ("createrole", False)])
def test_an_upgrade_as_a_superuser_leaves_the_lab_to_its_owner(lab, acting_as, rights, started):
    with managed.owned_database(lab, rights) as (owner, superuser):
        if started:
            with acting_as(owner) as session:
                schema.upgrade(session, "0002")
        with acting_as(superuser) as session:
            schema.upgrade(session)
        with acting_as(owner) as session:
            schema.upgrade(session)
            queue.lock_graph(session)
            db.sql(session, "create temporary table scratch (like jobs) on commit drop")
        assert query(logins.login_url("reader"), "select count(*) from datasets") == [(0,)]


def test_the_job_graphs_lock_is_out_of_a_readers_reach_and_still_excludes(lab, acting_as):
    with managed.owned_database(lab, "createrole") as (owner, _):
        with acting_as(owner) as session:
            schema.upgrade(session)
            queue.lock_graph(session)
        with acting_as(owner) as first:
            queue.lock_graph(first)
            assert query(owner, "select 1 from pg_locks where locktype = 'advisory'") == []
            with pytest.raises(OperationalError, match="lock timeout"), acting_as(f"{owner}?{IMPATIENT}") as second:
                queue.lock_graph(second)
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            query(logins.login_url("reader"), "select from store.locks for update")


def test_a_urls_own_options_reach_the_lab_and_its_sql_login(lab, acting_as):
    with acting_as(f"{lab.server_url('postgres')}?{IMPATIENT}") as session:
        assert [db.sql(session, f"show {name}").scalar() for name in ("lock_timeout", "search_path")] == [
            "20ms",
            "store",
        ]
    assert query(logins.login_url("reader"), "show lock_timeout") == [("20ms",)]


@pytest.mark.slow
def test_restoring_into_an_older_postgres_explains_the_limit(lab, humor, tmp_path):
    humor("db", "backup", tmp_path / "lab.tar")
    programs, port, user = servers.binaries(major="16"), free_port(), servers.postgres_user()
    with managed.public_folder() as folder:
        folder.chmod(0o777)
        create = [programs / "initdb", folder / "data", "--username=old", "--encoding=UTF8", "--no-locale", "--no-sync"]
        subprocess.run(create, cwd="/", check=True, capture_output=True, **user)
        url = f"postgresql://old@127.0.0.1:{port}/postgres"
        with managed.serving([programs / "postgres", "-D", folder / "data", "-p", port, "-k", ""], port, **user):
            until(lambda: query(url, "select 1"))
            with Lab(database_url=url) as older:
                said = older.humor("db", "restore", tmp_path / "lab.tar", status=1).stderr
    assert "comes from Postgres 18, and this lab's server is Postgres 16" in said
