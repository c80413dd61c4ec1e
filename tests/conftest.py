import asyncio
import json
import os
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from humor_core.base import downloads
from humor_core.lab.store.settings import settings
from tests import samples
from tests.labs import PLUGIN, Lab

sys.path.append(str(PLUGIN))


def pytest_addoption(parser):
    parser.addoption("--compose", action="store_true", help="run tests/e2e on `docker compose up`")


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("HUMOR_TEST_DATA")):
        pytest.skip("HUMOR_TEST_DATA does not name a folder with the real datasets")
    return Path(folder)


@pytest.fixture(scope="session")
def lab():
    """One running lab that most tests share. This process is set to it too."""
    with Lab(query_seconds=2, export_seconds=5) as own, pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("HUMOR_") and name != "HUMOR_TEST_DATA"]:
            patch.delenv(name)
        for name, value in own.environment.items():
            patch.setenv(name, value)
        settings.cache_clear()
        yield own.up()


@pytest.fixture(scope="session")
def humor(lab):
    """Runs a command on the shared lab, in this process, which spares the imports. With --json it is parsed."""
    from humor_core.cli import humor

    def run(*arguments, status=0):
        done = CliRunner().invoke(humor, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == status, done.output
        return done.stderr if status else json.loads(done.stdout) if "--json" in arguments else done.stdout

    return run


@pytest.fixture(scope="session")
def texts(lab):
    """The name of a dataset of 400 generated texts, in the splits train and test."""
    return lab.upload(samples.with_splits(samples.rows(400)), "texts")


@pytest.fixture(scope="session")
def demo(humor):
    return humor("demo", "--json")


@pytest.fixture(scope="session")
def trained(lab, texts):
    """A finished experiment with a BERT of three heads, TF-IDF, and the three ways to combine them."""
    both, members = {"targets": ["label", "rating"]}, {"members": ["bert", "tfidf"]}
    systems = [
        samples.bert(targets=["label", "rating", "extra.votes"], epochs=8),
        samples.TFIDF | both,
        {"name": "corrected", "method": "corrected", "members": ["bert"], "tune": True},
        {"name": "average", "method": "average", **members, **both},
        {"name": "stack", "method": "stack", "tune_threshold": True, "cues": True, **members, **both},
    ]
    return lab.run(samples.spec(texts, *systems, **samples.SPLITS, dev_fraction=0.25, zero_fill=True, metric="f1"))


@pytest.fixture(scope="session")
def program():
    """Installs a program from conda-forge into the cache, and returns its path."""

    def install(name):
        import rattler

        prefix = settings().cache / f"test-{name}"
        if not (prefix / "installed").exists():
            asyncio.run(rattler.install(downloads.solve([name]), prefix, show_progress=False))
            (prefix / "installed").touch()
        return next(path for path in prefix.rglob(name) if path.is_file())

    return install


@pytest.fixture
def write(tmp_path):
    """Writes bytes, text or generated rows into a file, and returns its path."""

    def write(content, name="rows.csv"):
        content = samples.as_csv(content) if isinstance(content, list) else content
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.fixture(scope="session")
def cuda():
    import torch

    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return "cuda"
