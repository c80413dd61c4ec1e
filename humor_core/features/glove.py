"""Each part's mean word vector, side by side (Xie et al. 2021, section 5.4)."""

from collections.abc import Sequence

import numpy as np

from humor_core.base.texts import Pair
from humor_core.features.context import Context, Values
from humor_core.features.lexical import vectors


def compute(pairs: Sequence[Pair], context: Context) -> Values:
    """(pairs, 2 × dimensions). An unknown word adds zero, and counts."""
    table = vectors.of_context(context)

    def mean(text: str) -> np.ndarray:
        found = table.of(text)
        return found.sum(axis=0) / max(len(found), 1)

    return {"glove": [np.concatenate([mean(setup), mean(punchline)]) for setup, punchline in pairs]}
