"""Ambiguity: log of the product of the words' WordNet sense counts (Xie et al. 2021, equation 6)."""

from collections.abc import Sequence
from math import log

from humor_core.base.texts import Text
from humor_core.features.context import Context, Values
from humor_core.features.lexical import wordnet
from humor_core.features.lexical.words import words


def compute(texts: Sequence[Text], context: Context) -> Values:
    """Sum the logs of each text's sense counts. A word that WordNet lacks counts as having one sense."""
    reader = wordnet.load(context.cache, context.progress)
    words_by_text = [words(" ".join(text.pair)) for text in texts]
    logs = {word: log(len(reader.synsets(word)) or 1) for word in set().union(*words_by_text)}
    return {"ambiguity": [sum(logs[word] for word in text_words) for text_words in words_by_text]}
