"""The difference that the set-up makes, in nats for each token: positive where it makes the punchline likelier."""

from collections.abc import Sequence

from humor_core.base.texts import Text
from humor_core.features.context import Context, Values
from humor_core.features.incongruity import scorer_for
from humor_core.features.lm.scorer import score_pairs


def compute(texts: Sequence[Text], context: Context) -> Values:
    """The surprisal of the punchline's tokens after the start token, less their surprisal after the set-up."""
    scorer, pairs = scorer_for(context), [text.pair for text in texts]
    alone = score_pairs(scorer, pairs, context.progress, hide_setups=True)
    set_up = score_pairs(scorer, pairs, context.progress)
    return {"setup_effect": [a.surprisal - b.surprisal for a, b in zip(alone, set_up, strict=True)]}
