"""What the lab lends to a method that asks a language model: a store of answers, and the operator's server."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import JsonValue


@dataclass(frozen=True)
class Server:
    url: str = field(repr=False)
    key: str | None = field(default=None, repr=False)
    seconds: float = 60
    retries: int = 6
    concurrency: int = 4


class Answers:
    """Answers by a key that covers all that they depend on. These last as long as the object; the lab's are stored."""

    def __init__(self) -> None:
        self._kept: dict[str, JsonValue] = {}

    def get(self, keys: Sequence[str]) -> dict[str, JsonValue]:
        """Those that it has."""
        return {key: self._kept[key] for key in keys if key in self._kept}

    def put(self, answers: Mapping[str, JsonValue]) -> None:
        self._kept |= answers
