"""Fine-tuning an encoder with its heads."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from humor_core.features.lm.packed_bert import BERT_FAMILY
from humor_core.methods.bert.layers import SeenWords
from humor_core.methods.bert.loop import Schedule, TrainingLoop
from humor_core.methods.bert.network import (
    Batch,
    Head,
    Tokens,
    by_head,
    collate,
    logits,
    mixed_precision,
    weighted_loss,
)


class Trainer(TrainingLoop):
    """Teaches the heads `targets`, which is (examples, columns) and NaN where a value is missing.

    `emphasis` weighs each of those values in the loss.
    """

    def __init__(
        self,
        model: Any,
        heads: Sequence[Head],
        examples: Sequence[Tokens],
        targets: np.ndarray,
        schedule: Schedule,
        seed: int = 0,
        emphasis: np.ndarray | None = None,
    ) -> None:
        self.heads, self.targets = heads, targets
        self.emphasis = np.ones(targets.shape) if emphasis is None else emphasis
        words = model.get_input_embeddings().requires_grad_(not schedule.freeze_embeddings)
        if not schedule.freeze_embeddings and model.config.model_type in BERT_FAMILY:
            model.set_input_embeddings(SeenWords(words, (token for example in examples for token in example.ids)))
        super().__init__(model, examples, schedule, seed)

    def steps(self) -> Iterator[float]:
        yield from super().steps()
        if isinstance(words := self.model.get_input_embeddings(), SeenWords):
            self.model.set_input_embeddings(words.merged())

    def _batch(self, rows: np.ndarray, part: slice) -> Batch:
        """Each head's loss is a mean over the whole batch's known values."""
        known = ~np.isnan(self.targets[rows])
        classifies = any(head.classes for head in self.heads)
        beside = self.schedule.regression_weight if classifies else 1
        shares = [share if head.classes else beside for head in self.heads for share in head.shares]
        weights = known / np.maximum(known.sum(axis=0), 1) * shares * self.emphasis[rows]
        both = torch.tensor(np.stack([np.nan_to_num(self.targets[rows]), weights])[:, part], dtype=torch.float32)
        both = both.to(self.model.device)
        batch = collate(self.model, [self.examples[row] for row in rows[part]], 8 if self.on_gpu else 1)
        return batch | {"targets": both[0], "weights": both[1]}

    def _loss(self, batch: Batch) -> Tensor:
        inputs = {name: value for name, value in batch.items() if name not in ("targets", "weights")}
        with mixed_precision(self.model, self.schedule.precision):
            outputs = logits(self.model, inputs)
        return weighted_loss(by_head(outputs, self.heads), batch["targets"], batch["weights"], self.heads)
