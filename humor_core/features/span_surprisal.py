"""How surprising the marked words are, in nats."""

from collections.abc import Sequence

import numpy as np

from humor_core.base.texts import Pair
from humor_core.features.context import Context, Values
from humor_core.features.incongruity import scorer_for
from humor_core.features.lm.scorer import summed_surprisals


def compute(pairs: Sequence[Pair], context: Context) -> Values:
    """The sum over the span's tokens, after the start token and all the text before them. NaN without a span."""
    parts = {at: around[:2] for at, text in enumerate(context.texts) if (around := text.around_span)}
    values = np.full(len(pairs), np.nan)
    if parts:
        values[list(parts)] = summed_surprisals(scorer_for(context), list(parts.values()), context.progress)
    return {"span_surprisal": values}
