"""Whole labs for the tests and benchmarks, driven from outside: by command, by HTTP and by SQL."""

import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import psutil
import psycopg
import requests
from click.testing import CliRunner
from psycopg.rows import namedtuple_row

from humor_core.base import loaded
from humor_core.lab.stack.processes import free_port
from tests import samples

ROOT = Path(__file__).parents[1]
PLUGIN = ROOT / "tests" / "plugin"
HUMOR = str(Path(sys.executable).with_name("humor"))
ENDED = ("done", "failed", "cancelled")
AWAY = (psycopg.OperationalError, requests.ConnectionError, requests.exceptions.ChunkedEncodingError, psutil.Error)


def until(condition, seconds=300):
    """The condition's first true value. A server or process that is away counts as false."""
    started = time.monotonic()
    while True:
        try:
            if value := condition():
                return value
        except AWAY:
            pass
        if (waited := time.monotonic() - started) > seconds:
            raise TimeoutError(f"nothing came of {condition} in {seconds} s")
        time.sleep(min(0.02 + waited / 20, 0.1))


def query(url, text, *values, **options):
    with _connect(url, **options) as connection:
        return _rows(connection, text, values)


def _connect(url, **options):
    return psycopg.connect(url, row_factory=namedtuple_row, autocommit=True, prepare_threshold=None, **options)


def _rows(connection, text, values):
    cursor = connection.execute(text, values or None)
    return [] if cursor.description is None else cursor.fetchall()


class KeptConnection:
    """One connection for many queries. A login costs far more than a poll, and the tests poll all the time."""

    def __init__(self, **options):
        self.options, self.connection = options, None

    def query(self, url, text, values):
        if self.connection is not None:
            try:
                return _rows(self.connection, text, values)
            except psycopg.OperationalError:
                if not self.connection.closed:
                    raise
        self.connection = _connect(url, **self.options)  # for the first time, or after Postgres has restarted
        return _rows(self.connection, text, values)

    def close(self):
        if self.connection is not None:
            self.connection.close()


class Ended(NamedTuple):
    status: int
    output: str
    errors: str


def attempt(*arguments):
    """Runs a command in this process, which spares the imports."""
    from humor_core.cli import humor

    done = CliRunner().invoke(humor, list(map(str, arguments)), catch_exceptions=False)
    return Ended(done.exit_code, done.stdout, done.stderr)


def invoke(*arguments, status=0):
    """What a command prints, which must end with that status. With --json it is parsed."""
    done = attempt(*arguments)
    assert done.status == status, done.output + done.errors
    return done.errors if status else json.loads(done.output) if "--json" in arguments else done.output


def _adopt(environment):
    os.environ.clear()
    os.environ.update(environment)
    sys.path.append(str(PLUGIN))


def run_next_job():
    from humor_core.lab.jobs import queue
    from humor_core.lab.store import db
    from workers import lifecycle

    if job := db.patiently(lambda session: queue.claim(session, "cpu", "stepped")):
        lifecycle.run(job, "cpu", "CPU")
    return job and job.id


class Client:
    """What any user of a running lab has: its address, its token and the read-only database login."""

    def __init__(self, url, token, reader_url):
        self.url, self.token, self.reader_url = url, token, reader_url
        self.reader = KeptConnection()

    def request(self, method, path, headers=(), **options):
        headers = {"Authorization": f"Bearer {self.token}", **dict(headers)}
        return requests.request(method, self.url + path, headers=headers, timeout=300, **options)

    def api(self, method, path, **options):
        response = self.request(method, f"/api/v1{path}", **options)
        assert response.ok, response.text
        return response.json() if response.content else None

    def sql(self, text, *values):
        return self.reader.query(self.reader_url, text, values)

    def finish_job(self, job):
        until(lambda: self.sql("select state from lab.jobs where job = %s", job["job"])[0].state in ENDED)
        return self.api("GET", f"/jobs/{job['job']}")

    def upload(self, rows, name=None, **options):
        name, files = name or f"data-{uuid.uuid4().hex[:8]}", {"file": ("rows.csv", samples.as_csv(rows))}
        job = self.finish_job(self.api("POST", "/datasets", data={"name": name, **options}, files=files))
        assert job["state"] == "done", job["error"]
        return name

    def submit(self, spec):
        return self.api("POST", "/experiments", json=spec)["experiment"]

    def state(self, experiment):
        return self.sql("select state from lab.experiments where experiment = %s", experiment)[0].state

    def wait(self, experiment, seconds=900):
        return until(lambda: (state := self.state(experiment)) in ENDED and state, seconds)

    def run(self, spec):
        """The finished experiment's result, with its systems also by name."""
        experiment = self.submit(spec)
        state, result = self.wait(experiment), self.api("GET", f"/experiments/{experiment}")
        assert state == "done", self.jobs(experiment, "failed")
        return result | {"by_name": {system["name"]: system for system in result["systems"]}}

    def jobs(self, experiment, state=None):
        found = self.sql("select * from lab.jobs where %s = any(experiments) order by job", experiment)
        return [job for job in found if state in (None, job.state)]

    def outcome(self, experiment):
        """Every score and prediction, without the experiment's id, for comparing two runs."""
        return [
            [row[1:] for row in self.sql(f"select v.* from lab.{view} v where experiment = %s order by v", experiment)]
            for view in ("scores", "predictions")
        ]


class Lab(Client):
    """A home folder of its own. Postgres's user cannot enter pytest's private folders, so it is not among them."""

    def __init__(self, executable=HUMOR, **settings):
        super().__init__(url=None, token=None, reader_url=None)
        self.executable, self.owner = executable, KeptConnection(options="-c search_path=store")
        self.home = Path(tempfile.mkdtemp(prefix="humor-lab-"))
        inherited = {key: value for key, value in os.environ.items() if key == "HUMOR_CACHE" or "HUMOR_" not in key}
        variables = {f"HUMOR_{key.upper()}": str(value) for key, value in {"home": self.home, **settings}.items()}
        self.environment = inherited | variables | {"PYTHONPATH": str(PLUGIN)}

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.reader.close()
        self.owner.close()
        self.humor("down")
        shutil.rmtree(self.home)

    def humor(self, *arguments, status=0):
        command = [self.executable, *map(str, arguments)]
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    def json(self, *arguments):
        return json.loads(self.humor(*arguments, "--json").stdout)

    @contextmanager
    def commands(self):
        """A function like `json`, whose commands all run in one process and so share its imports."""
        with self.helper_process() as pool:
            yield lambda *arguments: pool.submit(invoke, *arguments, "--json").result()

    def helper_process(self):
        """An executor of one process, which has this lab's settings."""
        fresh = multiprocessing.get_context("spawn")
        return ProcessPoolExecutor(1, fresh, initializer=_adopt, initargs=(self.environment,))

    @contextmanager
    def background(self, *arguments):
        command = [self.executable, *map(str, arguments)]
        with (self.home / "background.log").open("a") as log:
            process = subprocess.Popen(command, env=self.environment, stdout=log, stderr=log)
        try:
            yield process
        finally:
            process.terminate()
            process.wait()

    def up(self):
        self.humor("up", "--detach", "--port", free_port())  # labs that start at once would race for the default
        return self.connect()

    def connect(self):
        """It reads the lab's files, where `humor status` and `humor db url` would each start a Python."""
        self.url = until(lambda: self._launcher_state().get("url"))
        self._await_web_app()
        return self.connect_reader()

    def _await_web_app(self):
        until(lambda: requests.get(f"{self.url}/health", timeout=300).ok)
        self.token = self.environment.get("HUMOR_TOKEN") or (self.home / "secrets" / "token").read_text()

    def connect_reader(self):
        if "HUMOR_DATABASE_URL" in self.environment:
            self.reader_url = self.json("db", "url")["url"]
        else:
            ((role, password),) = self.private("select role, password from logins where purpose = 'reader'")
            self.reader_url = f"postgresql://{role}:{password}@{self.server_url('postgres').rpartition('@')[2]}"
        return self

    @contextmanager
    def without_workers(self):
        """The servers and the web app alone, so that queued jobs stay queued."""
        port = free_port()
        with self.background("web", "--port", port):
            self.url = f"http://127.0.0.1:{port}"
            self._await_web_app()
            yield

    def server_url(self, name, database="humor"):
        port = json.loads((self.home / "run" / "ports.json").read_text())[name]
        login = f"{(self.home / 'secrets' / name).read_text()}@127.0.0.1:{port}"
        return f"postgresql://humor:{login}/{database}" if name == "postgres" else f"redis://:{login}/0"

    @contextmanager
    def spare_servers(self):
        """Settings for another lab that uses this one's Postgres and Valkey as outside servers."""
        name = f"spare_{uuid.uuid4().hex}"
        self.private(f"create database {name}")
        try:
            yield {"database_url": self.server_url("postgres", name), "redis_url": self.server_url("valkey")[:-1] + "1"}
        finally:
            self.private(f"drop database {name} with (force)")

    def private(self, text, *values):
        """As the owner, on the private tables."""
        return self.owner.query(self.server_url("postgres"), text, values)

    def process(self, name):
        """One of this lab's own processes, by its name in `humor status`."""

        def running():
            state = self._launcher_state()
            pid = state.get("launcher") if name == "launcher" else state.get("processes", {}).get(name, {}).get("pid")
            return pid and psutil.pid_exists(pid) and psutil.Process(pid)

        return until(running)

    def _launcher_state(self):
        path = self.home / "run" / "state.json"
        return json.loads(path.read_text()) if path.exists() else {}

    def pool(self, queue):
        return [child for child in self.process(queue).children() if "spawn_main" in " ".join(child.cmdline())]


class SteppedLab(Lab):
    """A lab whose one cpu worker takes a job only when the test says so, which makes the order of events exact."""

    def __enter__(self):
        with ExitStack() as stack:
            stack.push(super().__exit__)
            stack.enter_context(self.without_workers())
            self.worker = stack.enter_context(self.helper_process())
            self.reader_url = self.command("db", "url", "--json")["url"]
            self.stack = stack.pop_all()
        return self

    def __exit__(self, *error):
        self.stack.close()

    def command(self, *arguments, status=0):
        """Runs a command that queues no job, in the worker's process."""
        return self.worker.submit(invoke, *arguments, status=status).result()

    def start_job(self):
        """The future of the next job's id, which is None if no job is ready."""
        return self.worker.submit(run_next_job)

    def work(self, jobs=10**6):
        """Runs so many jobs, or all that become ready. Returns their ids."""
        done = []
        while len(done) < jobs and (job := self.start_job().result()):
            done.append(job)
        return done

    def finish_job(self, job):
        self.work()
        return super().finish_job(job)

    def wait(self, experiment, seconds=900):
        self.work()
        return super().wait(experiment, seconds)

    def restore(self, backup, *options, status=0):
        """The worker forgets what it has loaded, as one that is stopped for a restore does."""
        self.worker.submit(loaded.release).result()
        return self.command("db", "restore", backup, "--replace", *options, status=status)

    def stored_files(self):
        root = self.home / "storage"
        return {str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()}
