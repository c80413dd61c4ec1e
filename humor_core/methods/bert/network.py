"""An encoder with one head for each target, kept in a form that transformers loads as it is."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from transformers import AutoModelForSequenceClassification

from humor_core.base.loaded import batch_size_after
from humor_core.base.pretrained import is_pooler, load_model
from humor_core.base.words import MAX_WORDS
from humor_core.features.lm import packed_bert
from humor_core.features.lm.packed_bert import BERT_FAMILY
from humor_core.methods.bert import word_layer
from humor_core.methods.bert.layers import Float32Linear, use_cpu_layers

Batch = dict[str, Tensor]


class Tokens(NamedTuple):
    """One example's token ids and, for encoders that use them, its segment ids."""

    ids: Sequence[int]
    segments: Sequence[int] | None = None
    first_tokens: Sequence[int] | None = None
    """For a model that scores words, the position of each word's first token."""


@dataclass(frozen=True)
class Head:
    """A target's share of the output layer: a logit for each of its two classes, or with no classes one number."""

    target: str
    classes: Sequence[str] = ()

    @property
    def outputs(self) -> list[str]:
        """The names of its units in the output layer, which the saved model has as its labels."""
        if self.target == "label" and self.classes:
            return ["not humorous", "humorous"]
        return [f"{self.target}={name}" for name in self.classes] or [self.target]

    @property
    def shares(self) -> list[float]:
        """For each column of its values, how much that counts in its loss."""
        return [1.0]

    @property
    def problem_type(self) -> str:
        """What a transformers pipeline makes of a model with this head alone."""
        return "single_label_classification" if self.classes else "regression"

    def values(self, outputs: Tensor) -> Tensor:
        """Turn (batch, outputs) into (batch, columns): the log-odds of class 1, or the number."""
        return outputs[:, 1:] - outputs[:, :1] if self.classes else outputs

    def loss(self, values: Tensor, targets: Tensor) -> Tensor:
        """Return the cross-entropy, or for a number the squared error. All tensors are (batch, columns)."""
        if self.classes:
            return functional.binary_cross_entropy_with_logits(values, targets, reduction="none")
        return (values - targets) ** 2


class SoftmaxHead(Head):
    """A head with a softmax over the classes."""

    @property
    def outputs(self) -> list[str]:
        return [f"{self.target}={name}" for name in self.classes]

    @property
    def shares(self) -> list[float]:
        return [1.0] * len(self.classes)

    def values(self, outputs: Tensor) -> Tensor:
        return outputs

    def loss(self, values: Tensor, targets: Tensor) -> Tensor:
        return -targets * values.log_softmax(dim=1)


class MultiLabelHead(SoftmaxHead):
    """A head with the log-odds of each class on its own."""

    @property
    def shares(self) -> list[float]:
        return [1 / len(self.classes)] * len(self.classes)

    @property
    def problem_type(self) -> str:
        return "multi_label_classification"

    def loss(self, values: Tensor, targets: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(values, targets, reduction="none")


class WordHead(SoftmaxHead):
    """A softmax over the words of a text. Its logits come from a `WordLayer`, and after those of all other heads."""

    def __init__(self, target: str, classes: Sequence[str] = ()) -> None:
        """A word's position stands for a class."""
        super().__init__(target, list(map(str, range(MAX_WORDS))))


HEADS: dict[str, type[Head]] = {
    "scalar": Head,
    "softmax": SoftmaxHead,
    "multi-label": MultiLabelHead,
    "words": WordHead,
}
"""The heads, by the name with which a target asks for one."""


def widths(heads: Sequence[Head]) -> list[int]:
    """How many columns of values each head has."""
    return [len(head.shares) for head in heads]


def of_whole_text(heads: Sequence[Head]) -> list[Head]:
    """The heads that share the output layer of transformers' classifier."""
    return [head for head in heads if not isinstance(head, WordHead)]


def with_heads(folder: Path, heads: Sequence[Head], name: str | None = None) -> Any:
    """Load a pretrained encoder, and give it a new output layer for these heads, drawn from torch's random state."""
    scores_words = isinstance(heads[-1], WordHead)
    heads = of_whole_text(heads) or [Head("unused")]  # transformers' classifier needs an output
    outputs = [output for head in heads for output in head.outputs]
    model, missing = load_model(
        AutoModelForSequenceClassification,
        folder,
        name or str(folder),
        is_above_encoder,
        id2label=dict(enumerate(outputs)),
        label2id={output: index for index, output in enumerate(outputs)},
        # Stops a pipeline from applying a softmax across the outputs of unrelated heads.
        problem_type=heads[0].problem_type if len(heads) == 1 else "regression",
    )
    layer = output_layer(model)
    if layer.bias is None:
        raise ValueError("A decoder's output layer has no bias to hold a target's mean.")
    output_weight = next(key for key, weight in model.named_parameters() if weight is layer.weight)
    if output_weight not in missing:  # the folder holds a classifier for some other task
        _reset_head(model)
    if scores_words:
        model.word_layer = word_layer.WordLayer(model.config.hidden_size)
    return _prepared(model)


def with_saved_heads(folder: Path, name: str) -> Any:
    """Load a model that the lab has fine-tuned and saved."""
    model = load_model(AutoModelForSequenceClassification, folder, name).model
    word_layer.load_into(model, folder)
    return _prepared(model)


def is_above_encoder(model: Any, weight: str) -> bool:
    """Whether a weight is part of the pooler or of a head."""
    return not weight.startswith(f"{model.base_model_prefix}.") or is_pooler(model, weight)


def _head_modules(model: Any) -> list[Any]:
    encoder = set(model.base_model.modules())
    return [module for module in model.modules() if module not in encoder]


def _reset_head(model: Any) -> None:
    """Draw new weights for the layers above the encoder, as BERT initialises them."""
    for module in _head_modules(model):
        if isinstance(module, torch.nn.Linear):
            torch.nn.init.normal_(module.weight, std=getattr(model.config, "initializer_range", 0.02))
            if module.bias is not None:
                torch.nn.init.zeros_(module.bias)
        elif isinstance(module, torch.nn.LayerNorm):
            module.reset_parameters()


def _prepared(model: Any) -> Any:
    output_layer(model).__class__ = Float32Linear
    return with_fast_layers(model)


def output_layer(model: Any) -> Any:
    """The last linear layer outside the encoder, which some families list after their head."""
    return [module for module in _head_modules(model) if isinstance(module, torch.nn.Linear)][-1]


def with_fast_layers(model: Any) -> Any:
    """Change the model so that it gives the same outputs for less work, and return it."""
    use_cpu_layers(model)
    if model.config.model_type in BERT_FAMILY and word_layer.of(model) is None:
        # Once the last layer has attended to them, the tokens that the head never reads are dropped.
        after_attention = model.base_model.encoder.layer[-1].attention.output
        after_attention.register_forward_pre_hook(_first_tokens)
    return model


def _first_tokens(_: Any, states: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """Keep only each text's first token. `packed_bert` has no axis for the length, and drops the rest itself."""
    return tuple(state[:, :1] if state.ndim == 3 else state for state in states)


def logits(model: Any, batch: Batch) -> Tensor:
    """Run the quickest forward pass that the model has: (batch, outputs)."""
    if (layer := word_layer.of(model)) is not None:
        inputs = {name: values for name, values in batch.items() if name != "first_tokens"}
        output = model(**inputs, output_hidden_states=True)
        return torch.cat([output.logits.float(), layer(output.hidden_states[-1], batch["first_tokens"])], dim=1)
    if not packed_bert.supports(model):
        return model(**batch).logits
    (firsts,) = deque(packed_bert.states(model.base_model, batch, firsts_only=True), maxlen=1)
    if model.config.model_type == "bert":  # the others have their pooler in the head
        return model.classifier(model.dropout(model.base_model.pooler(firsts[:, None])))
    return model.classifier(firsts[:, None])


def has_bfloat16(device: torch.device) -> bool:
    """Whether the device has instructions for bfloat16. Emulating them is slower than float32."""
    if device.type == "cuda":
        return bool(torch.version.hip) or torch.cuda.get_device_capability(device) >= (8, 0)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def mixed_precision(model: Any, precision: str) -> torch.autocast:
    """Return the context in which the model computes at the spec's `precision`."""
    enabled = precision == "bfloat16" or (precision == "auto" and has_bfloat16(model.device))
    with torch.cuda.device_of(next(model.parameters())):  # autocast asks the current card whether it has bfloat16
        # A CUDA graph cannot hold cached casts, and training would outdate them at every step.
        return torch.autocast(model.device.type, torch.bfloat16, enabled=enabled, cache_enabled=False)


def by_head(outputs: Tensor, heads: Sequence[Head]) -> Tensor:
    """Turn (batch, outputs) into (batch, columns), with each head's values side by side."""
    sizes = [len(head.outputs) for head in heads]
    parts = outputs[:, -sum(sizes) :].float().split(sizes, dim=1)  # an unused output may stand before them
    return torch.cat([head.values(part) for head, part in zip(heads, parts, strict=True)], dim=1)


def weighted_loss(values: Tensor, targets: Tensor, weights: Tensor, heads: Sequence[Head]) -> Tensor:
    """Each head's loss, summed with `weights`. All three are (batch, columns)."""
    parts = zip(heads, values.split(widths(heads), dim=1), targets.split(widths(heads), dim=1), strict=True)
    return (torch.cat([head.loss(outputs, gold) for head, outputs, gold in parts], dim=1) * weights).sum()


def collate(model: Any, examples: Sequence[Tokens], multiple: int = 1) -> Batch:
    """Pad to the longest example, rounded up to a multiple, on the model's device."""
    length = -(-max(len(example.ids) for example in examples) // multiple) * multiple
    columns = np.zeros((3, len(examples), length), dtype=np.int64)
    columns[0] = model.config.pad_token_id or 0
    reads_last = getattr(model.config, "summary_type", None) == "last"  # as XLNet does, so it is padded on the left
    first_tokens = np.full((len(examples), MAX_WORDS), word_layer.NO_WORD)
    for row, (ids, segments, firsts) in enumerate(examples):
        filled = slice(length - len(ids), None) if reads_last else slice(len(ids))
        columns[0, row, filled] = ids
        columns[1, row, filled] = 1
        columns[2, row, filled] = segments or 0
        if firsts:
            first_tokens[row, : len(firsts)] = [at if at < 0 else at + (filled.start or 0) for at in firsts]
    names = ["input_ids", "attention_mask", "token_type_ids"][: 2 if examples[0].segments is None else 3]
    batch = dict(zip(names, torch.from_numpy(columns).to(model.device), strict=False))
    if examples[0].first_tokens is not None:
        batch["first_tokens"] = torch.from_numpy(first_tokens).to(model.device)
    return batch


@torch.no_grad()
def infer(model: Any, heads: Sequence[Head], examples: Sequence[Tokens], batch_tokens: int = 2048) -> np.ndarray:
    """Return `by_head` for every example, in their order: (examples, columns). Batches shrink if memory runs out."""
    was_training = model.training
    model.eval()
    values = np.empty((len(examples), sum(widths(heads))))
    order = np.argsort([-len(example.ids) for example in examples], kind="stable")
    while len(order):
        rows = order[: max(1, batch_tokens // len(examples[order[0]].ids))]
        try:
            outputs = logits(model, collate(model, [examples[row] for row in rows]))
        except Exception as error:
            advice = "The device runs out of memory on one text. Lower max_length, or choose a smaller model."
            batch_tokens = batch_size_after(error, batch_tokens, can_shrink=len(rows) > 1, otherwise=advice)
            continue
        values[rows] = by_head(outputs, heads).cpu().numpy()
        order = order[len(rows) :]
    model.train(was_training)
    return values


@torch.no_grad()
def rescale(model: Any, heads: Sequence[Head], mean: np.ndarray, spread: np.ndarray) -> None:
    """Make a model that was trained on standardised targets answer in their own units. Both are (heads,)."""
    layer, outputs = output_layer(model), [len(head.outputs) for head in of_whole_text(heads)]
    if not outputs:
        return
    scale, shift = (
        torch.from_numpy(np.repeat(values[: len(outputs)], outputs)).float().to(layer.weight)
        for values in (spread, mean)
    )
    layer.weight.mul_(scale[:, None])
    layer.bias.mul_(scale).add_(shift)
