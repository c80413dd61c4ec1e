"""Entropy and surprisal of token ids under any causal language model."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from humor_core.base.errors import HumorError
from humor_core.base.loaded import batch_size_after
from humor_core.base.progress import Progress, no_progress
from humor_core.features.lm.matmul import ATTENTION_LENGTH_STEP, use_quickest_products

PAD = -1


class Network(Protocol):
    """A causal language model, as `score_ids` drives it.

    `ids` is (batch, length), padded on the right with PAD. `scored` marks the positions to predict from.
    """

    batch_tokens: int
    packs: bool
    """Whether it skips padding and shares prefixes, so that a batch need not be of one length."""

    def logits(self, ids: np.ndarray, scored: np.ndarray) -> Tensor:
        """The next token's logits: (scored positions, vocabulary), up to a constant in each row."""

    def values(self, ids: np.ndarray, scored: np.ndarray, targets: np.ndarray) -> Tensor:
        """Each scored position's entropy, and its target's surprisal: (2, scored positions), in nats."""


def score_ids(
    network: Network,
    prefixes: Sequence[Sequence[int]],
    punchlines: Sequence[Sequence[int]],
    progress: Progress = no_progress,
) -> np.ndarray:
    """Entropy and surprisal of all punchlines' tokens, end to end: (2, tokens). No prefix may be empty."""
    before, sizes = (np.fromiter(map(len, part), np.int64, len(part)) for part in (prefixes, punchlines))
    tokens = np.fromiter(chain.from_iterable(chain.from_iterable(zip(prefixes, punchlines, strict=True))), np.int64)
    starts, places = np.cumsum(before + sizes) - before - sizes, np.cumsum(sizes) - sizes
    lengths = before + sizes - 1  # the last token predicts nothing
    # Among texts of one padded width, sorting by the first tokens brings common prefixes into one batch.
    widths = lengths + -lengths % ATTENTION_LENGTH_STEP if network.packs else lengths
    openings = [tokens[np.minimum(starts + offset, len(tokens) - 1)] for offset in (3, 2, 1, 0)]
    order = np.lexsort([*openings, widths] if network.packs else [widths])[::-1]
    order = order[sizes[order] > 0]

    results, done = [], 0
    while done < len(order):
        progress(done / len(order), "scoring punchlines")
        window = order[done : done + network.batch_tokens]
        padded = widths[window[0]] * np.arange(1, len(window) + 1)
        rows = window[: max(1, int((padded <= network.batch_tokens).sum()))]
        columns = np.arange(widths[rows[0]])
        real = columns < lengths[rows, None]
        scored = real & (columns >= before[rows, None] - 1)
        source = np.where(real, starts[rows, None] + columns, 0)
        try:
            values = network.values(np.where(real, tokens[source], PAD), scored, tokens[source[scored] + 1])
        except Exception as error:
            advice = "The device runs out of memory on a single pair. Choose a smaller model."
            network.batch_tokens = batch_size_after(
                error, network.batch_tokens, can_shrink=len(rows) > 1, otherwise=advice
            )
            continue
        # The values stay on the device, so that a GPU works on while the host prepares the next batch.
        results.append(((places[rows, None] + columns - before[rows, None] + 1)[scored], values))
        done += len(rows)
    ordered = np.empty((2, sizes.sum()), np.float32)
    for positions, values in results:
        ordered[:, positions] = values.cpu().numpy()
    if not np.isfinite(ordered).all():
        raise HumorError(
            "The model gave values that are not finite, as it does when it overflows float16. "
            "Set precision to bfloat16 or float32. If it fails in those too, its weights are damaged."
        )
    return ordered


def chunk_sums(logits: Tensor) -> Tensor:
    """Reduce a chunk of logits to each row's peak, Σ exp(z) and Σ z exp(z), as (3, rows).

    Here z is a logit less the row's peak. It may overwrite `logits`.
    """
    peak = logits.amax(dim=1).float()
    # Below this floor exp gives subnormal numbers, which are slow and add nothing.
    shifted = logits.float().sub_(peak[:, None]).clamp_(min=-70)
    weights = shifted.exp()
    return torch.stack([peak, weights.sum(dim=1), weights.mul_(shifted).sum(dim=1)])


def entropy_and_normaliser(parts: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
    """Each row's entropy and log Σ exp(logit), from the `chunk_sums` of each chunk of the vocabulary."""
    peaks, sums, moments = torch.stack(list(parts), dim=1)  # each (chunks, rows)
    top = peaks.amax(dim=0)
    shifts = peaks - top
    total = (shifts.exp() * sums).sum(dim=0)
    mean = (shifts.exp() * (moments + shifts * sums)).sum(dim=0) / total
    return total.log() - mean, total.log() + top


class AnyCausalModel:
    """A `Network` that runs transformers' forward pass, with the output layer only at the scored positions."""

    packs = False

    def __init__(self, model: Any, dtype: torch.dtype = torch.float32, *, device: torch.device | None = None) -> None:
        head = model.get_output_embeddings()
        if dtype != torch.float32:
            # Logits can be large, where half precision is coarse, so the output layer keeps its own weights.
            exact = {name: weight.detach().to(torch.float32, copy=True) for name, weight in head.named_parameters()}
            for weight in model.parameters():
                weight.data = weight.data.to(dtype)
            for name, weight in exact.items():
                setattr(head, name, torch.nn.Parameter(weight))
        self.model, self.head = model.to(device or model.device), head  # once it is cast, so that it fits
        use_quickest_products(model)
        self.batch_tokens = 8192 if model.device.type == "cuda" else 1024

    @torch.inference_mode()
    def logits(self, ids: np.ndarray, scored: np.ndarray) -> Tensor:
        chosen = torch.from_numpy(scored).to(self.model.device)
        # Padding is on the right, where a causal model cannot see it, so the mask hides nothing.
        inputs = torch.from_numpy(np.maximum(ids, 0)).to(self.model.device)
        with self.head.register_forward_pre_hook(lambda _, args: (args[0][chosen][None].float(),)):
            return (
                self.model(input_ids=inputs, attention_mask=torch.ones_like(inputs), use_cache=False).logits[0].float()
            )

    @torch.inference_mode()
    def values(self, ids: np.ndarray, scored: np.ndarray, targets: np.ndarray) -> Tensor:
        logits = self.logits(ids, scored)
        chosen = logits.gather(1, torch.from_numpy(targets).to(logits.device)[:, None])[:, 0]
        entropy, normaliser = entropy_and_normaliser(map(chunk_sums, logits.split(4096, dim=1)))
        return torch.stack([entropy, normaliser - chosen])
