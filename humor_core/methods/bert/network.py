"""An encoder with one head for each target, kept in a form that transformers loads as it is."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from transformers import AutoModelForSequenceClassification

from humor_core.methods.bert.layers import use_cpu_layers

Batch = dict[str, Tensor]
BERT_FAMILY = ("bert", "camembert", "electra", "roberta", "xlm-roberta")
"""Encoders with BERT's layers, whose head reads the first token alone."""


class Tokens(NamedTuple):
    """One example's token ids and, for encoders that use them, its segment ids."""

    ids: Sequence[int]
    segments: Sequence[int] | None = None


@dataclass(frozen=True)
class Head:
    """A target's share of the output layer: a logit for each of its classes, or with no classes one number."""

    target: str
    classes: Sequence[str] = ()

    @property
    def outputs(self) -> list[str]:
        if self.target == "label":
            return ["not humorous", "humorous"]
        return [f"{self.target}={name}" for name in self.classes] or [self.target]

    def loss(self, values: Tensor, targets: Tensor) -> Tensor:
        """Each example's cross-entropy or squared error."""
        if self.classes:
            return functional.binary_cross_entropy_with_logits(values, targets, reduction="none")
        return (values - targets) ** 2


def with_heads(folder: Path, heads: Sequence[Head]) -> Any:
    """The pretrained encoder under a new output layer, which torch's random state initialises."""
    names = [name for head in heads for name in head.outputs]
    model = AutoModelForSequenceClassification.from_pretrained(
        folder,
        id2label=dict(enumerate(names)),
        label2id={name: index for index, name in enumerate(names)},
        # Stops a pipeline from applying a softmax across the outputs of unrelated heads.
        problem_type="single_label_classification" if len(heads) == 1 and heads[0].classes else "regression",
        ignore_mismatched_sizes=True,
        use_safetensors=True,
        dtype=torch.float32,
    )
    if output_layer(model).bias is None:
        raise ValueError("A decoder's output layer has no bias to hold a target's mean.")
    return quickened(model)


def output_layer(model: Any) -> Any:
    """The last linear layer outside the encoder, which some families list after their head."""
    encoder = set(model.base_model.modules())
    return [module for module in model.modules() if isinstance(module, torch.nn.Linear) and module not in encoder][-1]


def quickened(model: Any) -> Any:
    """The model with the same outputs for less work."""
    use_cpu_layers(model)
    if model.config.model_type in BERT_FAMILY:
        # Once the last layer has attended to them, the tokens that the head never reads are dropped.
        after_attention = model.base_model.encoder.layer[-1].attention.output
        after_attention.register_forward_pre_hook(lambda _, states: tuple(state[:, :1] for state in states))
    return model


def has_bfloat16(device: torch.device) -> bool:
    """Whether it has instructions for it. Emulation is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def mixed_precision(model: Any, precision: str) -> torch.autocast:
    enabled = precision == "bfloat16" or (precision == "auto" and has_bfloat16(model.device))
    # A CUDA graph cannot hold cached casts, and training would outdate them at every step.
    return torch.autocast(model.device.type, torch.bfloat16, enabled=enabled, cache_enabled=False)


def by_head(outputs: Tensor, heads: Sequence[Head]) -> Tensor:
    """(batch, outputs) to (batch, heads): the log-odds of a 0/1 target, or the number."""
    parts = outputs.float().split([len(head.outputs) for head in heads], dim=1)
    return torch.stack([part[:, 1] - part[:, 0] if part.shape[1] == 2 else part[:, 0] for part in parts], dim=1)


def weighted_loss(values: Tensor, targets: Tensor, weights: Tensor, heads: Sequence[Head]) -> Tensor:
    """Cross-entropy or squared error by head, summed with `weights`. All three are (batch, heads)."""
    losses = [head.loss(values[:, index], targets[:, index]) for index, head in enumerate(heads)]
    return (torch.stack(losses, dim=1) * weights).sum()


def collate(model: Any, examples: Sequence[Tokens], multiple: int = 1) -> Batch:
    """Pad to the longest example, rounded up to a multiple, on the model's device."""
    length = -(-max(len(example.ids) for example in examples) // multiple) * multiple
    columns = np.zeros((3, len(examples), length), dtype=np.int64)
    columns[0] = model.config.pad_token_id or 0
    for row, (ids, segments) in enumerate(examples):
        columns[0, row, : len(ids)] = ids
        columns[1, row, : len(ids)] = 1
        columns[2, row, : len(ids)] = segments or 0
    names = ["input_ids", "attention_mask", "token_type_ids"][: 2 if examples[0].segments is None else 3]
    return dict(zip(names, torch.from_numpy(columns).to(model.device), strict=False))


@torch.no_grad()
def infer(model: Any, heads: Sequence[Head], examples: Sequence[Tokens], batch_tokens: int = 2048) -> np.ndarray:
    """`by_head` for every example, in their order: (examples, heads)."""
    was_training = model.training
    model.eval()
    values = np.empty((len(examples), len(heads)))
    order = np.argsort([-len(example.ids) for example in examples], kind="stable")
    while len(order):
        rows = order[: max(1, batch_tokens // len(examples[order[0]].ids))]
        try:
            outputs = model(**collate(model, [examples[row] for row in rows])).logits
        except torch.OutOfMemoryError:
            if len(rows) == 1:
                raise
            batch_tokens //= 2
            continue
        values[rows] = by_head(outputs, heads).cpu().numpy()
        order = order[len(rows) :]
    model.train(was_training)
    return values


@torch.no_grad()
def rescale(model: Any, heads: Sequence[Head], mean: np.ndarray, spread: np.ndarray) -> None:
    """Make a model that was trained on standardised targets answer in the targets' own units."""
    layer = output_layer(model)
    widths = [len(head.outputs) for head in heads]
    scale, shift = (torch.from_numpy(np.repeat(values, widths)).to(layer.weight) for values in (spread, mean))
    layer.weight.mul_(scale[:, None])
    layer.bias.mul_(scale).add_(shift)
