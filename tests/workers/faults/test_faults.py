"""Faults in real processes, while one experiment computes a feature and another trains a BERT."""

import hashlib
import os
import subprocess

import pytest

from tests import samples
from tests.labs import until
from tests.samples import SPLITS, TFIDF, bert, spec, svm
from tests.workers.faults import blows

FAULTS = blows.KILLS | {
    "flushed Redis": blows.flush_redis,
    "duplicate messages": blows.send_duplicates,
    "frozen workers": blows.freeze_past_the_lease,
}
QUICK = ("gpu pool", "postgres", "flushed Redis", "frozen workers")
TRAINING = spec("data", bert(epochs=8), TFIDF, **SPLITS)


def computing(gate=""):
    """One split makes one feature job, which leaves a process free for the training's own."""
    return spec("data", svm({"name": "letters", "gate": str(gate)}), splits=["test"], controls=False)


def weights(lab, experiment):
    (file,) = (lab.home / "storage" / "experiments" / str(experiment)).rglob("*.safetensors")
    return hashlib.sha256(file.read_bytes()).hexdigest()


def training(lab, experiment):
    return lab.private("select * from jobs where experiment_id = %s and title = 'bert'", experiment)[0]


@pytest.fixture(scope="module")
def undisturbed(lab):
    trains, computes = (lab.run(raw)["experiment"] for raw in (TRAINING, computing()))
    return lab.outcome(trains), weights(lab, trains), lab.outcome(computes), trains


@pytest.fixture
def at_the_gate(lab, undisturbed, tmp_path):
    """An experiment whose feature is being computed, until the file `open` exists."""
    experiment = until(lambda: lab.submit(computing(tmp_path / "log")))
    until((tmp_path / "log").exists)
    yield experiment
    (tmp_path / "open").touch()


@pytest.fixture
def under_way(lab, undisturbed):
    """An experiment whose training has a checkpoint."""
    experiment = until(lambda: lab.submit(TRAINING))
    until(lambda: training(lab, experiment).checkpoint)
    return experiment


def ends_as_if_undisturbed(lab, experiment, undisturbed):
    assert lab.wait(experiment, 400) == "done"
    until(lambda: not list((lab.home / "storage" / "experiments" / str(experiment)).glob("checkpoints-*")))
    assert until(lambda: (lab.outcome(experiment), weights(lab, experiment))) == undisturbed[:2]


@pytest.mark.parametrize("fault", [pytest.param(f, marks=[] if f in QUICK else pytest.mark.slow) for f in FAULTS])
def test_nothing_is_lost_or_doubled(lab, at_the_gate, under_way, undisturbed, tmp_path, fault):
    step = int(training(lab, under_way).checkpoint.rpartition("-")[2])
    FAULTS[fault](lab)
    (tmp_path / "open").touch()
    ends_as_if_undisturbed(lab, under_way, undisturbed)
    assert (lab.wait(at_the_gate), lab.outcome(at_the_gate)) == ("done", undisturbed[2])
    assert not lab.sql("select 1 from lab.jobs where state in ('queued', 'running')")
    assert until(lambda: lab.request("GET", "/health").ok)
    if fault in ("gpu pool", "gpu", "frozen workers"):
        assert training(lab, under_way).result["resumed_from_step"] >= step > 0


def test_a_training_that_is_cancelled_resumes_on_retry(lab, under_way, undisturbed):
    lab.api("POST", f"/experiments/{under_way}/cancel")
    assert not lab.jobs(under_way, "running")
    lab.api("POST", f"/experiments/{under_way}/retry")
    ends_as_if_undisturbed(lab, under_way, undisturbed)
    assert training(lab, under_way).result["resumed_from_step"] > 0


def test_a_training_that_is_backed_up_halfway_ends_the_same_in_another_home(lab, new_lab, under_way, undisturbed):
    with blows.frozen(lab.pool("gpu")):
        halfway = training(lab, under_way)
        lab.private("update jobs set started_at = started_at - interval '1 h' where id = %s", halfway.id)
        lab.humor("db", "backup", lab.home / "lab.tar")
    lab.api("POST", f"/experiments/{under_way}/cancel")
    with new_lab() as other:
        other.humor("db", "restore", lab.home / "lab.tar")
        ends_as_if_undisturbed(other.up(), under_way, undisturbed)
        assert training(other, under_way).result["resumed_from_step"] == int(halfway.checkpoint.rpartition("-")[2])
        curve = "select step, metric from curve_points where experiment_id = %s order by 1, 2"
        assert other.private(curve, under_way) == other.private(curve, undisturbed[3])
        assert other.api("GET", f"/experiments/{under_way}")["systems"][0]["seconds"] > 3600


@pytest.mark.slow
def test_a_worker_that_wakes_after_another_did_its_job_changes_nothing(lab, at_the_gate, undisturbed, tmp_path):
    pid = int(until(lambda: (tmp_path / "log").read_text().split())[0])
    (frozen,) = [process for process in lab.pool("cpu") if process.pid == pid]
    frozen.suspend()
    (tmp_path / "open").touch()
    with lab.background("worker", "--queue", "cpu", "--concurrency", 1):
        assert lab.wait(at_the_gate) == "done"
    before, log = lab.jobs(at_the_gate), lab.home / "logs" / "cpu.log"
    refusals = log.read_text().count("given to another worker")
    frozen.resume()
    until(lambda: log.read_text().count("given to another worker") > refusals)
    assert (lab.jobs(at_the_gate), lab.outcome(at_the_gate)) == (before, undisturbed[2])


@pytest.mark.slow
def test_a_job_that_kills_its_worker_fails_alone_with_its_cause(lab):
    experiment = lab.submit(spec("data", svm("fatal"), TFIDF, splits=["test"], controls=False))
    assert lab.wait(experiment) == "failed"
    failed, other = lab.api("GET", f"/experiments/{experiment}")["systems"]
    assert "died or froze 3 times" in failed["error"]
    assert other["metrics"]["accuracy"] > 0.5


@pytest.mark.slow
def test_a_full_disk_fails_with_its_cause_and_a_retry_succeeds(lab, undisturbed):
    (following,) = lab.private("select max(id) + 1 as id from experiments")
    folder = lab.home / "storage" / "experiments" / str(following.id)
    folder.mkdir()
    if os.geteuid() or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", folder]).returncode:
        pytest.skip("a small disk cannot be mounted here")
    try:
        experiment = lab.submit(TRAINING)
        assert lab.wait(experiment) == "failed"
        assert "No space left" in training(lab, experiment).error
        subprocess.run(["mount", "-o", "remount,size=200m", folder], check=True)
        lab.api("POST", f"/experiments/{experiment}/retry")
        ends_as_if_undisturbed(lab, experiment, undisturbed)
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.slow
def test_the_heartbeat_survives_an_svm_fit_that_outlasts_the_lease(lab):
    name = lab.upload(samples.with_splits(samples.rows(30_000, noise=0.5), 0.05))
    result = lab.run(spec(name, svm("letters", "extra.votes"), **SPLITS, controls=False))
    if result["by_name"]["svm"]["seconds"] < 6:
        pytest.skip("this machine fits it within two leases")
    assert [job.attempt for job in lab.jobs(result["experiment"]) if job.kind == "fit"] == [1]


def test_masked_word_training_that_is_killed_resumes_to_the_same_weights(lab, undisturbed):
    def job(experiment):
        return lab.private("select * from jobs where experiment_id = %s and kind = 'masked_training'", experiment)[0]

    def encoder(experiment):
        return (lab.home / "storage" / job(experiment).result["folder"] / "model.safetensors").read_bytes()

    raw = spec("data", bert(epochs=1, masked_epochs=5), **SPLITS, controls=False)
    whole, killed = lab.run(raw)["experiment"], lab.submit(raw)
    until(lambda: job(killed).checkpoint)
    FAULTS["gpu pool"](lab)
    assert lab.wait(killed, 400) == "done"
    assert job(killed).result["resumed_from_step"] > 0
    assert (encoder(killed), lab.outcome(killed)) == (encoder(whole), lab.outcome(whole))
