"""How a long computation reports its progress."""

from collections.abc import Callable

Progress = Callable[[float | None, str], None]
"""Takes the share of the work that is done, where known, and what is happening. May raise to stop it."""


def no_progress(share: float | None, message: str) -> None:
    """The `Progress` of a caller who does not watch."""
