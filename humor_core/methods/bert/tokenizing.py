"""Texts as an encoder reads them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from humor_core.base.errors import HumorError
from humor_core.base.pretrained import load_tokenizer, token_limit
from humor_core.base.texts import Text
from humor_core.base.words import words_of
from humor_core.methods.bert import word_layer
from humor_core.methods.bert.network import Tokens
from humor_core.specs import methods


def tokenizer_for(model: Any, folder: Path, options: methods.Bert) -> Any:
    """Load a pretrained model's tokenizer, set to cut texts at the system's length."""
    tokenizer = load_tokenizer(folder, options.model)
    if tokenizer.pad_token_id is None:
        raise HumorError(f"{options.model!r} has no padding token. Choose an encoder such as BERT.")
    if options.scores_words and not tokenizer.is_fast:
        raise HumorError(f"The tokenizer of {options.model!r} cannot place a word. Choose one with a tokenizer.json.")
    tokenizer.model_max_length = token_limit(model, tokenizer, options.max_length)
    return tokenizer


def as_segments(tokenizer: Any, texts: Sequence[Text], *, line_breaks: bool, mark_span: bool = False) -> list[Tokens]:
    """Tokenize the texts, each as one segment or two."""
    inputs = [
        [part.replace("\n", " ¶ ") if line_breaks else part for part in _segments(text, mark_span)] for text in texts
    ]
    encoded = tokenizer(
        [tuple(parts) if len(parts) == 2 else parts[0] for parts in inputs], truncation=True, split_special_tokens=True
    )
    segments = encoded.get("token_type_ids") or [None] * len(texts)
    return [Tokens(*example) for example in zip(encoded["input_ids"], segments, strict=True)]


def _segments(text: Text, mark_span: bool) -> Sequence[str]:
    """A pair's two parts, or with `mark_span` the whole text with braces around its span, and then any alternative."""
    if not mark_span or text.around_span is None:
        return text.pair if text.setup else [text.text]
    before, span, after = text.around_span
    marked = f"{before}{{ {span} }}{after}"
    return [marked, text.alternative] if text.alternative else [marked]


def with_words(tokenizer: Any, texts: Sequence[Text], *, line_breaks: bool) -> list[Tokens]:
    """Tokenize each text as one segment, and find the first token of each of its words."""
    wholes = [text.text.replace("\n", "¶") if line_breaks else text.text for text in texts]
    encoded = tokenizer(wholes, truncation=True, split_special_tokens=True, return_offsets_mapping=True)
    segments = encoded.get("token_type_ids") or [None] * len(texts)
    return [
        Tokens(ids, its_segments, word_layer.first_tokens(offsets, words_of(text)))
        for text, ids, its_segments, offsets in zip(
            texts, encoded["input_ids"], segments, encoded["offset_mapping"], strict=True
        )
    ]
