import pytest

from humor_core import Lab


@pytest.fixture(scope="session")
def client(lab):
    with Lab(lab.url, lab.token) as client:
        yield client
