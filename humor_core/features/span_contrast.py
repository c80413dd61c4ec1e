"""The marked words against their alternative (He, Peng and Liang 2019).

S(c) = log p(c with the alternative) − log p(c as written), in nats, after the start token and a space. A window
starts in the middle of a text, where words follow spaces, and the whole text is read alike.
"""

import re
from collections.abc import Sequence

import numpy as np

from humor_core.base.texts import Text
from humor_core.features.context import Context, Values
from humor_core.features.incongruity import scorer_for
from humor_core.features.lm.scorer import summed_surprisals

WINDOW_WORDS = 2
_NEAR = re.compile(rf"\S*(?:\s+\S+){{0,{WINDOW_WORDS}}}")
"""What is joined to the span, such as a comma, and then the words of the window."""


def compute(texts: Sequence[Text], context: Context) -> Values:
    """`span_contrast` is S of the whole text, and `local_global_ratio` is S of the window over that.

    The ratio is −1 unless both are positive. Both features are NaN without a span and an alternative.
    """
    readings = {at: variants for at, text in enumerate(texts) if (variants := _readings(text))}
    surprisals = np.full((len(texts), 4), np.nan)
    if distinct := list(dict.fromkeys(reading for variants in readings.values() for reading in variants)):
        sums = summed_surprisals(
            scorer_for(context), [("", reading) for reading in distinct], context.progress, spaced=True
        )
        of_reading = dict(zip(distinct, sums, strict=True))
        surprisals[list(readings)] = [[of_reading[reading] for reading in variants] for variants in readings.values()]
    whole, local = (surprisals[:, ::2] - surprisals[:, 1::2]).T
    ratio = np.divide(local, whole, out=np.where(np.isnan(whole), np.nan, -1), where=(whole > 0) & (local > 0))
    return {"span_contrast": whole, "local_global_ratio": ratio}


def _readings(text: Text) -> list[str]:
    """The whole text as written and with the alternative, and then the same of the window."""
    if text.around_span is None or text.alternative is None:
        return []
    before, span, after = text.around_span
    contexts = (before, after), (_near(before[::-1])[::-1], _near(after))
    return [(left + words + right).strip() for left, right in contexts for words in (span, text.alternative)]


def _near(side: str) -> str:
    """The part of the window that lies in the text on one side of the span, which must start at the span."""
    return next(_NEAR.finditer(side))[0]
