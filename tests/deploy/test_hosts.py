from contextlib import ExitStack

import boto3
import pytest
import tomlkit
from moto.server import ThreadedMotoServer

from tests import samples
from tests.labs import Lab, query, until


@pytest.mark.slow
def test_one_host_trains_a_model_that_another_uses_through_s3(lab, write):
    with ExitStack() as stack:
        s3 = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        s3.start()
        stack.callback(s3.stop)
        login = {
            "endpoint_url": f"http://127.0.0.1:{s3.get_host_and_port()[1]}",
            "aws_access_key_id": "test",
            "aws_secret_access_key": "test",
        }
        bucket = boto3.resource("s3", region_name="us-east-1", **login).create_bucket(Bucket="lab")
        shared = stack.enter_context(lab.spare_servers()) | {"storage_url": "s3://lab/humor", "checkpoint_seconds": 1}
        desk, trainer, user = (stack.enter_context(Lab(**shared)) for _ in range(3))
        for host in (desk, trainer, user):
            host.environment |= {"AWS_" + key.removeprefix("aws_").upper(): value for key, value in login.items()}
        rows = samples.with_splits(samples.rows(240, noise=0))
        desk.humor("datasets", "import", write(rows), "--name", "data")
        spec = write(tomlkit.dumps(samples.spec("data", samples.bert(epochs=5), **samples.SPLITS)), "spec.toml")
        workers = []
        for host, command in ((trainer, ["run", spec]), (user, ["predict", 1, write(rows[-40:])])):
            with host.background("worker", "--queue", "gpu") as worker:
                until(lambda: query(shared["database_url"], "select 1 from store.workers where queue = 'gpu'"))
                answer = desk.json(*command)
                workers.append(worker.pid)
        ran = query(shared["database_url"], "select worker from lab.jobs where queue = 'gpu' order by job")
        assert [int(row.worker.rpartition(":")[2]) for row in ran] == workers
        assert sum(found["label"] == row["label"] for found, row in zip(answer, rows[-40:], strict=True)) > 35
        assert [file.key.endswith("/model.safetensors") for file in bucket.objects.all() if ".safe" in file.key] == [
            True
        ]
        assert not [file for host in (desk, trainer, user) for file in host.home.rglob("*.safetensors")]
