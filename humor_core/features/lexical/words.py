"""Words, as the English baselines see them."""

import re

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

WORD = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)*")


def words(text: str) -> list[str]:
    """A text's words: lower-cased runs of letters, with inner apostrophes, straight or curly."""
    return WORD.findall(text.lower().replace("’", "'"))


def content_words(text: str) -> list[str]:
    """The distinct words that are not stop words, in order."""
    return [word for word in dict.fromkeys(words(text)) if word not in ENGLISH_STOP_WORDS]
