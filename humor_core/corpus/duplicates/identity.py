"""When two texts are the same text, for folds and leak checks. The feature cache compares exact inputs instead."""

import unicodedata

import regex

# Marks are kept, since many scripts write their vowels with them. Those that only style an emoji are not.
_SIGNS = regex.compile(r"[^\p{L}\p{N}\p{Mn}\p{Mc}]+|\p{Variation_Selector}")


def identity(text: str) -> str:
    """The text without its case, white space and punctuation. One that has only punctuation or emoji keeps those."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return _SIGNS.sub("", folded) or "".join(folded.split())
