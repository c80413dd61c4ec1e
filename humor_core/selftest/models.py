"""Models with random weights, and texts of made-up words for them, so that nothing needs a download."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers

from humor_core.base.texts import Pair
from humor_core.methods.bert.loop import Schedule
from humor_core.methods.bert.network import Head, Tokens, with_heads
from humor_core.methods.bert.training import Trainer

SPECIAL_TOKENS = {"pad_token": "[PAD]", "unk_token": "[UNK]", "bos_token": "[BOS]"}
HEADS = [Head("label", ("0", "1"))]
PART_LENGTHS = range(4, 16)
"""The tokens in a set-up or a punchline, about as in short jokes."""
KINDS = {
    "gpt2": transformers.AutoModelForCausalLM,
    "llama": transformers.AutoModelForCausalLM,
    "bert": transformers.AutoModel,
}


class Size(NamedTuple):
    width: int
    layers: int
    vocabulary: int


SMALL, BASE = Size(128, 2, 2000), Size(768, 12, 50257)
"""BASE is the size of GPT-2, and but for the vocabulary that of BERT."""


def save(folder: Path, family: str, size: Size = SMALL, **settings: Any) -> Path:
    """Save a model of a family in `KINDS`, with its tokenizer. The same arguments give the same weights."""
    config = transformers.AutoConfig.for_model(
        family,
        hidden_size=size.width,
        intermediate_size=4 * size.width,
        num_hidden_layers=size.layers,
        num_attention_heads=size.width // 64,
        vocab_size=size.vocabulary,
        pad_token_id=0,
        bos_token_id=2,
        eos_token_id=2,
        **settings,
    )
    torch.manual_seed(0)
    KINDS[family].from_config(config).save_pretrained(folder)
    tokens = [*SPECIAL_TOKENS.values(), *(f"w{number}" for number in range(len(SPECIAL_TOKENS), size.vocabulary))]
    backend = Tokenizer(models.WordLevel({token: number for number, token in enumerate(tokens)}, "[UNK]"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **SPECIAL_TOKENS).save_pretrained(folder)
    return folder


def random_ids(count: int, lengths: range, seed: int, size: Size = SMALL) -> list[list[int]]:
    """The token ids of so many texts, whose lengths are drawn evenly from `lengths`."""
    random = np.random.default_rng(seed)
    drawn = random.integers(lengths.start, lengths.stop, count)
    return [random.integers(len(SPECIAL_TOKENS), size.vocabulary, length).tolist() for length in drawn]


def spelled(ids: list[int]) -> str:
    """The text that has these token ids."""
    return " ".join(f"w{number}" for number in ids)


def pairs(count: int, size: Size = SMALL) -> list[Pair]:
    """So many set-ups, each with a punchline."""
    setups, punchlines = (map(spelled, random_ids(count, PART_LENGTHS, seed, size)) for seed in (0, 1))
    return list(zip(setups, punchlines, strict=True))


def trainer(folder: Path, device: str, count: int, schedule: Schedule, size: Size = SMALL) -> Trainer:
    """A trainer of the BERT in `folder`, on texts of a tweet's length whose opening tokens give the label away."""
    texts = random_ids(count, range(3, 42), seed=2, size=size)
    examples = [Tokens([2, *[3 + at % 2] * 4, *ids]) for at, ids in enumerate(texts)]
    torch.manual_seed(0)
    model = with_heads(folder, HEADS).to(device)
    return Trainer(model, HEADS, examples, np.arange(count)[:, None] % 2.0, schedule)
