"""BERT's forward pass on a CPU, over transformers' own modules, with no work spent on padding or unread tokens."""

from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from humor_core.features.lm.matmul import ATTENTION_LENGTH_STEP

BERT_FAMILY = ("bert", "camembert", "electra", "roberta", "xlm-roberta")
"""Encoders with BERT's layers, whose head reads the first token alone."""


def supports(model: Any) -> bool:
    """Whether `states` can run this model, which must be an encoder of BERT's family on the CPU."""
    return model.device.type == "cpu" and model.config.model_type in BERT_FAMILY and not model.config.is_decoder


class _Reordered(torch.autograd.Function):
    """Selects rows by index. The gradient goes back by index too, which is quicker than torch's adding it up."""

    @staticmethod
    def forward(context: Any, x: Tensor, there: Tensor, back: Tensor, unread: Tensor | None) -> Tensor:
        context.back, context.unread = back, unread
        return x.index_select(0, there)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        gradient = gradient.index_select(0, context.back)
        return gradient if context.unread is None else gradient.index_fill_(0, context.unread, 0), None, None, None


class Layout:
    """A batch's tokens lie end to end, and only attention needs them padded, text by text and head by head."""

    def __init__(self, real: Tensor, heads: int) -> None:
        """`real` is (texts, length), and false at the padding, which is on the right."""
        texts, length = real.shape
        self.shape = texts, heads, length
        token_at = real.flatten().cumsum(0).view(texts, length) - 1  # padding repeats the text's last token
        self.firsts = token_at[:, 0]
        self.mask = torch.zeros(texts, 1, 1, length).masked_fill_(~real[:, None, None], -torch.inf)
        # These number rows of one head's width.
        slots = torch.arange(real.numel() * heads).view(self.shape).transpose(1, 2)
        self._row_at = (token_at[:, None] * heads + torch.arange(heads)[:, None]).flatten()
        self._slot_of, self._padding = slots[real].flatten(), slots[~real].flatten()

    def padded(self, x: Tensor) -> Tensor:
        """(tokens, width) to (texts, heads, length, head width). No gradient may reach the padding."""
        rows = x.reshape(len(self._slot_of), -1)
        return _Reordered.apply(rows, self._row_at, self._slot_of, None).view(*self.shape, -1)

    def packed(self, x: Tensor) -> Tensor:
        """The reverse of `padded`."""
        rows = _Reordered.apply(x.flatten(0, 2), self._slot_of, self._row_at, self._padding)
        return rows.view(-1, x.shape[1] * x.shape[3])


def states(encoder: Any, batch: Mapping[str, Tensor], *, firsts_only: bool = False) -> Iterator[Tensor]:
    """The input to the first block and then each block's output, as (tokens, width), with the texts end to end.

    With `firsts_only`, the last block computes only each text's first token: (texts, width).
    """
    real = batch["attention_mask"].bool()
    padding = 0 if encoder.training else -real.shape[1] % ATTENTION_LENGTH_STEP
    layout = Layout(functional.pad(real, (0, padding)), encoder.config.num_attention_heads)
    x = encoder.embeddings(input_ids=batch["input_ids"], token_type_ids=batch.get("token_type_ids"))
    x = x.flatten(0, 1).index_select(0, real.flatten().nonzero()[:, 0])
    if hasattr(encoder, "embeddings_project"):  # ELECTRA's may be narrower than its blocks
        x = encoder.embeddings_project(x)
    yield x
    for block in encoder.encoder.layer:
        is_cut = firsts_only and block is encoder.encoder.layer[-1]
        attended = _attend(block.attention.self, x, layout, is_cut)
        x = block.attention.output(attended, x[layout.firsts] if is_cut else x)
        x = block.output(block.intermediate(x), x)
        yield x


def _attend(attention: Any, x: Tensor, layout: Layout, firsts_only: bool) -> Tensor:
    """One block's self-attention, over tokens that lie end to end."""
    if torch.is_autocast_enabled("cpu"):
        x = x.bfloat16()  # once for all three products
    key, value = layout.padded(attention.key(x)), layout.padded(attention.value(x))
    if firsts_only:
        query = attention.query(x[layout.firsts]).view(*layout.shape[:2], 1, -1)
    else:
        query = layout.padded(attention.query(x))
    if attention.training:
        # torch's own attention would draw its own, slow dropout. Scores are too large for bfloat16's few digits.
        with torch.autocast("cpu", enabled=False):
            scores = torch.add(layout.mask, query.float() @ key.float().mT, alpha=attention.scaling)
            attended = (attention.dropout(scores.softmax(dim=-1)) @ value.float()).to(x.dtype)
    else:
        attended = functional.scaled_dot_product_attention(query, key, value, layout.mask)
    return attended.flatten(1) if firsts_only else layout.packed(attended)
