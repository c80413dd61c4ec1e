"""How much of a dataset the English resources know."""

from collections.abc import Sequence

from humor_core.features import alliteration
from humor_core.features.context import Context
from humor_core.features.lexical import vectors, wordnet
from humor_core.features.lexical.words import ENGLISH_STOP_WORDS, words

LOW = 0.75
SAMPLE = 200


def _sample(texts: Sequence[str]) -> list[str]:
    """The words of up to `SAMPLE` texts, evenly spread."""
    return [word for text in texts[:: -(-len(texts) // SAMPLE)] for word in words(text[:2000])]


def looks_english(texts: Sequence[str]) -> bool:
    """Whether the texts have about as many stop words as English does. This check spares loading the resources."""
    sample = _sample(texts)
    return sum(word in ENGLISH_STOP_WORDS for word in sample) > 0.3 * len(sample)


def share_known(resource: str, texts: Sequence[str], context: Context) -> float:
    """The share of a sample's words, English stop words counted as known, that the resource has."""
    sample = _sample(texts)
    if resource == "WordNet":
        knows = wordnet.load(context.cache, context.progress).synsets
    else:
        knows = (alliteration.sounds() if resource == "CMUdict" else vectors.of_context(context).rows).__contains__
    return sum(word in ENGLISH_STOP_WORDS or bool(knows(word)) for word in sample) / max(len(sample), 1)
