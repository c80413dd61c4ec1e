import subprocess

import pytest

from tests import compose
from tests.labs import ROOT


def test_compose_publishes_two_loopback_ports_and_watches_each_service(program):
    services = compose.services(program("docker-compose"), compose.new_secrets())
    ports = {
        name: [port["host_ip"] for port in service["ports"]] for name, service in services.items() if "ports" in service
    }
    assert ports == {"web": ["127.0.0.1"], "postgres": ["127.0.0.1"]}
    assert services["postgres"]["volumes"][0]["target"] == "/var/lib/postgresql"
    assert services.pop("migrate")["restart"] == "no"
    for service in services.values():
        assert service["restart"] == "unless-stopped"
        assert service["healthcheck"]["test"]
        assert not {"container_name", "deploy"} & service.keys()  # they would stop --scale, or need a GPU


@pytest.mark.parametrize("secret", compose.SECRETS)
def test_compose_has_no_default_password(program, secret):
    with pytest.raises(subprocess.CalledProcessError) as error:
        compose.services(program("docker-compose"), compose.new_secrets() | {secret: ""})
    assert secret.encode() in error.value.stderr


def test_the_override_reserves_nvidia_devices(program):
    gpu = compose.services(program("docker-compose"), compose.new_secrets(), "docker-compose.gpu.yml")["gpu"]
    assert gpu["deploy"]["resources"]["reservations"]["devices"][0]["driver"] == "nvidia"


def test_the_workflow_passes_actionlint(program):
    done = subprocess.run([program("actionlint"), ".github/workflows/test.yml"], cwd=ROOT, capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"")


def test_every_image_can_be_built_with_torch_from_another_index(program):
    values = compose.new_secrets() | {"TORCH_INDEX_URL": "https://wheels.example/cpu"}
    builds = [
        service["build"]
        for service in compose.services(program("docker-compose"), values).values()
        if "build" in service
    ]
    assert [build["args"] for build in builds] == [{"TORCH_INDEX_URL": "https://wheels.example/cpu"}] * 6
