"""Keeping an example to one wording, when a query has changed its text or its parts.

Some features read an example's text and others its set-up and punchline, so the two must say the same.
"""

import re
from typing import NamedTuple

from rapidfuzz.distance import Indel, LCSseq

from humor_core.corpus.cells import BadRow
from humor_core.corpus.spans import stands_alone, starts_of

DISAGREEMENT = (
    "its text is not its set-up and punchline. Leave out one or the other, or choose with ‹text›, "
    "or with ‹setup› and ‹punchline›"
)
ANOTHER_TEXT = "its new text has little in common with its set-up and punchline. Leave those two out of the query"
COMPARED_CHARACTERS = 300
CUTS_TRIED = 60
LEAST_SHARED = 0.7
"""A text that has less than this share of the shorter one's characters in common with a pair is another text."""


class Wording(NamedTuple):
    """An example's whole text and its two parts, each None where a row does not have it."""

    text: str | None
    setup: str | None
    punchline: str | None

    @property
    def parts(self) -> tuple[str, str]:
        return self.setup or "", self.punchline or ""

    @property
    def is_pair(self) -> bool:
        return self.setup is not None or self.punchline is not None

    def joined(self, gap: str = " ") -> str:
        return gap.join(filter(None, self.parts))

    def differs_only_in_spaces(self) -> bool:
        """Whether the text is the two parts, but for white space."""
        return _unspaced(self.text or "") == _unspaced(self.joined())

    def agrees(self) -> bool:
        """Whether the text holds both parts in their order, and else only spaces and signs, such as a separator."""
        if self.text == self.joined():
            return True
        text, (setup, punchline) = _unspaced(self.text or ""), map(_unspaced, self.parts)
        start, second_start = text.find(setup), text.rfind(punchline)
        rest = text[:start] + text[start + len(setup) : second_start] + text[second_start + len(punchline) :]
        return 0 <= start <= second_start - len(setup) and not any(map(str.isalnum, rest))


def follow_change(wording: Wording, before: Wording) -> Wording:
    """Carry a change of the text over to the parts, or one of the parts over to the text."""
    if wording.text is None or not wording.is_pair:
        return wording
    text_changed, parts_changed = wording.text != before.text, wording.parts != before.parts
    if parts_changed and (text_changed or not before.is_pair) and wording.differs_only_in_spaces():
        return wording
    if text_changed and parts_changed:
        raise BadRow(DISAGREEMENT)
    if parts_changed:
        return wording._replace(text=wording.joined(_gap_of(before)))
    return _cut_like(wording.text, before) if text_changed else wording


def moved_span(span: tuple[int, int], old_text: str, new_text: str) -> tuple[int, int] | None:
    """Where marked words stand in a changed text. None if they are gone, or if their place cannot be told."""
    start, end = span
    words = old_text[start:end]
    if new_text[:end] == old_text[:end] and not new_text[end : end + 1].isalnum():
        return span
    old_starts, new_starts = starts_of(words, old_text), starts_of(words, new_text)
    if new_text.endswith(old_text[start:]):
        new_start = start + len(new_text) - len(old_text)
    elif len(old_starts) == len(new_starts) and start in old_starts:
        new_start = new_starts[old_starts.index(start)]
    else:
        return None
    moved = new_start, new_start + len(words)
    return moved if stands_alone(new_text, *moved) or not stands_alone(old_text, *span) else None


def _gap_of(pair: Wording) -> str:
    """The white space between the parts in a pair's text."""
    text, (setup, punchline) = pair.text or "", pair.parts
    gap = text[len(setup) : len(text) - len(punchline)]
    return gap if setup and text == setup + gap + punchline and not gap.strip() else " "


def _cut_like(text: str, pair: Wording) -> Wording:
    """A changed text, cut where its two parts are most like those of the pair."""
    setup, punchline = pair.parts
    if not text.strip():
        return Wording("", None, None)
    if not setup or text.endswith(punchline):
        place = len(text.removesuffix(punchline)) if setup else 0
    elif text.startswith(setup + _gap_of(pair)):
        place = len(setup)
    else:
        place = _likeliest_cut(text, pair)
    return Wording(text, text[:place].strip(), text[place:].strip())


def _likeliest_cut(text: str, pair: Wording) -> int:
    """The place in a changed text at which its two sides need the fewest edits to become the pair's parts."""
    setup, punchline = pair.parts
    old, new = (wording[:COMPARED_CHARACTERS].casefold() for wording in (pair.joined(), text))
    if LCSseq.similarity(old, new) < LEAST_SHARED * min(len(old), len(new)):
        raise BadRow(ANOTHER_TEXT)

    def edits(place: int) -> int:
        before, after = text[max(place - COMPARED_CHARACTERS, 0) : place], text[place : place + COMPARED_CHARACTERS]
        sides = (setup[-COMPARED_CHARACTERS:], before), (punchline[:COMPARED_CHARACTERS], after)
        return sum(Indel.distance(part.casefold(), side.strip().casefold()) for part, side in sides)

    places = [word.start() for word in re.finditer(r"\S+" if _gap_of(pair) else r"\S", text)] + [len(text)]
    expected = len(text) * len(setup) / len(pair.joined())
    return min(sorted(places, key=lambda place: abs(place - expected))[:CUTS_TRIED], key=edits)


def _unspaced(text: str) -> str:
    return "".join(text.split())
