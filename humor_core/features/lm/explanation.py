"""One pair's scores, token by token. The web process reads these, so they are apart from the model's code."""

from humor_core.base.records import Record


class ExplainedToken(Record):
    token: str
    entropy: float
    surprisal: float
    expected: list[tuple[str, float]]
    """The likeliest tokens in its place, with their probabilities."""


class Explanation(Record):
    uncertainty: float
    surprisal: float
    tokens: list[ExplainedToken]
    setup_cut: bool
