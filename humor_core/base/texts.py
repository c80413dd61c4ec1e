"""What every feature and method reads."""

from typing import NamedTuple

Pair = tuple[str, str]
"""A set-up and a punchline. A text that is not a pair has an empty set-up."""


class Text(NamedTuple):
    """An example's words. `setup` and `punchline` are None unless it is a pair."""

    text: str
    setup: str | None = None
    punchline: str | None = None

    @property
    def pair(self) -> Pair:
        return ("", self.text) if self.punchline is None else (self.setup or "", self.punchline)

    @classmethod
    def of_pair(cls, setup: str, punchline: str) -> "Text":
        return cls(f"{setup} {punchline}" if setup else punchline, setup, punchline)
