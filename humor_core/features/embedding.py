"""A frozen encoder's vectors of the text, the set-up or the punchline."""

from collections.abc import Sequence

import numpy as np

from humor_core.base import hub
from humor_core.base.loaded import Recent
from humor_core.base.texts import Pair, Text
from humor_core.features.context import Context, Values
from humor_core.features.encoder import Encoder, Passage, Reading

_encoders: Recent[Encoder] = Recent()


def compute(pairs: Sequence[Pair], context: Context) -> Values:
    """(pairs, numbers): for each part in `of`, each of its layers."""
    options = context.options

    def load() -> Encoder:
        folder = hub.fetch(options.model, options.revision, context.progress)
        context.progress(None, f"loading {options.model}")
        return Encoder(folder, options.model, context.device)

    encoder = _encoders.get((options.model, options.revision, context.device), load)
    wanted = [[_passage(pair, part) for part in options.of] for pair in pairs]
    reading = Reading(options.layers, options.pooling, options.prefix)
    vectors = encoder.embed((passage for own in wanted for passage in own), reading, context.progress)
    return {"embedding": [np.concatenate([vectors[passage] for passage in own]) for own in wanted]}


def _passage(pair: Pair, part: str) -> Passage:
    setup, punchline = pair
    return Passage({"text": Text.of_pair(*pair).text, "setup": setup, "punchline": punchline}[part])
