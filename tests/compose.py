"""The Compose file at work: under Docker or, with no engine, as local processes."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from humor_core.lab.stack.processes import free_port
from humor_core.lab.store.settings import settings
from tests.labs import HUMOR, ROOT, Client, until

SECRETS = ("POSTGRES_PASSWORD", "REDIS_PASSWORD", "HUMOR_TOKEN", "HUMOR_READER_PASSWORD")


def new_secrets():
    return {name: secrets.token_hex(16) for name in SECRETS}


def services(compose, values, *overrides):
    files = [f"--file={name}" for name in ("docker-compose.yml", *overrides)]
    command = [compose, "--env-file", os.devnull, *files, "config", "--format", "json"]
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=values, stderr=subprocess.PIPE))["services"]


@contextmanager
def under_docker():
    values = new_secrets() | {"HUMOR_WEB_PORT": str(free_port()), "HUMOR_SQL_PORT": str(free_port())}

    def compose(*arguments):
        command = ["docker", "compose", "--project-name=humor-lab-test", *arguments]
        subprocess.run(command, cwd=ROOT, env=os.environ | values, check=True)

    try:
        compose("up", "--build", "--wait")
        reader = "postgresql://humor_reader:{HUMOR_READER_PASSWORD}@127.0.0.1:{HUMOR_SQL_PORT}/humor".format(**values)
        yield Client(f"http://127.0.0.1:{values['HUMOR_WEB_PORT']}", values["HUMOR_TOKEN"], reader)
    finally:
        compose("logs", "--tail=50")
        compose("down", "--volumes")


@contextmanager
def as_processes(compose, lab):
    """Each app service's own command, environment and health check, with only addresses and paths rewritten."""
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        database, redis = map(urlsplit, stack.enter_context(lab.spare_servers()).values())
        values, port = (
            new_secrets() | {"POSTGRES_PASSWORD": database.password, "REDIS_PASSWORD": redis.password},
            free_port(),
        )
        rewrites = {
            "postgres:5432/humor": f"127.0.0.1:{database.port}{database.path}",
            "redis:6379/0": f"127.0.0.1:{redis.port}{redis.path}",
            "0.0.0.0": "127.0.0.1",
            "127.0.0.1:8470": f"127.0.0.1:{port}",
        }
        whole = {
            "8470": str(port),
            "humor": HUMOR,
            "python": sys.executable,
            "/home/humor/lab": f"{folder}/home",
            "/storage": f"{folder}/storage",
            "/cache/humor-lab": str(settings().cache),
            "/cache/huggingface": os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface")),
        }

        def local(text):
            for old, new in rewrites.items():
                text = text.replace(old, new)
            return whole.get(text, text)

        def start(service, command):
            inherited = {key: value for key, value in os.environ.items() if not key.startswith("HUMOR_")}
            own = {key: local(value) for key, value in service["environment"].items() if value}
            return subprocess.Popen(list(map(local, command)), env=inherited | own, cwd=folder)

        apps = {name: service for name, service in services(compose, values).items() if "build" in service}
        migrate = apps.pop("migrate")
        assert start(migrate, ["humor", *migrate["command"]]).wait() == 0
        assert start(apps["cpu"], apps["cpu"]["healthcheck"]["test"][1:]).wait() == 1
        for service in apps.values():
            process = stack.enter_context(start(service, ["humor", *service["command"]]))
            stack.callback(process.terminate)
        for service in apps.values():
            until(lambda service=service: start(service, service["healthcheck"]["test"][1:]).wait() == 0)
        login = f"{database.path[1:]}_reader:{values['HUMOR_READER_PASSWORD']}"
        reader = f"postgresql://{login}@{rewrites['postgres:5432/humor']}"
        yield Client(f"http://127.0.0.1:{port}", values["HUMOR_TOKEN"], reader)
