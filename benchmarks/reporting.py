"""The time to submit 20,000 rows with 100 labels, and the memory of their report, under one seed and under ten."""

import os
import random

import psutil

from benchmarks.measuring import peak_memory, timed
from tests import samples
from tests.labs import SteppedLab

ROWS, LABELS = 20_000, 100


def labelled_rows():
    """Each has three labels, and two columns of guesses that are right for some of them."""
    chance = random.Random(0)
    for row in samples.rows(ROWS):
        labels = [f"topic {number}" for number in chance.sample(range(LABELS), 4)]
        yield {
            "text": row["text"],
            "topics": ";".join(labels[:3]),
            "a": ";".join(labels[:2]),
            "b": ";".join(labels[2:]),
        }


def spec(seeds, **evaluation):
    systems = [{"name": name, "method": "given", "column": f"extra.{name}"} for name in "ab"]
    systems += [{"name": method, "method": method} for method in ("majority", "random")]
    systems = [system | {"targets": ["extra.topics"]} for system in systems]
    return samples.spec("rows", *systems, seeds=range(seeds), kinds={"extra.topics": "sets"}, **evaluation)


def measure(lab):
    lab.upload(list(labelled_rows()), "rows")
    for attempt in ("the first time", "again"):
        seconds, experiment = timed(lab.submit, spec(10, folds=10))
        print(f"Submitting ten seeds and ten folds with the controls, {attempt}: {seconds:.2f} s")
        lab.api("DELETE", f"/experiments/{experiment}")
    for seeds in (1, 10):
        experiment = lab.submit(spec(seeds, folds=2, controls=False))
        lab.work(len(lab.jobs(experiment)) - 1)
        lab.worker = lab.stack.enter_context(lab.helper_process())  # a new process, which no fit has made large
        with peak_memory([psutil.Process(lab.worker.submit(os.getpid).result())]) as peak:
            seconds, _ = timed(lab.work)
        assert lab.state(experiment) == "done"
        print(f"The report on four systems and {seeds} seeds: {seconds:.0f} s, and at most {peak[0]} MB")


if __name__ == "__main__":  # the worker's process imports this module too
    with SteppedLab() as stepped:
        measure(stepped)
