import pytest
from sqlalchemy.pool import NullPool

from humor_core.lab.store import db


@pytest.fixture
def empty_database(lab, monkeypatch):
    """The URL of a new database, which no worker watches. This process's transactions go to it."""
    with lab.spare_servers() as servers:
        engine = db.new_engine(lambda: servers["database_url"], poolclass=NullPool)
        monkeypatch.setattr(db, "engine", lambda: engine)
        yield servers["database_url"]
