"""Surface cues: what a text looks like, whatever it means. They are a dataset's likely shortcuts."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from humor_core.base.texts import Text

_ASKS = re.compile(r"\?[\s\"'”’)!]*$")
_HASHTAG = re.compile(r"(?<!\w)#\w")
_LINK = re.compile(r"https?://|www\.")
_QUOTE = re.compile('["“”«»]')

CUES: dict[str, Callable[[Text], float]] = {
    "the set-up ends with a question mark": lambda t: bool(_ASKS.search(t.setup or "")),
    "ends with a question mark": lambda t: bool(_ASKS.search(t.text[-20:])),
    "has a question mark": lambda t: "?" in t.text,
    "has an exclamation mark": lambda t: "!" in t.text,
    "ends with a full stop": lambda t: t.text.rstrip().endswith("."),
    "starts with a dash": lambda t: t.text.lstrip().startswith(("-", "–", "—")),
    "has quotation marks": lambda t: bool(_QUOTE.search(t.text)),
    "has a hashtag": lambda t: bool(_HASHTAG.search(t.text)),
    "has a link": lambda t: bool(_LINK.search(t.text)),
    "has a line break": lambda t: "\n" in t.text.strip(),
    "share of capitals": lambda t: sum(map(str.isupper, t.text)) / max(len(t.text), 1),
    "words": lambda t: len(t.text.split()),
    "words in the punchline": lambda t: len(t.pair[1].split()),
}
NAMES = list(CUES)
FLAGS = NAMES.index("share of capitals")
"""The cues before this position are 0 or 1."""
LENGTHS = slice(NAMES.index("words"), None)


def cues(texts: Sequence[Text]) -> np.ndarray:
    """(texts, cues), in the order of `NAMES`."""
    return np.array([[cue(text) for cue in CUES.values()] for text in texts], dtype=float).reshape(-1, len(CUES))


def describe_cut(cue: int, threshold: float, above: bool) -> str:
    """The rule's condition for a joke, in words."""
    if cue < FLAGS:
        return NAMES[cue] if above else f"not: {NAMES[cue]}"
    return f"{NAMES[cue]} {'>' if above else '≤'} {threshold:{'.0f' if threshold >= 1 else '.3g'}}"
