import random
import time
from collections import Counter

import pytest

from tests.labs import until
from tests.samples import TFIDF, bert, spec, svm
from tests.workers.faults import blows

EXPERIMENTS, KILLS = 50, 100


def soak_spec(number):
    """Each has a feature of its own to compute, and every tenth a BERT."""
    slow = svm({"name": "letters", "tag": str(number), "seconds": 1})
    return spec("data", slow, TFIDF, *[bert(epochs=1)] * (number % 10 == 0))


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_random_kills_change_no_result(lab):
    expected = [lab.outcome(lab.run(soak_spec(number))["experiment"]) for number in (-10, -1)]
    started, chance, kills = time.monotonic(), random.Random(0), Counter()
    experiments = [lab.submit(soak_spec(number)) for number in range(EXPERIMENTS)]

    def waiting():
        return lab.sql("select count(*) from lab.jobs where state in ('queued', 'running')")[0].count

    # A kill comes whenever a few more jobs have ended, so that all of them fall while work is left.
    share = waiting() // (3 * KILLS)
    for _ in range(KILLS):
        left = until(waiting, 60)
        until(lambda left=left: waiting() <= left - share)
        time.sleep(chance.random() / 5)
        kills[name := chance.choice(list(blows.KILLS))] += 1
        blows.KILLS[name](lab)
    failed = [experiment for experiment in experiments if lab.wait(experiment) == "failed"]
    for experiment in failed:  # three kills may hit one job, which then looks as if it killed its worker
        assert all("3 times" in job.error for job in lab.jobs(experiment, "failed"))
        until(lambda experiment=experiment: lab.api("POST", f"/experiments/{experiment}/retry"))
    for number, experiment in enumerate(experiments):
        assert lab.wait(experiment) == "done"
        assert lab.outcome(experiment) == expected[number % 10 > 0]
    assert waiting() == 0
    jobs = [job for experiment in experiments for job in lab.jobs(experiment)]
    print(
        f"\n{len(jobs)} jobs, {sum(job.attempt > 1 for job in jobs)} of them run more than once; "
        f"{len(failed)} experiments retried; {time.monotonic() - started:.0f} s; kills: {dict(kills)}"
    )
