import pytest

from humor_core.corpus.cells import BadRow
from humor_core.corpus.rewording import Wording, follow_change, moved_span

PAIR = Wording("Why a duck? It quacks lol", "Why a duck?", "It quacks lol")


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, PAIR),
        ({"punchline": "It quacks"}, ("Why a duck? It quacks", "Why a duck?", "It quacks")),
        ({"setup": "Why?"}, ("Why? It quacks lol", "Why?", "It quacks lol")),
        ({"text": "Why a duck? It quacks"}, ("Why a duck? It quacks", "Why a duck?", "It quacks")),
        ({"text": "Why duck? It quacks lol"}, ("Why duck? It quacks lol", "Why duck?", "It quacks lol")),
        ({"text": "why a duck it quacks"}, ("why a duck it quacks", "why a duck", "it quacks")),
        ({"text": "Why? So", "setup": "Why?", "punchline": "So"}, ("Why? So", "Why?", "So")),
    ],
)
def test_the_column_that_changed_is_followed(change, expected):
    assert follow_change(PAIR._replace(**change), PAIR) == expected


def test_a_line_break_between_the_parts_is_kept():
    before = Wording("Why?\nSo lol", "Why?", "So lol")
    assert follow_change(before._replace(punchline="So"), before).text == "Why?\nSo"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"text": "Why a duck? It quacks", "punchline": "It swims"}, "is not its set-up and punchline"),
        ({"text": "The council meets on Monday."}, "has little in common"),
    ],
)
def test_two_wordings_that_disagree_are_refused(change, cause):
    with pytest.raises(BadRow, match=cause):
        follow_change(PAIR._replace(**change), PAIR)


@pytest.mark.parametrize(
    ("text", "agrees"),
    [("Why? So.", True), ("Why?So.", True), ("Why? ||| So.", True), ("Why? So. lol", False), ("So. Why?", False)],
)
def test_a_text_agrees_with_its_parts_if_only_signs_are_added(text, agrees):
    assert Wording(text, "Why?", "So.").agrees() is agrees


@pytest.mark.parametrize(
    ("new_text", "span"),
    [
        ("lol a duck", (6, 10)),
        ("a duck quacks", (2, 6)),
        ("lol a goose quacks", None),
        ("a duck duck", None),
        ("duck, a duck quacks", (8, 12)),
        ("a duckling quacks", None),
    ],
)
def test_marked_words_move_with_the_text_or_lose_their_mark(new_text, span):
    assert moved_span((6, 10), "lol a duck quacks", new_text) == span
