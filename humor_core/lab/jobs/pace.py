"""How fast a job has lately been going."""

from collections import deque
from typing import NamedTuple

SETTLING_SECONDS = 10
"""How long progress is watched before a job's duration is estimated from it."""
RECENT_SECONDS = 300
"""Long enough to take in a training's pauses for checkpoints, and short enough to notice a change of load."""


class _Mark(NamedTuple):
    seconds: float
    share: float


class Pace:
    """Estimates a job's duration from the progress of its last few minutes."""

    def __init__(self) -> None:
        self._marks: deque[_Mark] = deque()

    def seconds_for_all(self, now: float, share: float) -> float | None:
        """Note the share that is done. Returns how long the whole job would take at the recent pace, if it is known."""
        marks = self._marks
        if marks and share < marks[-1].share:  # a new stage has begun, such as training after a download
            marks.clear()
        if not marks or now - marks[-1].seconds >= 1:
            marks.append(_Mark(now, share))
        while len(marks) > 1 and now - marks[1].seconds >= RECENT_SECONDS:
            marks.popleft()
        seconds, gained = now - marks[0].seconds, share - marks[0].share
        return seconds / gained if seconds > SETTLING_SECONDS and gained > 0 else None
