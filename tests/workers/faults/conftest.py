import pytest

from tests import samples
from tests.labs import Lab


@pytest.fixture(scope="package")
def lab():
    """A lab to break, with short leases. `humor up` holds it, as a user's terminal would."""
    with Lab(lease_seconds=3, checkpoint_seconds=0.5) as own, own.background("up"):
        own.connect().upload(samples.with_splits(samples.rows(400)), "data")
        yield own
