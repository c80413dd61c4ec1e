"""The Compose file: as Compose reads it, and at work on a Docker engine."""

import json
import os
import secrets
import subprocess

from humor_core.lab.stack.processes import free_port
from tests.labs import ROOT, Client

SECRETS = ("POSTGRES_PASSWORD", "REDIS_PASSWORD", "HUMOR_TOKEN", "HUMOR_READER_PASSWORD")
PROJECT = "humor-lab-test"


def new_secrets():
    return {name: secrets.token_hex(16) for name in SECRETS}


def services(compose, values, *overrides):
    files = [f"--file={name}" for name in ("docker-compose.yml", *overrides)]
    command = [compose, "--env-file", os.devnull, *files, "config", "--format", "json"]
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=values, stderr=subprocess.PIPE))["services"]


def docker(*arguments):
    return subprocess.check_output(["docker", *map(str, arguments)], text=True).strip()


class Deployment(Client):
    """A project of its own, whose containers and volumes are removed at the end."""

    def __init__(self):
        self.values = new_secrets() | {"HUMOR_WEB_PORT": str(free_port()), "HUMOR_SQL_PORT": str(free_port())}
        reader = "postgresql://humor_reader:{HUMOR_READER_PASSWORD}@127.0.0.1:{HUMOR_SQL_PORT}/humor"
        url = f"http://127.0.0.1:{self.values['HUMOR_WEB_PORT']}"
        super().__init__(url, self.values["HUMOR_TOKEN"], reader.format(**self.values))

    def __enter__(self):
        try:
            self.compose("build", "migrate")  # the others then come from the cache, whichever builder this is
            self.up("--build")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        self.reader.close()
        print(self.compose("logs", "--tail=50").decode(errors="replace"))
        self.down(keep_volumes=False)

    def compose(self, *arguments, given=b""):
        """Its standard output."""
        command = ["docker", "compose", f"--project-name={PROJECT}", *arguments]
        done = subprocess.run(command, cwd=ROOT, env=os.environ | self.values, input=given, capture_output=True)
        assert done.returncode == 0, (done.stdout[-3000:] + done.stderr[-3000:]).decode(errors="replace")
        return done.stdout

    def up(self, *options):
        self.compose("up", "--wait", *options)

    def down(self, keep_volumes):
        self.compose("down", *([] if keep_volumes else ["--volumes"]))

    def containers(self, service):
        """Each one's description, as `docker inspect` gives it."""
        return json.loads(docker("inspect", *self.compose("ps", "--all", "--quiet", service).decode().split()))
