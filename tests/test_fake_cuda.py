"""Every model's CUDA branches, on fake tensors and with no hub."""

import socket
import sys
from functools import cache
from unittest.mock import MagicMock

import huggingface_hub
import pytest
import torch
from safetensors.torch import save_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from torch.utils._pytree import tree_map

from humor_core import Scorer
from humor_core.base import loaded
from humor_core.features.lm import kernel_check
from humor_core.features.lm.encoder import Encoder, Passage, Reading
from humor_core.features.lm.scorer import expectations
from humor_core.methods.bert import loop
from humor_core.methods.bert.loop import Schedule
from humor_core.methods.bert.network import has_bfloat16
from humor_core.methods.prompt.local import LanguageModel
from humor_core.selftest import checks, models
from tests import tiny_models
from tests.fake_cuda import DEVICE, fake_cards
from tests.methods.test_contract import make, rows

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or torch.cuda.is_available(), reason="fake cards need Linux, and a host with no real one"
)
PRODUCTS = ("linear", "addmm", "mm")
PAIRS = models.pairs(5)
PASSAGES = [Passage("Too many bills."), Passage("Naps."), Passage("Too many bills.", (9, 14))]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {family: models.save(tmp_path_factory.mktemp(family), family) for family in models.KINDS}


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """Gives the folder of a tiny model of any family."""

    @cache
    def folder_of(family):
        tiny_models.save(folder := tmp_path_factory.mktemp(family), family)
        return folder

    return folder_of


@pytest.fixture
def cards(monkeypatch):
    def refuse(_, request, *__, **___):
        pytest.fail(f"A request left the process: {request}")  # no Exception, so no library can swallow it

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)  # which would hide a request
    monkeypatch.setattr(type(huggingface_hub.get_session()), "send", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    # safetensors reads a tensor's memory by its address.
    monkeypatch.setattr(loop, "save_file", lambda tensors, path: save_file(tree_map(torch.Tensor.cpu, tensors), path))
    with fake_cards() as fake:
        yield fake
    loaded.drop_models()


def test_a_tensor_on_the_wrong_device_is_noticed(cards):
    for other in ("cpu", "cuda:0"):
        with pytest.raises(RuntimeError, match=r"two (different )?devices"):
            torch.ones(2, device=DEVICE) + torch.ones(2, device=other)


def test_a_request_to_the_hub_is_noticed(cards):
    with pytest.raises(pytest.fail.Exception, match="A request left"):
        Scorer("openai-community/gpt2", device=DEVICE)


@pytest.mark.parametrize("precision", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_scoring(cards, folders, family, precision):
    scorer = Scorer(str(folders[family]), device=DEVICE, precision=precision)
    lengths = [len(punchline.split()) for _, punchline in PAIRS]
    assert [len(score.surprisals) for score in scorer.score(PAIRS)] == lengths
    assert len(expectations(scorer, PAIRS[0])) == lengths[0]
    assert getattr(torch, precision) in cards.types_of(*PRODUCTS)
    assert cards.types_of("exp") == {torch.float32}


@pytest.mark.parametrize(("passed", "is_used"), [("cuda:0", False), (f"cuda:0,{DEVICE}", True)])
def test_the_triton_kernel_scores_only_where_it_has_passed(cards, folders, monkeypatch, passed, is_used):
    kernels = pytest.importorskip("humor_core.features.lm.kernels")
    monkeypatch.setattr(kernels, "_sums", kernel := MagicMock())
    monkeypatch.setenv(kernel_check.PASSED, passed)
    Scorer(str(folders["gpt2"]), device=DEVICE).score(PAIRS)
    assert kernel.__getitem__.called == is_used


@pytest.mark.parametrize("family", [family for family in tiny_models.CAUSAL if family not in ("gpt2", "llama")])
def test_scoring_with_other_families(cards, tiny, family):
    (score,) = Scorer(str(tiny(family)), device=DEVICE, precision="bfloat16").score([("Why?", "No")])
    assert len(score.surprisals) == len(score.tokens) > 0
    assert torch.bfloat16 in cards.types_of(*PRODUCTS)


@pytest.mark.parametrize("family", [*tiny_models.ENCODERS, "llama", "t5"])
def test_embedding(cards, tiny, family):
    vectors = Encoder(tiny(family), family, DEVICE).embed(PASSAGES, Reading(layers=[1, -1]))
    assert [vectors[passage].shape for passage in PASSAGES] == [(32,)] * len(PASSAGES)
    assert cards.types_of(*PRODUCTS) == {torch.float32}


@pytest.mark.parametrize(("reading", "width"), [(Reading(), 4), (Reading(layers=[1]), 16)])
def test_embedding_by_a_sentence_transformers_model(cards, tiny, tmp_path, reading, width):
    parts = [modules.Transformer(str(tiny("bert"))), modules.Pooling(16), modules.Dense(16, 4), modules.Normalize()]
    SentenceTransformer(modules=parts, device="cpu").save(str(tmp_path), create_model_card=False)
    assert Encoder(tmp_path, "mine", DEVICE).embed(PASSAGES, reading)[PASSAGES[0]].shape == (width,)
    assert cards.types_of(*PRODUCTS) == {torch.float32}


@pytest.mark.parametrize("family", ["gpt2", "llama", "gemma3", "lfm2", "t5"])
def test_prompts(cards, tiny, family):
    model = LanguageModel(tiny(family), family, DEVICE, "bfloat16")
    logs = model.log_probabilities(["A joke? Hi. Answer:", "A joke? Too many bills. Answer:"], ["Yes", "Maybe"])
    assert logs.shape == (2, 2)
    assert cards.types_of(*PRODUCTS) == {torch.bfloat16, torch.float32}  # the output layer stays exact


@pytest.mark.parametrize("family", [family for family in tiny_models.ENCODERS if family != "bert"])
def test_other_encoders_train_and_predict(cards, tiny, family):
    bert = make("bert", model=str(tiny(family)))
    bert.run.device = DEVICE
    bert.fit(rows(8, 0), None)
    assert len(bert.predict(rows(3, 2))["label"].predicted) == 3
    assert torch.bfloat16 in cards.types_of(*PRODUCTS)


def test_bfloat16_is_asked_of_the_jobs_card(cards):
    assert [has_bfloat16(torch.device(card)) for card in ("cuda:0", "cuda:1")] == [False, True]


@pytest.mark.parametrize(("device", "types"), [("cuda:0", {torch.float32}), (DEVICE, {torch.float32, torch.bfloat16})])
def test_bert_trains_and_predicts(cards, folders, device, types):
    targets = ["label", "rating", "extra.kind", "extra.topics"]
    bert = make("bert", model=str(folders["bert"]), targets=targets, class_weight="balanced")
    bert.run.device = device
    bert.fit(rows(20, 0), rows(8, 1))
    assert [len(prediction.predicted) for prediction in bert.predict(rows(3, 2)).values()] == [3] * len(targets)
    assert {str(weight.device) for weight in bert.model.parameters()} == {device}
    assert cards.types_of(*PRODUCTS) == types


def test_a_saved_bert_predicts(cards, folders, tmp_path):
    trained, bert = (make("bert", model=str(folders["bert"])) for _ in range(2))
    trained.fit(rows(8, 0), None)
    trained.save(tmp_path)
    bert.run.device = DEVICE
    bert.load(tmp_path)
    assert len(bert.predict(rows(3, 2))["label"].predicted) == 3
    assert cards.types_of(*PRODUCTS) == {torch.float32, torch.bfloat16}


@pytest.mark.parametrize(("before", "after"), [(DEVICE, DEVICE), ("cpu", DEVICE), (DEVICE, "cpu")])
def test_a_training_resumes_on_any_device(cards, folders, tmp_path, before, after):
    first, second = (models.trainer(folders["bert"], device, 32, Schedule(epochs=1)) for device in (before, after))
    next(first.steps())
    first.save(tmp_path / "checkpoint")
    second.restore(tmp_path / "checkpoint")
    assert len(list(second.steps())) == 1
    assert {str(value.device) for state in second.optimizer.state.values() for value in state.values()} == {after}


def test_the_self_test_finds_that_fake_cards_give_wrong_values(cards, monkeypatch):
    for name in ("Stream", "stream", "current_stream", "graph", "CUDAGraph", "graph_pool_handle"):
        monkeypatch.setattr(torch.cuda, name, MagicMock())
    for name, value in {"COMPARED": 2, "TIMED": 2, "TRAINING_EXAMPLES": 2}.items():
        monkeypatch.setattr(checks, name, value)
    monkeypatch.setattr(kernel_check, "problem", lambda card: "it has no driver")
    found = {finding.check: finding for finding in checks.run([DEVICE]) if finding.device == DEVICE}
    assert found.pop("resuming").status == "ok"  # it compares a card with itself
    assert found.pop("Triton kernel").detail == "The lab scores without it: it has no driver."
    assert found.pop("CUDA graphs").detail.startswith("Leave cuda_graphs off. ArithmeticError")
    assert [(finding.status, finding.detail.partition(":")[0]) for finding in found.values()] == [
        ("problem", "ArithmeticError")
    ] * 7
