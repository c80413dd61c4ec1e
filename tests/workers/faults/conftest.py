import pytest

from humor_core.lab.stack.processes import free_port
from tests import samples


@pytest.fixture(scope="package")
def lab(new_lab):
    """A lab to break, with short leases. `humor up` holds it, as a user's terminal would."""
    with new_lab(lease_seconds=3, checkpoint_seconds=0.5) as started, started.background("up", "--port", free_port()):
        started.connect().upload(samples.with_splits(samples.rows(400)), "data")
        yield started
