"""Ambiguity: log of the product of the words' WordNet sense counts (Xie et al. 2021, equation 6)."""

from collections.abc import Sequence
from math import log

from humor_core.base.texts import Pair
from humor_core.features.context import Context, Values
from humor_core.features.lexical import wordnet
from humor_core.features.lexical.words import words


def compute(pairs: Sequence[Pair], context: Context) -> Values:
    reader = wordnet.load(context.cache, context.progress)
    texts = [words(" ".join(pair)) for pair in pairs]
    logs = {word: log(len(reader.synsets(word)) or 1) for word in {word for text in texts for word in text}}
    return {"ambiguity": [sum(logs[word] for word in text) for text in texts]}
