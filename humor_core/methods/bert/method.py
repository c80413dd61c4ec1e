"""BERT as a method: texts to tokens, training under watch, and a folder that transformers loads."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import torch

from humor_core.base import hub, loaded
from humor_core.base.devices import choose_device
from humor_core.base.errors import HumorError
from humor_core.base.pretrained import load_tokenizer
from humor_core.base.texts import Text
from humor_core.base.words import MAX_WORDS
from humor_core.evaluation.metrics import Metric
from humor_core.evaluation.predictions import Predictions
from humor_core.evaluation.targets import Target
from humor_core.methods.base import Model, Rows
from humor_core.methods.bert import tokenizing, word_layer
from humor_core.methods.bert.loop import Schedule
from humor_core.methods.bert.network import (
    HEADS,
    Head,
    Tokens,
    infer,
    mixed_precision,
    rescale,
    widths,
    with_heads,
    with_saved_heads,
)
from humor_core.methods.bert.training import Trainer
from humor_core.specs import methods

LOSS_POINTS = 100
DEV_POINTS = 6
DEV_ROWS = 500
"""The curve is drawn from a sample of the development rows, because on a CPU all of them would take minutes."""
CURVE_METRICS = ("accuracy", "f1", "f1_macro", "rmse", "pearson", "spearman")
PREDICT_ROWS = 1000


class Bert(Model[methods.Bert]):
    model: Any
    tokenizer: Any
    unanswered: Mapping[int, str] = {}
    """Why the last `predict` left rows without a prediction, by their positions."""

    @property
    def targets(self) -> list[Target]:
        """The system's targets in the order of their heads, in which one that is a word comes last."""
        return sorted(self.run.targets, key=lambda target: target.scores_words)

    @property
    def heads(self) -> list[Head]:
        return [HEADS[target.head](target.name, target.classes) for target in self.targets]

    def fit(self, train: Rows, dev: Rows | None) -> None:
        options, run = self.options, self.run
        folder = hub.fetch(options.model, options.revision, run.progress)
        run.progress(None, f"loading {options.model}")
        loaded.drop_models()  # a training's peak is not known beforehand, and a halved batch draws other dropout
        torch.manual_seed(run.seed)
        try:
            self.model = with_heads(run.encoder or folder, self.heads, options.model).to(choose_device(run.device))
        except ValueError as error:
            raise HumorError(f"{options.model!r} is not an encoder that transformers can fine-tune.") from error
        self.tokenizer = tokenizing.tokenizer_for(self.model, folder, options)

        golds = [(target, self._learnable(target, train)) for target in self.targets]
        # Numbers are standardised, so that one learning rate suits ratings of 1 to 5 and of 0 to 100.
        scaled = [(not head.classes, gold) for head, (_, gold) in zip(self.heads, golds, strict=True)]
        mean = np.array([np.nanmean(gold) if is_number else 0 for is_number, gold in scaled], dtype=float)
        spread = np.array([np.nanstd(gold) or 1 if is_number else 1 for is_number, gold in scaled], dtype=float)
        targets = np.hstack(
            [(target.as_outputs(gold) - mean[at]) / spread[at] for at, (target, gold) in enumerate(golds)]
        )
        useful = np.flatnonzero(~np.isnan(targets).all(axis=1))
        emphasis = (
            np.hstack([target.class_weights(gold) for target, gold in golds])[useful] if options.class_weight else None
        )
        schedule = Schedule(**{field.name: getattr(options, field.name) for field in fields(Schedule)})
        examples = self._tokens([train.texts[row] for row in useful.tolist()])
        trainer = Trainer(self.model, self.heads, examples, targets[useful], schedule, run.seed, emphasis)
        if run.resume_from:
            trainer.restore(run.resume_from)
        self._train(trainer, dev, mean, spread)
        rescale(self.model, self.heads, mean, spread)
        self.model.zero_grad()

    def _learnable(self, target: Target, train: Rows) -> np.ndarray:
        """A target's gold. A text whose words do not all fit the length limit teaches nothing about them."""
        gold = train.targets[target.name]
        if not target.scores_words:
            return gold
        gold = np.where(_are_cut(self._tokens(train.texts))[:, None], np.nan, gold)
        if not target.known(gold).any():
            raise HumorError(f"Every text with a {target.name} is longer than max_length. Raise that.")
        return gold

    def _train(self, trainer: Trainer, dev: Rows | None, mean: np.ndarray, spread: np.ndarray) -> None:
        """Run the trainer's steps, while logging the curves, reporting progress and offering checkpoints."""
        total, losses = trainer.total_steps, []
        dev_steps = {-(-total * point // DEV_POINTS) for point in range(1, DEV_POINTS + 1)}
        for loss in trainer.steps():
            losses.append(loss)
            if trainer.step % -(-total // LOSS_POINTS) == 0 or trainer.step == total:
                self.run.log(trainer.step, {"loss": float(np.mean(losses))})
                losses.clear()
            if dev and trainer.step in dev_steps:
                rows = np.random.default_rng(0).permutation(len(dev.texts))[:DEV_ROWS]
                values = self._by_target(self._infer([dev.texts[row] for row in rows]))
                for at, target in enumerate(self.targets):
                    predicted = target.scored_values(target.of_outputs(values[at] * spread[at] + mean[at]))
                    scores = target.measure(dev.targets[target.name][rows], predicted)
                    keys = {name: Metric.of(target.name, name).key(self.options.targets) for name in CURVE_METRICS}
                    self.run.log(trainer.step, {f"dev_{keys[name]}": scores[name] for name in scores if name in keys})
            self.run.progress(trainer.step / total, f"training: step {trainer.step:,} of {total:,}")
            self.run.checkpoint(trainer.step, trainer.save)

    def predict(self, rows: Rows) -> Predictions:
        parts = []
        for start in range(0, len(rows.texts), PREDICT_ROWS):
            self.run.progress(None, f"predicting: {start:,} of {len(rows.texts):,}")
            parts.append(self._infer(rows.texts[start : start + PREDICT_ROWS]))
        by_target = dict(
            zip((target.name for target in self.targets), self._by_target(np.concatenate(parts)), strict=True)
        )
        predictions = {target.name: target.of_outputs(by_target[target.name]) for target in self.run.targets}
        if self.options.scores_words:
            too_long = np.flatnonzero(_are_cut(self._tokens(rows.texts))).tolist()
            self.unanswered = dict.fromkeys(too_long, "it is longer than max_length")
        if self.options.mark_span:
            marked = np.array([text.span is not None for text in rows.texts])
            self.unanswered = dict.fromkeys(np.flatnonzero(~marked).tolist(), "it has no marked words")
            return {name: prediction.take(marked).placed_at(marked) for name, prediction in predictions.items()}
        return predictions

    def unanswered_reasons(self) -> Mapping[int, str]:
        return self.unanswered

    def _by_target(self, values: np.ndarray) -> list[np.ndarray]:
        """Split (examples, columns) into each target's columns."""
        return np.split(values, np.cumsum(widths(self.heads))[:-1], axis=1)

    def _infer(self, texts: Sequence[Text]) -> np.ndarray:
        # A CPU predicts in float32, so that a text's values do not depend on its batch or on the host.
        with mixed_precision(self.model, self.options.precision if self.model.device.type == "cuda" else "float32"):
            values = infer(self.model, self.heads, examples := self._tokens(texts))
        if self.options.scores_words:
            counts = np.array([len(example.first_tokens or ()) for example in examples]) * ~_are_cut(examples)
            values[:, -MAX_WORDS:][np.arange(MAX_WORDS) >= counts[:, None]] = np.nan
        return values

    def _tokens(self, texts: Sequence[Text]) -> list[Tokens]:
        options = self.options
        if options.scores_words:
            return tokenizing.with_words(self.tokenizer, texts, line_breaks=options.line_breaks)
        return tokenizing.as_segments(
            self.tokenizer, texts, line_breaks=options.line_breaks, mark_span=options.mark_span
        )

    def save(self, folder: Path) -> None:
        word_layer.save_apart(self.model, folder)
        self.tokenizer.save_pretrained(folder)

    def load(self, folder: Path) -> None:
        model = with_saved_heads(folder, self.options.model)
        self.model = model.to(choose_device(self.run.device))
        self.tokenizer = load_tokenizer(folder, self.options.model)


def _are_cut(examples: Sequence[Tokens]) -> np.ndarray:
    """Whether each text's last word lies past the length limit: (examples,)."""
    return np.array([list(example.first_tokens or ())[-1:] == [word_layer.NO_WORD] for example in examples], dtype=bool)
