"""Vectors of texts, and of spans in them, from a frozen encoder."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from humor_core.base import model_files, pretrained
from humor_core.base.devices import choose_device
from humor_core.base.errors import HumorError
from humor_core.base.loaded import batch_size_after
from humor_core.base.progress import Progress, no_progress
from humor_core.features.lm import packed_bert
from humor_core.features.lm.matmul import freeze_products, use_quickest_products
from humor_core.features.lm.sentence_models import SentenceModel

T = TypeVar("T")

MAX_TOKENS = 8192
POOLINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "cls": lambda states: states[0],
    "max": lambda states: states.amax(dim=0),
    "mean": lambda states: states.mean(dim=0),
    "lasttoken": lambda states: states[-1],
}
"""Each pooling takes a text's states, (tokens, width), and gives (width,)."""


class Passage(NamedTuple):
    """A whole text, or the tokens in it that overlap the characters from a start to an end."""

    text: str
    span: tuple[int, int] | None = None


class Reading(NamedTuple):
    """Which layers, pooling and prefix make a vector. By default they are the model's own."""

    layers: Sequence[int] = ()
    """0 is the input to the first block, and -1 the output of the last."""
    pooling: str | None = None
    prefix: str | None = None


class Encoder:
    """A frozen encoder with its tokenizer, which turns passages into vectors.

    A sentence-transformers model's own output comes from that library. Chosen layers, poolings and spans, and the
    vectors of a plain encoder, come from the pass here.
    """

    def __init__(
        self, folder: Path, name: str, device: str | None = None, *, as_declared: bool = True, most: int = MAX_TOKENS
    ) -> None:
        """Load the model in `folder`, to read at `most` so many tokens.

        Without `as_declared`, a sentence-transformers model is taken for a plain encoder.
        """
        self.name, self.device = name, choose_device(device)
        self.declared: SentenceModel | None = None
        if as_declared and model_files.is_sentence_model(folder):
            self.declared = declared = SentenceModel(folder, name, most)
            declared.library.to(self.device)
            self.model, self.tokenizer, self.max_tokens = declared.encoder, declared.tokenizer, declared.max_tokens
        else:
            self.model = pretrained.load_encoder(folder, name).to(self.device)
            if self.model.main_input_name != "input_ids":
                raise HumorError(f"{name!r} is not a text encoder. Choose one such as FacebookAI/roberta-base.")
            self.tokenizer = pretrained.load_tokenizer(folder, name)
            if not as_declared:
                self.tokenizer.model_max_length = most
            self.max_tokens = pretrained.token_limit(self.model, self.tokenizer, most)
        if packed_bert.supports(self.model):
            freeze_products(self.model)
        use_quickest_products(self.model)
        self.batch_tokens = 16384 if self.device.type == "cuda" else 1024
        special = [token.content for token in self.tokenizer.added_tokens_decoder.values() if token.special]
        self._special = re.compile("|".join(map(re.escape, special)) or "(?!)")

    @torch.inference_mode()
    def embed(
        self, passages: Iterable[Passage], reading: Reading, progress: Progress = no_progress
    ) -> dict[Passage, np.ndarray]:
        """Each passage's pooled layers, side by side. A text is read once, however many of its spans are wanted.

        A span is always averaged. It is NaN if it has no token, or runs past the length limit.
        """
        depth = self.model.config.num_hidden_layers
        if outside := [layer for layer in reading.layers if not -depth - 1 <= layer <= depth]:
            raise HumorError(f"{self.name!r} has no layer {outside[0]}. Choose layers from 0 to {depth}.")
        default_prefix = self.declared.prompt if self.declared else ""
        prefix = default_prefix if reading.prefix is None else reading.prefix
        wanted = list(dict.fromkeys(passages))
        if self.declared is None or reading.layers or reading.pooling:
            return self._from_states(wanted, reading, prefix, progress)
        texts = [passage.text for passage in wanted if passage.span is None]
        spans = [passage for passage in wanted if passage.span]
        of_texts = self._from_library(self.declared, texts, prefix, progress)
        return of_texts | self._from_states(spans, reading, prefix, progress)

    def _from_library(
        self, model: SentenceModel, texts: list[str], prefix: str, progress: Progress
    ) -> dict[Passage, np.ndarray]:
        if not texts:
            return {}
        reads_special = model.has_chat_template or bool(self._special.search(prefix))
        inputs = [self._spaced_out(text) for text in texts] if reads_special else texts
        lengths = [len(ids) for ids in self._tokens([prefix + text for text in inputs])["input_ids"]]

        def run(batch: list[int]) -> Tensor:
            return model.embed([inputs[at] for at in batch], prefix, split_special_tokens=not reads_special)

        # A tokenizer that adds no special tokens makes nothing of an empty text, which then reads as the end token.
        empty = {at for at, length in enumerate(lengths) if not length and not model.has_chat_template}
        order = {at: max(length, 1) for at, length in enumerate(lengths) if at not in empty}
        vectors = dict(self._in_batches(order, run, progress))
        if empty:
            vectors |= dict.fromkeys(empty, model.embed([self.tokenizer.eos_token], "", split_special_tokens=False)[0])
        return {Passage(texts[at]): vector.numpy() for at, vector in vectors.items()}

    def _from_states(
        self, passages: list[Passage], reading: Reading, prefix: str, progress: Progress
    ) -> dict[Passage, np.ndarray]:
        if not passages:
            return {}
        spans: dict[str, list[tuple[int, int] | None]] = defaultdict(list)
        for passage in passages:
            spans[passage.text].append(passage.span)
        texts, reads_special = list(spans), bool(self._special.search(prefix))
        as_read: Callable[[str], str] = self._spaced_out if reads_special else str
        with_offsets = any(passage.span for passage in passages)
        encoded = self._tokens([prefix + as_read(text) for text in texts], reads_special, with_offsets)
        # A tokenizer that adds no special tokens makes nothing of an empty text.
        rows = [torch.tensor(ids or [self.tokenizer.eos_token_id or 0]) for ids in encoded["input_ids"]]
        skipped, vectors = self._skipped_tokens(prefix, reads_special), {}

        def run(batch: list[int]) -> list[list[Tensor]]:
            return self._forward([rows[at] for at in batch], reading.layers)

        for at, layers in self._in_batches(dict(enumerate(map(len, rows))), run, progress):
            for span in spans[texts[at]]:
                if span is None:
                    vector = torch.cat([self._pooled(states, reading.pooling, skipped) for states in layers])
                else:
                    offsets = np.array(encoded["offset_mapping"][at]).reshape(-1, 2) - len(prefix)
                    start, end = (len(as_read(texts[at][:edge])) for edge in span)
                    vector = _over_span(layers, offsets, (start, end), cut=len(offsets) == self.max_tokens)
                vectors[Passage(texts[at], span)] = vector.cpu().numpy()
        return vectors

    def _spaced_out(self, text: str) -> str:
        """The text with a space inside each spelling of a special token, which then stays ordinary characters."""
        return self._special.sub(lambda token: f"{token[0][0]} {token[0][1:]}", text)

    def _tokens(self, texts: list[str], reads_special: bool = False, with_offsets: bool = False) -> Any:
        if with_offsets and not self.tokenizer.is_fast:
            raise HumorError(f"The tokenizer of {self.name!r} cannot place a span. Choose one with a tokenizer.json.")
        return self.tokenizer(
            texts,
            truncation=True,
            max_length=self.max_tokens,
            split_special_tokens=not reads_special,
            return_offsets_mapping=with_offsets,
        )

    def _skipped_tokens(self, prefix: str, reads_special: bool) -> int:
        """How many opening tokens the model leaves out of its pooling: those of the prefix, or none."""
        pooling = self.declared.pooling if self.declared else None
        if not prefix or pooling is None or pooling.include_prompt:
            return 0
        (ids,) = self._tokens([prefix], reads_special)["input_ids"]
        return len(ids) - (ids[-1] in self.tokenizer.all_special_ids)

    def _in_batches(
        self, lengths: Mapping[int, int], run: Callable[[list[int]], Iterable[T]], progress: Progress
    ) -> Iterator[tuple[int, T]]:
        """Each text's position, with what `run` gives for it. Texts of like `lengths` share a batch."""
        order, done = sorted(lengths, key=lambda at: -lengths[at]), 0
        while done < len(order):
            progress(done / len(order), "embedding texts")
            batch = order[done : done + max(1, self.batch_tokens // lengths[order[done]])]
            try:
                results = run(batch)
            except Exception as error:
                advice = "The device runs out of memory on one text. Choose a smaller model."
                self.batch_tokens = batch_size_after(
                    error, self.batch_tokens, can_shrink=len(batch) > 1, otherwise=advice
                )
                continue
            yield from zip(batch, results, strict=True)
            done += len(batch)

    def _forward(self, rows: list[Tensor], layers: Sequence[int]) -> list[list[Tensor]]:
        """Run one batch. Returns, for each text, its states in each of the layers: (tokens, width)."""
        lengths = [len(row) for row in rows]
        padded = torch.nn.utils.rnn.pad_sequence(rows, True, self.tokenizer.pad_token_id or 0)
        mask = torch.arange(padded.shape[1]) < torch.tensor(lengths)[:, None]
        batch = {"input_ids": padded.to(self.device), "attention_mask": mask.long().to(self.device)}
        if packed_bert.supports(self.model):
            depths = [layer % (self.model.config.num_hidden_layers + 1) for layer in layers or [-1]]
            reached = enumerate(islice(packed_bert.states(self.model, batch), max(depths) + 1))
            kept = {depth: states.split(lengths) for depth, states in reached if depth in depths}
            return [[kept[depth][row] for depth in depths] for row in range(len(rows))]
        output = self.model(**batch, output_hidden_states=bool(layers))
        chosen = [output.hidden_states[layer] for layer in layers] or [output.last_hidden_state]
        return [[states[row, :length] for states in chosen] for row, length in enumerate(lengths)]

    def _pooled(self, states: Tensor, pooling: str | None, skipped: int) -> Tensor:
        skipped = min(skipped, len(states) - 1)
        if self.declared and pooling is None:
            return self.declared.pool(states, skipped)
        return POOLINGS[pooling or "mean"](states[skipped:])


def _over_span(layers: list[Tensor], offsets: np.ndarray, span: tuple[int, int], cut: bool) -> Tensor:
    """The mean state of the span's tokens, layer by layer. NaN if it has none, or the text was cut within it."""
    (starts, ends), (start, end) = offsets.T, span
    inside = (starts < end) & (ends > start) & (starts < ends)
    if not inside.any() or (cut and ends.max() < end):
        return torch.full((sum(states.shape[1] for states in layers),), torch.nan)
    return torch.cat([states[torch.from_numpy(inside)].mean(dim=0) for states in layers])
