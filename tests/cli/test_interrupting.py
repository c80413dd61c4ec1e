"""Ctrl-C at any moment after a command has queued its work."""

import re

import pytest
import tomlkit

from humor_core.lab.jobs import broker, progress
from tests import samples


def interrupt_once(monkeypatch, module, name):
    real = getattr(module, name)

    def interrupted(*arguments):
        monkeypatch.setattr(module, name, real)
        raise KeyboardInterrupt

    monkeypatch.setattr(module, name, interrupted)


@pytest.mark.parametrize("moment", [(broker, "wake"), (progress, "of_experiment")], ids=["at the commit", "after it"])
def test_an_early_interrupt_cancels_the_run_and_names_it(lab, humor, texts, write, monkeypatch, moment):
    path = write(tomlkit.dumps(samples.spec(texts, samples.TFIDF, folds=50)), "spec.toml")
    interrupt_once(monkeypatch, *moment)
    said = humor("run", path, status=1)
    (experiment,) = re.findall(r"Cancelled. `humor experiments retry (\d+)`", said)
    assert lab.state(experiment) == "cancelled"
    assert not lab.jobs(experiment, "queued")


def test_an_early_interrupt_takes_back_an_import(lab, humor, write, monkeypatch):
    interrupt_once(monkeypatch, broker, "wake")
    said = humor("datasets", "import", write(samples.rows(3000)), "--name", "interrupted", status=1)
    assert "Cancelled: 'Import interrupted'" in said
    assert lab.sql("select state from lab.jobs where title = 'Import interrupted'") == [("cancelled",)]
