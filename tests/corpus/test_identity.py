import pytest

from humor_core.corpus.duplicates.identity import identity


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Why? Because!", "why because"),
        ("It's a STRAßE…", "its a  strasse"),
        ("Ｃａｆé", "cafe\u0301"),
        ("😂 😂", "😂😂"),
    ],
)
def test_case_signs_and_white_space_make_no_other_text(one, other):
    assert identity(one) == identity(other)


@pytest.mark.parametrize(
    ("one", "other"), [("1 duck", "2 duck"), ("año", "ano"), ("कल", "काल"), ("😂", "😭"), ("❤️", "☀️"), ("?", "!")]
)
def test_digits_marks_and_texts_of_signs_alone_stay_apart(one, other):
    assert identity(one) != identity(other)
