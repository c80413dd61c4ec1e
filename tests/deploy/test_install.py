"""Installs outside the checkout, with the system's Python, and runs the demo as a user who is not root."""

import json
import os
import pwd
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.labs import ROOT

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def place():
    if not (python := shutil.which("python3", path="/usr/bin")):
        pytest.skip("the system has no Python of its own")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        subprocess.run([python, "-m", "venv", "--without-pip", f"{folder}/venv"], check=True)
        subprocess.run(
            [sys.executable, "-m", "build", "--wheel", "--outdir", folder, ROOT], check=True, capture_output=True
        )
        yield Path(folder)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_from_an_installed_package(place, source):
    pip = [sys.executable, "-m", "pip", "--quiet", "--python", place / "venv/bin/python"]
    target = next(place.glob("*.whl")) if source == "wheel" else f"git+file://{ROOT}"
    subprocess.run([*pip, "uninstall", "--yes", "humor-lab"], check=True)
    subprocess.run([*pip, "install", "--no-compile", "--constraint", ROOT / "constraints.txt", target], check=True)
    home, user = place / "home", {}
    home.mkdir(exist_ok=True)
    if os.geteuid() == 0:
        nobody = pwd.getpwnam("nobody")
        os.chown(home, nobody.pw_uid, nobody.pw_gid)
        user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    (home / "workers.py").write_text("raise SystemExit('a stray module was imported')")
    inherited = {key: value for key, value in os.environ.items() if key.startswith(("HF_HUB_", "SSL_", "OMP_"))}
    variables = {"HOME": str(home), "PATH": os.defpath}
    done = subprocess.run(
        [place / "venv/bin/humor", "demo", "--json"],
        cwd=home,
        env=inherited | variables,
        stdout=subprocess.PIPE,
        **user,
    )
    assert json.loads(done.stdout)["state"] == "done"
    shutil.rmtree(next(path.parent for path in home.rglob("secrets")))
