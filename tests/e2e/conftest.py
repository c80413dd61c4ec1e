import pytest

from tests import compose
from tests.labs import Client


def pytest_generate_tests(metafunc):
    if metafunc.config.getoption("compose"):
        places = ["docker"]
    else:
        # `client` asks for the shared lab only as it runs, which is too late to sort these tests by their fixtures.
        metafunc.fixturenames += ["new_lab", "shared_lab"]
        places = ["embedded", "compose-as-processes"]
    metafunc.parametrize("client", places, indirect=True, scope="module")


@pytest.fixture(scope="module")
def client(request, program):
    if request.param == "docker":
        with compose.under_docker() as own:
            yield own
        return
    lab = request.getfixturevalue("lab")
    if request.param == "embedded":
        yield Client(lab.url, lab.token, lab.reader_url)
    else:
        with compose.as_processes(program("docker-compose"), lab) as own:
            yield own
