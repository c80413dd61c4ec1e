"""What a reviewer would ask of a result, whether or not the user did."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from humor_core.evaluation import metrics
from humor_core.evaluation.conclusions.verdicts import Verdicts

LARGE_SHORTCUT = 0.2
"""A shortcut is large if it goes this share of the way from chance to a perfect score."""
CHANCE_GAIN, CHANCE_LIMIT = 0.15, 0.5
"""A system is at chance on a test set if it keeps less than the first share of its gain over chance at home, and its
interval rules out the second share. A small test set can therefore leave the question open."""

Transfer = Literal["better", "at chance", "below chance", "worse", "no clear difference"]


class OneAnswer(NamedTuple):
    """These systems give every test row the same answer. It is None if it differs between their runs."""

    answer: str | None
    systems: list[str]


class Shortcut(NamedTuple):
    """A control that reads only the surface of the texts, and yet beats chance."""

    control: str
    is_large: bool


def one_answers(verdicts: Verdicts) -> Iterator[OneAnswer]:
    constant = verdicts.evidence.constant
    real = [system.name for system in verdicts.scored if system.name in constant and not system.control]
    for answer in dict.fromkeys(constant[name] for name in real):
        yield OneAnswer(answer, [name for name in real if constant[name] == answer])


def shortcut(verdicts: Verdicts) -> Shortcut | None:
    """The surface control that beats chance. A single cue goes before all cues together, unless only those go far.

    By F1, a rule that almost always says "joke" scores well on any data, and so a high score alone is no shortcut.
    """
    if (chance := verdicts.chance) is None:
        return None
    least, most = metrics.bounds(verdicts.metric.name)
    room = (most if metrics.gain(verdicts.metric.name) > 0 else -least) - verdicts.merit(chance)
    found = [
        Shortcut(name, verdicts.merit(name) - verdicts.merit(chance) >= LARGE_SHORTCUT * room)
        for name in verdicts.controls
        if (test := verdicts.compare(name, chance)) and test.verdict == "better"
    ]
    return max(found, key=lambda cue: (cue.is_large, verdicts.plan.system(cue.control).reads_one_cue), default=None)


def transfer(system: str, home: Verdicts, away: Verdicts) -> Transfer | None:
    """How a system stands against the controls on another test set. None if it was not compared with one there."""
    if not away.controls or (test := away.compare(system, away.controls[0])) is None:
        return None
    if test.verdict == "better" or home.chance is None or away.chance is None:
        return test.verdict
    if system in away.evidence.above_chance:  # where nine in ten are jokes, Majority is as accurate as a good system
        return test.verdict
    at_home, here = home.compare(system, home.chance), away.compare(system, away.chance)
    if here and here.verdict == "worse":
        return "below chance"
    if at_home and at_home.verdict == "better" and here and here.verdict != "better":
        sign, gain = metrics.gain(home.metric.name), abs(at_home.difference)
        limit = here.high if sign > 0 else here.low
        if limit is not None and sign * limit < CHANCE_LIMIT * gain and sign * here.difference < CHANCE_GAIN * gain:
            return "at chance"
    return test.verdict
