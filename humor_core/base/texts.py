"""What every feature and method reads, and how they report back."""

from collections.abc import Callable
from typing import NamedTuple

Pair = tuple[str, str]
"""A set-up and a punchline. A text that is not a pair has an empty set-up."""

Progress = Callable[[float | None, str], None]
"""Takes the share of the work that is done, where known, and what is happening. May raise to stop it."""


def no_progress(share: float | None, message: str) -> None:
    """The `Progress` of a caller who does not watch."""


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
