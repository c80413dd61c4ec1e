"""A lab on a small real file system, which then fills."""

import errno
import subprocess
from contextlib import contextmanager

import pytest

from humor_core.lab.stack import holds
from humor_core.lab.store import room, storage
from humor_core.lab.store.settings import folder, settings
from tests import samples
from tests.labs import until


@contextmanager
def small_disk(path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=400m", "tmpfs", path], capture_output=True).returncode:
        pytest.skip("a small file system cannot be mounted here")
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)


def fill(path, leaving=0):
    """As another program would."""
    with path.open("ab", buffering=0) as file:
        try:
            while True:
                file.write(bytes(2**20))
        except OSError as error:
            assert error.errno == errno.ENOSPC  # noqa: PT017
        file.truncate(file.tell() - leaving)


def upload(lab, rows):
    return lab.request(
        "POST", "/api/v1/datasets", data={"name": "late"}, files={"file": ("a.csv", samples.as_csv(rows))}
    )


@pytest.mark.slow
def test_a_lab_refuses_work_deletes_and_recovers_on_a_full_disk(new_lab):
    lab = new_lab()
    with small_disk(lab.home), lab.commands() as run:
        try:
            lab.up()
            spec = samples.spec(lab.upload(samples.rows(60)), samples.svm("extra.votes"), controls=False)
            first, second = (lab.run(spec)["experiment"] for _ in range(2))
            launcher, filler = lab.process("launcher"), lab.home / "filler"

            fill(filler, leaving=45 * 10**6)
            for response in (upload(lab, samples.rows(9)), lab.request("POST", "/api/v1/experiments", json=spec)):
                assert (response.status_code, "disk is nearly full" in response.text) == (507, True)
            assert "disk is nearly full" in lab.request("GET", "/health").json()["error"]
            assert "disk is nearly full" in lab.request("GET", "/").text

            fill(filler)
            lab.humor("experiments", "delete", first)
            assert [listed["experiment"] for listed in run("experiments", "list")] == [second]

            fill(filler)  # the reserve too
            lab.process("postgres").kill()
            assert "room" in lab.humor("experiments", "list", status=1).stderr

            filler.unlink()
            until(lambda: lab.request("GET", "/health").ok)
            assert lab.run(spec)["state"] == "done"
            assert lab.process("launcher") == launcher
            until((lab.home / "reserve").exists)
        finally:
            (lab.home / "filler").unlink(missing_ok=True)
            lab.humor("down")
    lab.home.rmdir()


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setattr(settings(), "home", tmp_path)
    return tmp_path


def test_a_file_is_refused_if_its_rows_would_not_fit(home):
    with small_disk(home):
        room.keep_reserve()
        fill(home / "filler", leaving=100 * 10**6)
        room.check()
        (home / "rows.csv").write_bytes(bytes(20 * 10**6))
        with (
            (home / "rows.csv").open("rb") as file,
            pytest.raises(room.NoRoom, match="80 MB are free, and this needs 148"),
        ):
            storage.receive(file)


def test_uploads_have_a_quota(lab, monkeypatch, write):
    monkeypatch.setattr(settings(), "upload_megabytes", 1)
    with write(bytes(2 * 10**6)).open("rb") as file, pytest.raises(room.NoRoom, match="HUMOR_UPLOAD_MEGABYTES"):
        storage.receive(file)


def test_a_log_is_rotated_under_its_running_writer(home):
    path = folder("logs") / "web.log"
    with path.open("ab", buffering=0) as writer:
        writer.write(bytes(2 * holds.MAX_LOG_BYTES) + b"last")
        holds.rotate_log("web")
        writer.write(b"next")
    old = path.with_suffix(".old.log").read_bytes()
    assert (path.read_bytes(), len(old), old[-4:]) == (b"next", holds.MAX_LOG_BYTES, b"last")
