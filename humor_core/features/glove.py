"""Each part's mean word vector, side by side (Xie et al. 2021, section 5.4)."""

from collections.abc import Sequence

import numpy as np

from humor_core.base.texts import Text
from humor_core.features.context import Context, Values
from humor_core.features.lexical import vectors


def compute(texts: Sequence[Text], context: Context) -> Values:
    """The two parts' mean vectors: (texts, 2 × dimensions). An unknown word counts as a vector of zeros."""
    table = vectors.of_context(context)

    def mean(text: str) -> np.ndarray:
        word_vectors = table.of(text)
        return word_vectors.sum(axis=0) / max(len(word_vectors), 1)

    return {"glove": [np.concatenate([mean(part) for part in text.pair]) for text in texts]}
