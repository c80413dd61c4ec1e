"""What an operator does with Docker Compose. These run under `make test-compose`."""

import json
import shutil

import pytest

from humor_core.lab.stack import servers
from tests import compose, samples
from tests.labs import ROOT, until

NEW_TEXTS = samples.rows(6, seed=5)
KILL_THE_WORKER = "import psutil; [child.kill() for child in psutil.Process(1).children()]"
"""From inside its container, as for lack of memory. Docker would take `docker kill` as a wish to keep it stopped."""


@pytest.fixture(scope="module")
def dataset(containers):
    return containers.upload(samples.with_splits(samples.rows(240, seed=12, noise=0)))


@pytest.fixture(scope="module")
def experiment(containers, dataset):
    return containers.run(samples.spec(dataset, samples.TFIDF, **samples.SPLITS))["experiment"]


def shell(containers, script, *options, given=b""):
    """In a new container of the lab's image, as docs/how-to/deploy.md does it."""
    return containers.compose("run", "--rm", "-T", *options, "--entrypoint", "sh", "migrate", "-c", script, given=given)


def stored(containers, experiment):
    """What the database holds of an experiment, and what its saved model says of new texts."""
    script = f"cat > /tmp/new.csv && humor predict {experiment} /tmp/new.csv --system tfidf --json"
    predicted = json.loads(shell(containers, script, given=samples.as_csv(NEW_TEXTS)))
    assert len(predicted) == len(NEW_TEXTS)
    return containers.outcome(experiment), predicted


def test_a_killed_container_comes_back_and_its_job_finishes(containers, dataset):
    experiment = containers.submit(samples.spec(dataset, samples.bert(epochs=20), controls=False, **samples.SPLITS))
    (job,) = until(lambda: [job for job in containers.jobs(experiment, "running") if job.queue == "gpu"])
    containers.compose("exec", "--detach", "gpu", "python", "-c", KILL_THE_WORKER)
    assert containers.wait(experiment) == "done"
    assert containers.sql("select attempt from lab.jobs where job = %s", job.job) == [(2,)]
    assert containers.containers("gpu")[0]["RestartCount"] == 1


def test_two_cpu_containers_share_the_work(containers, dataset):
    containers.up("--scale", "cpu=2")
    hosts = {container["Config"]["Hostname"] for container in containers.containers("cpu")}
    experiment = containers.run(samples.spec(dataset, samples.TFIDF, seeds=range(4), folds=10))["experiment"]
    jobs = [job for job in containers.jobs(experiment) if job.queue == "cpu"]
    assert len(hosts) == 2
    assert {job.worker.partition("@")[2].rpartition(":")[0] for job in jobs} == hosts
    assert {job.attempt for job in jobs} == {1}


def test_data_and_models_survive_down_and_up(containers, experiment):
    before = stored(containers, experiment)
    containers.down(keep_volumes=True)
    containers.up()
    assert stored(containers, experiment) == before


def test_a_backup_restores_into_new_volumes(containers, experiment):
    before = stored(containers, experiment)
    # This host's copy of Postgres's programs spares the container their download.
    programs = servers.binaries(major="18").parent
    mount = ["--volume", f"{programs}:/programs/{programs.name}:ro", "--env", "HUMOR_CACHE=/programs"]
    backup = shell(containers, "humor db backup /tmp/lab && cat /tmp/lab", *mount)
    containers.down(keep_volumes=False)
    shell(containers, "cat > /tmp/lab && humor db restore /tmp/lab", *mount, given=backup)
    containers.up()
    assert stored(containers, experiment) == before


def test_a_change_of_the_code_rebuilds_only_the_codes_layers(containers, tmp_path):
    for name in ("Dockerfile", ".dockerignore", "README.md", "constraints.txt", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    for name in ("humor_core", "migrations", "webapp", "workers"):
        shutil.copytree(ROOT / name, tmp_path / name)
    with (tmp_path / "workers" / "__init__.py").open("a") as file:
        file.write("CHANGED = 'yes'\n")
    containers.compose(f"--project-directory={tmp_path}", f"--file={ROOT}/docker-compose.yml", "build", "migrate")
    old, new = containers.containers("web")[0]["Image"], f"{compose.PROJECT}-migrate"
    first, second = (image["RootFS"]["Layers"] for image in json.loads(compose.docker("image", "inspect", old, new)))
    assert first[:-2] == second[:-2]
    assert first[-1] != second[-1]
    sizes = compose.docker("history", "--human=false", "--format={{.Size}}", new).split()
    assert sum([size for size in map(int, sizes) if size][:2]) < 20e6  # so those two hold no dependency
    check = ["--entrypoint=python", new, "-c", "import workers; print(workers.CHANGED)"]
    assert compose.docker("run", "--rm", *check) == "yes"
