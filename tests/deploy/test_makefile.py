"""What `make run` installs."""

import subprocess

import pytest

from tests.labs import ROOT


@pytest.mark.parametrize("address", ["", "http://127.0.0.1/cpu"])
def test_torch_comes_first_and_alone_from_the_index_that_is_named(address):
    command = ["make", "--dry-run", "--always-make", "run", f"TORCH_INDEX_URL={address}"]
    steps = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout.splitlines()
    installs = [step.partition("constraints.txt ")[2] for step in steps if " install " in step]
    assert installs == [*([f"--no-deps --index-url '{address}' torch"] if address else []), "--editable ."]
