"""One pair's scores, token by token. The web process reads these, so they are apart from the model's code."""

from humor_core.base.records import Record


class ExplainedToken(Record):
    """One token of a punchline, with its entropy and surprisal in nats."""

    token: str
    entropy: float
    surprisal: float
    expected: list[tuple[str, float]]
    """The likeliest tokens in its place, with their probabilities."""


class Explanation(Record):
    """A pair's scores with their tokens, and whether the set-up was cut to fit the model's context."""

    uncertainty: float
    surprisal: float
    tokens: list[ExplainedToken]
    setup_cut: bool
