"""How surprising the marked words are, in nats."""

from collections.abc import Sequence

import numpy as np

from humor_core.base.texts import Text
from humor_core.features.context import Context, Values
from humor_core.features.incongruity import scorer_for
from humor_core.features.lm.scorer import summed_surprisals


def compute(texts: Sequence[Text], context: Context) -> Values:
    """Sum the surprisal of each span's tokens, given the start token and the text before them. NaN without a span."""
    parts = {at: around[:2] for at, text in enumerate(texts) if (around := text.around_span)}
    values = np.full(len(texts), np.nan)
    if parts:
        values[list(parts)] = summed_surprisals(scorer_for(context), list(parts.values()), context.progress)
    return {"span_surprisal": values}
