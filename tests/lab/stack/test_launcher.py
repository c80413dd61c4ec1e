import signal

import psutil
import pytest

from humor_core.lab.stack.processes import is_alive
from tests import samples
from tests.labs import until


def test_ctrl_c_leaves_no_process(new_lab):
    with new_lab() as lab, lab.background("up") as command:
        until(lambda: lab.pool("cpu"))
        lab.connect()
        status = lab.json("status")
        names = {process["name"] for process in status["processes"]}
        assert (status["url"], status["token"]) == (lab.url, lab.token)
        family = psutil.Process(command.pid).children(recursive=True)
        command.send_signal(signal.SIGINT)
        assert command.wait() == 0
    assert names == {"launcher", "postgres", "valkey", "cpu", "gpu", "live", "scheduler", "web"}
    assert len(family) > len(names)
    assert not list(filter(is_alive, family))


def test_work_queued_with_no_stack_waits_and_says_so(new_lab, write):
    path = write('name="x"\ndataset="data"\n[[systems]]\nname="a"\nmethod="tfidf"', "x.toml")
    with new_lab() as lab:
        lab.humor("datasets", "import", write(samples.rows(40)), "--name", "data")
        assert "The work waits" in lab.humor("run", path, "--no-wait").stderr
        assert lab.json("status")["processes"] == []


def test_the_doctor_finds_a_running_lab_well(lab, humor):
    until(lambda: len(lab.private("select 1 from workers")) == 3)
    checks = {check["check"]: check["status"] for check in humor("doctor", "--json")}
    assert [checks[name] for name in ("postgres", "redis", "schema", "console", "gpu worker")] == ["ok"] * 5


def test_log_lines_carry_the_job_id(lab, texts):
    (job,) = lab.sql("select job from lab.jobs where title = 'Import texts'")
    assert until(lambda: f"job {job.job} is done" in (lab.home / "logs" / "cpu.log").read_text())


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["experiments", "show", 10**12], 1, "There is no experiment"),
        (["datasets", "show", "nothing"], 1, "There is no dataset 'nothing'"),
        (["sql", "delete from lab.examples"], 1, "Only one SELECT"),
        (["datasets", "import", "--name", "x"], 2, "at least one FILE"),
        (["score", "Hello.", " "], 2, "PUNCHLINE is empty"),
    ],
)
def test_a_mistake_gets_a_message_and_its_exit_status(humor, arguments, status, message):
    assert message in humor(*arguments, status=status)
