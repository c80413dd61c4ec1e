import json

import pytest
import torch

from humor_core.features.lm import matmul
from humor_core.lab.stack import doctor
from humor_core.selftest import checks
from tests.labs import attempt


@pytest.fixture(autouse=True)
def few_texts(monkeypatch):
    for name in ("COMPARED", "TIMED"):
        monkeypatch.setattr(checks, name, 8)


@pytest.fixture
def self_test(tmp_path):
    return checks.SelfTest(tmp_path)


def test_the_doctor_passes_the_cpu_and_prints_its_speeds(monkeypatch):
    monkeypatch.setattr(doctor, "examine", list)
    monkeypatch.setattr(checks, "has_bfloat16", lambda device: False)
    done = attempt("doctor", "--self-test", "--json")
    found = {check["check"]: check["detail"] for check in json.loads(done.output)}
    assert done.status == 0, found
    for name in ("GPT-2 in float32", "Llama in float32", "embedding", "training in float32"):
        assert "a second" in found[f"cpu: {name}"]
    assert "cpu: resuming" in found


def test_a_wrong_activation_is_found(self_test, monkeypatch):
    forward = matmul.FrozenLinear.forward
    monkeypatch.setattr(matmul.FrozenLinear, "forward", lambda layer, x, gelu=False: forward(layer, x))
    with pytest.raises(ArithmeticError, match="off by"):
        self_test.scoring("cpu", "gpt2", "float32")


def test_an_optimizer_that_does_nothing_is_found(self_test, monkeypatch):
    monkeypatch.setattr(checks, "TRAINING_EXAMPLES", 16)
    monkeypatch.setattr(torch.optim.AdamW, "step", lambda optimizer: None)
    with pytest.raises(ArithmeticError, match="did not halve"):
        self_test.training("cpu", "float32")


def test_a_checkpoint_that_loses_the_random_state_is_found(self_test, monkeypatch):
    monkeypatch.setattr(checks, "TRAINING_EXAMPLES", 16)
    monkeypatch.setattr(torch, "set_rng_state", lambda state: None)
    with pytest.raises(ArithmeticError, match="off by"):
        self_test.resuming("cpu")


@pytest.mark.parametrize(("with_graphs", "advice"), [(1050, "Leave cuda_graphs off"), (1500, "Set cuda_graphs = true")])
def test_graphs_are_advised_only_where_they_are_clearly_faster(self_test, monkeypatch, with_graphs, advice):
    def train(folder, device, cuda_graphs=False, **changes):
        return checks.Training([0.5], None, with_graphs if cuda_graphs else 1000)

    monkeypatch.setattr(self_test, "_train", train)
    monkeypatch.setattr(checks.models, "save", lambda *_: None)
    assert self_test.cuda_graphs("cuda:0").startswith(advice)
