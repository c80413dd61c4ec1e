import pytest
from sqlalchemy import create_engine
from sqlalchemy.pool import NullPool

from humor_core.lab.store import db


@pytest.fixture
def empty_database(lab, monkeypatch):
    """The URL of a new database, which no worker watches. This process's transactions go to it."""
    with lab.spare_servers() as servers:
        url = servers["database_url"].replace("://", "+psycopg://")
        engine = create_engine(url, connect_args={"options": db.SESSION_OPTIONS}, poolclass=NullPool)
        monkeypatch.setattr(db, "engine", lambda: engine)
        yield servers["database_url"]
