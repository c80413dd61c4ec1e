import asyncio
import os
import signal
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from humor_core.base import downloads
from humor_core.lab.store.settings import settings
from tests import samples, stand_in
from tests.labs import PLUGIN, Lab, SteppedLab, invoke

sys.path.append(str(PLUGIN))

SHARED_LABS = ("shared_lab", "stepped_lab")


def pytest_addoption(parser):
    parser.addoption("--compose", action="store_true", help="run tests/e2e on `docker compose up`")


def pytest_configure(config):
    # The tests start well over a hundred Python processes, and each would compile the project again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell starts background jobs with it ignored
    if config.getoption("numprocesses"):
        # The processes already fill the cores, where more threads would only spin.
        os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Sorts each test by the fixtures that it uses.

    One that needs a lab gets the mark `servers`, which `make test-quick` leaves out. Under xdist the tests of a
    shared lab go to one process, and the others go by file, so that no lab or model is set up twice.
    The tour of the pages comes first, since it would find the odd names that other tests leave in the shared lab.
    """
    items.sort(key=lambda item: item.name != "test_the_pages_of_a_lab_in_use")
    for item in items:
        # The end-to-end tests ask for the shared lab only as they run.
        fixtures = [*item.fixturenames, *(["new_lab", "shared_lab"] if item.path.parent.name == "e2e" else [])]
        if "new_lab" in fixtures:
            item.add_marker("servers")
        group = next((name for name in SHARED_LABS if name in fixtures), item.module.__name__)
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("HUMOR_TEST_DATA")):
        pytest.skip("HUMOR_TEST_DATA does not name a folder with the real datasets")
    return Path(folder)


@pytest.fixture(scope="session")
def new_lab():
    """Makes a lab of the test's own, as in `with new_lab() as lab`. Starting one takes seconds, so prefer `lab`."""
    return Lab


@pytest.fixture(scope="session")
def mirror_url(tmp_path_factory):
    """A local server that stands in for the benchmarks' public addresses. Without the real data it has no files."""
    folder = os.environ.get("HUMOR_TEST_DATA") or tmp_path_factory.mktemp("mirror")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="session")
def prompt_server():
    with stand_in.StandIn() as server:
        yield server


@pytest.fixture(scope="session")
def shared_lab(new_lab, mirror_url, prompt_server):
    prompts = {"prompt_url": prompt_server.url, "prompt_key": stand_in.KEY}
    running = new_lab(query_seconds=2, export_seconds=5, mirror_url=mirror_url, **prompts)
    with running, pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("HUMOR_") and name != "HUMOR_TEST_DATA"]:
            patch.delenv(name)
        for name, value in running.environment.items():
            patch.setenv(name, value)
        settings.cache_clear()
        yield running.up()


@pytest.fixture(scope="session")
def lab(shared_lab):
    """One running lab that most tests share. This process is set to it too. A folder may put its own in its place."""
    return shared_lab


@pytest.fixture(scope="session")
def stepped_lab(new_lab, prompt_server):
    with SteppedLab(prompt_url=prompt_server.url) as lab:
        lab.command("db", "backup", lab.home / "empty.tar")
        yield lab


@pytest.fixture
def stepped(stepped_lab):
    """An empty lab, whose worker takes a job only when the test says so."""
    stepped_lab.restore(stepped_lab.home / "empty.tar")
    return stepped_lab


@pytest.fixture(scope="session")
def humor(lab):
    """Runs a command on the shared lab, in this process, which spares the imports. With --json it is parsed."""
    return invoke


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
        {"name": "stack", "method": "stack", "tune_threshold": True, "cues": True, "folds": 2, **members, **both},
    ]
    return lab.run(samples.spec(texts, *systems, **samples.SPLITS, dev_fraction=0.25, zero_fill=True, metric="f1"))


@pytest.fixture(scope="session")
def program():
    """Installs a program from conda-forge into the cache, and returns its path."""

    def install(name, package=None):
        import rattler

        prefix = settings().cache / f"test-{name}"
        with downloads.lock(prefix, name):
            if not (prefix / "installed").exists():
                asyncio.run(rattler.install(downloads.solve([package or name]), prefix, show_progress=False))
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
