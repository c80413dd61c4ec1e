"""What the lab lends to a method that asks a language model: a store of answers, and the operator's server."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import JsonValue


@dataclass(frozen=True)
class Server:
    """The address of an OpenAI-compatible server, and how to call it. `seconds` is the time limit of one call."""

    url: str = field(repr=False)
    key: str | None = field(default=None, repr=False)
    seconds: float = 60
    retries: int = 6
    concurrency: int = 4


class Answers:
    """A store of a model's answers, each under a key that covers all that it depends on.

    This one lives in memory. The lab's subclass keeps them in the database.
    """

    def __init__(self) -> None:
        self._kept: dict[str, JsonValue] = {}

    def get(self, keys: Sequence[str]) -> dict[str, JsonValue]:
        """Return the answers that are stored under any of these keys."""
        return {key: self._kept[key] for key in keys if key in self._kept}

    def put(self, answers: Mapping[str, JsonValue]) -> None:
        self._kept |= answers
