"""Uncertainty and surprisal from a causal language model (Xie, Li and Pu 2021, equations 1 and 2)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import takewhile
from math import nan
from operator import eq
from typing import Any

import numpy as np
import torch

from humor_core.base import hub
from humor_core.base.devices import choose_device
from humor_core.base.errors import HumorError
from humor_core.base.pretrained import load_causal, load_config, load_tokenizer, omitted_start, position_limit
from humor_core.base.progress import Progress, no_progress
from humor_core.base.texts import Pair, Span
from humor_core.features.lm.causal import AnyCausalModel, Network, score_ids
from humor_core.features.lm.gpt2 import PackedGpt2
from humor_core.features.lm.packed_decoder import PackedDecoder

PRECISIONS = {"float32": torch.float32, "float16": torch.float16, "bfloat16": torch.bfloat16}
UNSTATED_CONTEXT = 2048


@dataclass(frozen=True)
class PairScore:
    """One pair's values, in nats. All are empty or NaN if the punchline does not fit the model's context."""

    tokens: list[str]
    entropies: list[float]
    surprisals: list[float]
    setup_cut: bool = False

    @property
    def uncertainty(self) -> float:
        """The mean entropy of the distributions that predict the punchline's tokens."""
        return sum(self.entropies) / len(self.tokens) if self.tokens else nan

    @property
    def surprisal(self) -> float:
        """The mean negative log probability of the punchline's tokens."""
        return sum(self.surprisals) / len(self.tokens) if self.tokens else nan


class Scorer:
    """Scores punchlines after their set-ups.

    `model` is a causal language model's name on the hub, or its folder. `device` defaults to a GPU where
    one works. `precision` is "float32" or, for speed and half the memory on a GPU, "float16" or "bfloat16".
    """

    def __init__(
        self,
        model: str = "openai-community/gpt2",
        *,
        revision: str | None = None,
        device: str | None = None,
        precision: str = "float32",
    ) -> None:
        if precision not in PRECISIONS:
            raise HumorError(f"precision must be one of {', '.join(PRECISIONS)}, not {precision!r}.")
        place = choose_device(device)
        folder = hub.fetch(model, revision)
        dtype, config = PRECISIONS[precision], load_config(folder, model)
        kind = next((packed for packed in (PackedGpt2, PackedDecoder) if packed.supports(config)), AnyCausalModel)
        # A large model is read as it was saved, since float32 would double the host's memory for nothing.
        loaded = load_causal(folder, model, torch.float32 if kind is PackedGpt2 or dtype == torch.float32 else "auto")
        tokenizer, context = load_tokenizer(folder, model), position_limit(loaded) or UNSTATED_CONTEXT
        self._encoder = Encoder(tokenizer, context, needs_start=bool(omitted_start(tokenizer, folder)))
        self._network: Network = kind(loaded, dtype, device=place)

    def score(self, pairs: Iterable[Pair]) -> list[PairScore]:
        """Score (set-up, punchline) pairs, in order. Give an empty set-up to score a whole text."""
        return score_pairs(self, list(pairs))


class Encoder:
    """Turns pairs into the token ids of a prefix and a punchline."""

    def __init__(self, tokenizer: Any, context: int, *, needs_start: bool = False) -> None:
        self.tokenizer = tokenizer
        self.context = context
        self.start = tokenizer.bos_token_id if tokenizer.bos_token_id is not None else tokenizer.eos_token_id
        self.automatic_start = [self.start] if needs_start or tokenizer("a")["input_ids"][0] == self.start else []
        """The start token if the model expects it before every text, as Llama does and GPT-2 does not."""
        # A SentencePiece tokenizer puts a space before every text by itself.
        joined, first, second = self.ids(["so what", "so", "what"])
        self.space = "" if joined == first + second else " "
        self.spelling = cache(partial(_spelling, tokenizer))

    def ids(self, texts: list[str]) -> list[list[int]]:
        """Each text's token ids. No special token is added, and none is recognised in the text."""
        if self.tokenizer.is_fast:  # transformers' wrapper would take longer than a GPU does to score the text
            backend = self.tokenizer.backend_tokenizer
            backend.no_padding()
            backend.no_truncation()
            backend.encode_special_tokens = True
            return [encoding.ids for encoding in backend.encode_batch_fast(texts, add_special_tokens=False)]
        options = {"add_special_tokens": False, "split_special_tokens": True, "return_attention_mask": False}
        return self.tokenizer(texts, verbose=False, **options)["input_ids"] if texts else []

    def encode(self, pairs: Sequence[Pair]) -> tuple[list[list[int]], list[list[int]], list[bool]]:
        """Prefixes, punchlines, and which set-ups were cut. A punchline that does not fit is left empty."""
        setups = self.ids([setup.strip() for setup, _ in pairs])
        punchlines = self.ids(
            [
                (self.space if ids and text.strip() else "") + text.strip()
                for ids, (_, text) in zip(setups, pairs, strict=True)
            ]
        )
        prefixes, cut = [], []
        for setup, punchline in zip(setups, punchlines, strict=True):
            if len(punchline) >= self.context:
                punchline.clear()
            room = self.context - len(punchline) - len(self.automatic_start)
            prefix = self.automatic_start + setup[max(len(setup) - room, 0) :]
            prefixes.append(prefix or [self.start])
            cut.append(bool(punchline) and len(setup) > room)
        return prefixes, punchlines, cut

    def spell(self, ids: Sequence[int]) -> list[str]:
        """Each token as text. A character that spans several tokens goes with the last of them."""
        pieces, start = list(map(self.spelling, ids)), 0
        if "\ufffd" in "".join(pieces):
            for end, piece in enumerate(pieces, 1):
                if "\ufffd" in piece:
                    whole = self.tokenizer.decode(ids[start:end], clean_up_tokenization_spaces=False)
                    # The character goes on in the next token. In UTF-8 it has at most four bytes, and so tokens.
                    if whole.endswith("\ufffd") and end - start < 4 and end < len(ids):
                        pieces[end - 1] = ""
                        continue
                    pieces[end - 1] = whole
                start = end
        return pieces


def _spelling(tokenizer: Any, token: int) -> str:
    piece = tokenizer.decode([token], clean_up_tokenization_spaces=False)
    lost_space = tokenizer.convert_ids_to_tokens(token).startswith("▁") and not piece.startswith(" ")
    return f" {piece}" if lost_space else piece


def score_pairs(
    scorer: Scorer, pairs: Sequence[Pair], progress: Progress = no_progress, *, hide_setups: bool = False
) -> list[PairScore]:
    """Score pairs as `Scorer.score` does, with progress.

    With `hide_setups`, the same punchline tokens follow the start token in place of the set-up.
    """
    if not all(not isinstance(pair, str) and len(pair) == 2 for pair in pairs):
        raise HumorError("Give a list of (set-up, punchline) pairs, with an empty set-up for a whole text.")
    encoder = scorer._encoder
    prefixes, punchlines, cut = encoder.encode(pairs)
    if hide_setups:
        prefixes = [[encoder.start]] * len(pairs)
    values = score_ids(scorer._network, prefixes, punchlines, progress)
    entropies, surprisals = values.tolist()
    ends = np.cumsum([len(ids) for ids in punchlines], dtype=int).tolist()
    return [
        PairScore(encoder.spell(ids), entropies[end - len(ids) : end], surprisals[end - len(ids) : end], was_cut)
        for ids, end, was_cut in zip(punchlines, ends, cut, strict=True)
    ]


def summed_surprisals(
    scorer: Scorer, parts: Sequence[tuple[str, str]], progress: Progress = no_progress, *, spaced: bool = False
) -> list[float]:
    """For each (before, words), the surprisal of the words after the start token and what is before them.

    The two are encoded as one text, so a token that reaches into the words counts as theirs. What is before them is cut
    from the left to fit the context. Words that do not fit on their own get NaN. With `spaced` the text follows a
    space, so that its first word has the tokens that it would have further on.
    """
    encoder, prefixes, endings = scorer._encoder, [], []
    space = encoder.space if spaced else ""
    befores = encoder.ids([(space + before.lstrip()).rstrip() for before, _ in parts])
    wholes = encoder.ids([space + (before + words).strip() for before, words in parts])
    for before, whole in zip(befores, wholes, strict=True):
        shared = len(list(takewhile(bool, map(eq, before, whole))))  # how many tokens both start with
        fits = len(whole) - shared < encoder.context
        prefixes.append([encoder.start, *whole[max(len(whole) + 1 - encoder.context, 0) : shared]])
        endings.append(whole[shared:] if fits else [])
    surprisals = score_ids(scorer._network, prefixes, endings, progress)[1].astype(float)
    by_text = np.split(surprisals, np.cumsum([len(ids) for ids in endings])[:-1])
    return [float(token_values.sum()) if len(token_values) else nan for token_values in by_text]


def word_values(
    scorer: Scorer, texts: Sequence[str], words: Sequence[Sequence[Span]], progress: Progress = no_progress
) -> list[np.ndarray]:
    """For each text, the entropy before each word and the summed surprisal of its tokens: (words, 2), in nats.

    The text follows the start token, and is read once. All its values are NaN if it does not fit the context.
    """
    encoder = scorer._encoder
    if not encoder.tokenizer.is_fast:
        raise HumorError("This model's tokenizer cannot place a word. Choose a model with a tokenizer.json.")
    options = {"add_special_tokens": False, "split_special_tokens": True, "return_offsets_mapping": True}
    encoded = encoder.tokenizer(list(texts), verbose=False, **options)
    ids: list[list[int]] = [tokens if len(tokens) < encoder.context else [] for tokens in encoded["input_ids"]]
    values = score_ids(scorer._network, [[encoder.start]] * len(ids), ids, progress)
    by_text, results = np.split(values, np.cumsum([len(tokens) for tokens in ids])[:-1], axis=1), []
    for (entropies, surprisals), offsets, places in zip(by_text, encoded["offset_mapping"], words, strict=True):
        (starts, ends), bounds = np.reshape(offsets, (-1, 2))[: len(entropies)].T, np.reshape(places, (-1, 2))
        inside = (starts < bounds[:, 1:]) & (ends > bounds[:, :1])  # (words, tokens)
        results.append(np.full((len(places), 2), nan))
        if (scored := inside.any(axis=1)).any():
            results[-1][scored] = np.column_stack([entropies[inside.argmax(axis=1)], inside @ surprisals])[scored]
    return results


@torch.inference_mode()
def expectations(scorer: Scorer, pair: Pair, count: int = 5) -> list[list[tuple[str, float]]]:
    """At each of the punchline's tokens, the likeliest tokens with their probabilities."""
    (prefix,), (punchline,), _ = scorer._encoder.encode([pair])
    if not punchline:
        return []
    ids = np.array([prefix + punchline[:-1]])
    top = scorer._network.logits(ids, np.arange(ids.shape[1])[None] >= len(prefix) - 1).softmax(dim=1).topk(count)
    return [
        [(scorer._encoder.spell([token])[0], chance) for token, chance in zip(tokens, chances, strict=True)]
        for tokens, chances in zip(top.indices.tolist(), top.values.tolist(), strict=True)
    ]
