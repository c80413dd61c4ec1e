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
    "the set-up ends with a question mark": lambda example: bool(_ASKS.search(example.setup or "")),
    "ends with a question mark": lambda example: bool(_ASKS.search(example.text[-20:])),
    "has a question mark": lambda example: "?" in example.text,
    "has an exclamation mark": lambda example: "!" in example.text,
    "ends with a full stop": lambda example: example.text.rstrip().endswith("."),
    "starts with a dash": lambda example: example.text.lstrip().startswith(("-", "–", "—")),
    "has quotation marks": lambda example: bool(_QUOTE.search(example.text)),
    "has a hashtag": lambda example: bool(_HASHTAG.search(example.text)),
    "has a link": lambda example: bool(_LINK.search(example.text)),
    "has a line break": lambda example: "\n" in example.text.strip(),
    "share of capitals": lambda example: sum(map(str.isupper, example.text)) / max(len(example.text), 1),
    "words": lambda example: len(example.text.split()),
    "words in the punchline": lambda example: len(example.pair[1].split()),
}
NAMES = list(CUES)
FLAGS = NAMES.index("share of capitals")
"""The cues before this position are 0 or 1."""
LENGTHS = slice(NAMES.index("words"), None)


def cues(texts: Sequence[Text]) -> np.ndarray:
    """Measure each text's surface cues: (texts, cues), in the order of `NAMES`."""
    return np.array([[cue(text) for cue in CUES.values()] for text in texts], dtype=float).reshape(-1, len(CUES))


def describe_cut(cue: int, threshold: float, above: bool) -> str:
    """Put a threshold on one cue into words, as the condition under which a text counts as a joke."""
    if cue < FLAGS:
        return NAMES[cue] if above else f"not: {NAMES[cue]}"
    return f"{NAMES[cue]} {'>' if above else '≤'} {threshold:{'.0f' if threshold >= 1 else '.3g'}}"
