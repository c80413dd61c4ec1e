"""Scoring, embedding, training and resuming on each device, against the CPU."""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
import torch
import transformers

from humor_core.base import pretrained
from humor_core.base.errors import shortened
from humor_core.features.lm import kernel_check
from humor_core.features.lm.encoder import Encoder, Passage, Reading
from humor_core.features.lm.scorer import Scorer
from humor_core.methods.bert.loop import Schedule
from humor_core.methods.bert.network import has_bfloat16, infer
from humor_core.methods.bert.training import Trainer
from humor_core.selftest import models

T = TypeVar("T")
Status = Literal["ok", "note", "problem"]

TOLERANCES = {"float32": 1e-3, "float16": 0.02, "bfloat16": 0.05}
COMPARED, TIMED = 64, 2000
"""How many texts are compared with the CPU's values, and how many are timed."""
TRAINING_EXAMPLES = 320
SCHEDULE = Schedule(epochs=3, learning_rate=5e-4, precision="float32")
WORTHWHILE_SPEED_UP = 1.1
TELLING_WEIGHTS: dict[str, Any] = {"initializer_range": 0.1}
"""With the usual small weights, all tokens would be about as likely, and a wrong value would pass for the right one."""
NO_DROPOUT: dict[str, Any] = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
"""Each device draws other random numbers, so only a training without dropout can follow the CPU's."""


class Finding(NamedTuple):
    """The result of one check on one device. A failed speed-up is only a note, since the lab works without it."""

    device: str
    check: str
    status: Status
    detail: str


class Training(NamedTuple):
    losses: list[float]
    log_odds: np.ndarray
    """Those of the first training examples, after the last step."""
    examples_a_second: float


def run(devices: Sequence[str]) -> Iterator[Finding]:
    """Check the CPU and these devices. The speed-ups come last, since one that fails can spoil the process's GPU."""
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    with tempfile.TemporaryDirectory() as folder:
        test = SelfTest(Path(folder))
        for device in dict.fromkeys(["cpu", *devices]):
            for name, check in test.checks(device).items():
                yield _attempt(device, name, check, "problem")
        cards = [device for device in devices if device.startswith("cuda")]
        for card in cards:
            cause = kernel_check.problem(card)
            detail = f"The lab scores without it: {cause}." if cause else "Its values are right, so workers use it."
            yield Finding(card, "Triton kernel", "note" if cause else "ok", detail)
        for card in cards:
            found = _attempt(card, "CUDA graphs", partial(test.cuda_graphs, card), "note")
            yield found if found.status == "ok" else found._replace(detail=f"Leave cuda_graphs off. {found.detail}")


def _attempt(device: str, name: str, check: Callable[[], str], on_failure: Status) -> Finding:
    try:
        return Finding(device, name, "ok", check())
    except Exception as error:  # whatever torch or a driver raises is the finding
        cause = shortened(str(error).strip().partition("\n")[0], 300)
        return Finding(device, name, on_failure, f"{type(error).__name__}: {cause}")


class SelfTest:
    """The checks, with their models in `folder`. Each returns what it measured, or raises."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.causal = {family: models.save(folder / family, family, **TELLING_WEIGHTS) for family in ("gpt2", "llama")}
        self.bert = models.save(folder / "bert", "bert", **NO_DROPOUT)
        self.bert_with_dropout = models.save(folder / "dropout", "bert")
        self.pairs = models.pairs(TIMED)

    def checks(self, device: str) -> dict[str, Callable[[], str]]:
        """The checks that a device must pass, by name."""
        checks: dict[str, Callable[[], str]] = {}
        for precision in ["float32"] if device == "cpu" else ["float32", "float16"]:
            for family, name in (("gpt2", "GPT-2"), ("llama", "Llama")):
                checks[f"{name} in {precision}"] = partial(self.scoring, device, family, precision)
        checks["embedding"] = partial(self.embedding, device)
        for precision in ["float32", "bfloat16"] if has_bfloat16(torch.device(device)) else ["float32"]:
            checks[f"training in {precision}"] = partial(self.training, device, precision)
        return checks | {"resuming": partial(self.resuming, device)}

    def scoring(self, device: str, family: str, precision: str) -> str:
        folder, compared = self.causal[family], self.pairs[:COMPARED]
        scorer = Scorer(str(folder), device=device, precision=precision)
        found = [(score.uncertainty, score.surprisal) for score in scorer.score(compared)]
        model, tokenizer = pretrained.load_causal(folder, family), pretrained.load_tokenizer(folder, family)
        expected = [_plain_score(model, *tokenizer(list(pair))["input_ids"]) for pair in compared]
        gap = _gap(found, expected, TOLERANCES[precision])
        seconds, _ = _timed(lambda: scorer.score(self.pairs))
        return f"{TIMED / seconds:,.0f} pairs a second, within {gap:.0e} of transformers on the CPU."

    def embedding(self, device: str) -> str:
        encoder = Encoder(self.bert, "bert", device)
        passages = [Passage(" ".join(pair)) for pair in self.pairs]
        compared = passages[:COMPARED]
        vectors = encoder.embed(compared, Reading())
        model, tokenizer = pretrained.load_encoder(self.bert, "bert"), pretrained.load_tokenizer(self.bert, "bert")
        expected = [_plain_vector(model, tokenizer(passage.text)["input_ids"]) for passage in compared]
        gap = _gap([vectors[passage] for passage in compared], expected, TOLERANCES["float32"])
        seconds, _ = _timed(lambda: encoder.embed(passages, Reading()))
        return f"{TIMED / seconds:,.0f} texts a second, within {gap:.0e} of transformers on the CPU."

    def training(self, device: str, precision: str) -> str:
        is_reference = (device, precision) == ("cpu", "float32")
        found = self.on_cpu if is_reference else self._train(self.bert, device, precision=precision)
        first, last = np.mean(found.losses[:10]), np.mean(found.losses[-10:])
        if not last < first / 2:
            raise ArithmeticError(f"The loss did not halve: it went from {first:.3f} to {last:.3f}.")
        measured = f"{found.examples_a_second:,.0f} examples a second, and the loss fell from {first:.2f} to {last:.2f}"
        if is_reference:
            return f"{measured}."
        gap = _gap(found.losses, self.on_cpu.losses, TOLERANCES[precision])
        _gap(found.log_odds, self.on_cpu.log_odds, 10 * TOLERANCES[precision])
        return f"{measured}, within {gap:.0e} of float32 on the CPU."

    def resuming(self, device: str) -> str:
        first = models.trainer(self.bert_with_dropout, device, TRAINING_EXAMPLES, SCHEDULE)
        steps, checkpoint = first.steps(), self.folder / "checkpoint"
        list(islice(steps, first.total_steps // 2))
        first.save(checkpoint)
        expected = list(steps)
        second = models.trainer(self.bert_with_dropout, device, TRAINING_EXAMPLES, SCHEDULE)
        second.restore(checkpoint)
        gap = _gap(list(second.steps()), expected, TOLERANCES["float32"])
        return f"After a checkpoint, the losses are within {gap:.0e} of an unbroken training's."

    def cuda_graphs(self, device: str) -> str:
        graphed = self._train(self.bert, device, cuda_graphs=True)
        _gap(graphed.losses, self.on_cpu.losses, TOLERANCES["float32"])
        # A small model waits for kernel launches alone, and would gain more than any real one.
        base = models.save(self.folder / "base", "bert", models.BASE._replace(vocabulary=models.SMALL.vocabulary))
        plain, replayed = (
            self._train(base, device, precision="auto", learning_rate=2e-5, cuda_graphs=on).examples_a_second
            for on in (False, True)
        )
        advice = "Set cuda_graphs = true" if replayed > WORTHWHILE_SPEED_UP * plain else "Leave cuda_graphs off"
        return f"{advice}. BERT-base trains on {replayed:,.0f} examples a second with them, and {plain:,.0f} without."

    @cached_property
    def on_cpu(self) -> Training:
        return self._train(self.bert, "cpu")

    def _train(self, folder: Path, device: str, **changes: Any) -> Training:
        return train(models.trainer(folder, device, TRAINING_EXAMPLES, replace(SCHEDULE, **changes)))


def train(trainer: Trainer) -> Training:
    """Train to the end. The first epoch is the warm-up, and the others are timed."""
    steps = trainer.steps()
    warm_up = list(islice(steps, trainer.epoch_steps))
    seconds, losses = _timed(lambda: list(steps))
    log_odds = infer(trainer.model, trainer.heads, trainer.examples[:COMPARED])
    return Training(warm_up + losses, log_odds, len(trainer.examples) * (trainer.schedule.epochs - 1) / seconds)


@torch.no_grad()
def _plain_score(model: Any, setup: list[int], punchline: list[int]) -> tuple[float, float]:
    """One pair's uncertainty and surprisal, from transformers' own forward pass."""
    logits = model(torch.tensor([setup + punchline])).logits[0, len(setup) - 1 : -1]
    next_token = torch.distributions.Categorical(logits=logits)
    return next_token.entropy().mean().item(), -next_token.log_prob(torch.tensor(punchline)).mean().item()


@torch.no_grad()
def _plain_vector(model: Any, ids: list[int]) -> np.ndarray:
    return model(torch.tensor([ids])).last_hidden_state[0].mean(dim=0).numpy()


def _gap(found: Any, expected: Any, tolerance: float) -> float:
    """The largest difference between two arrays. Raises if it is above the tolerance, or is no number."""
    gap = float(np.abs(np.subtract(found, expected)).max())
    if not gap <= tolerance:
        raise ArithmeticError(f"The values are off by {gap:.2g}, where {tolerance:g} is allowed.")
    return gap


def _timed(work: Callable[[], T]) -> tuple[float, T]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result
