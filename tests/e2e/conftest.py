import pytest

from tests import compose, managed
from tests.labs import Client, Lab


def pytest_generate_tests(metafunc):
    if "client" in metafunc.fixturenames:
        places = ["docker"] if metafunc.config.getoption("compose") else ["embedded", "managed"]
        metafunc.parametrize("client", places, indirect=True, scope="module")


@pytest.fixture(scope="session")
def containers(request):
    """The lab under Docker Compose."""
    if not request.config.getoption("compose"):
        pytest.skip("`make test-compose` runs it, on a Docker engine")
    with compose.Deployment() as deployment:
        yield deployment


@pytest.fixture(scope="module")
def client(request):
    if request.param == "docker":
        yield request.getfixturevalue("containers")
        return
    lab = request.getfixturevalue("lab")
    if request.param == "embedded":
        yield Client(lab.url, lab.token, lab.reader_url)
    else:
        with managed.settings_for(lab) as settings, Lab(**settings) as other:
            yield other.up()
