"""A spec's errors carry keys, which the form words in its own way."""

import re

import pytest

from humor_core import specs
from humor_core.base import wording
from humor_core.base.errors import SpecError
from tests.labs import ROOT
from tests.samples import TFIDF, spec
from webapp.spec_form import labels

STACK = {"name": "stack", "method": "stack", "members": ["tfidf"], "fit_on": "dev"}


@pytest.mark.parametrize(
    ("raw", "in_a_file", "in_the_form"),
    [
        (
            spec("data", TFIDF, STACK),
            "is fit on development data. Use train and test with dev or dev_fraction",
            "Is fit on development data. Under “How to test”, choose a fixed test set and development examples.",
        ),
        (
            spec("data", TFIDF, train="train"),
            "train needs either test or test_fraction",
            "Train needs either test or “Test share”.",
        ),
    ],
)
def test_each_reader_gets_the_fix_in_their_own_terms(raw, in_a_file, in_the_form):
    with pytest.raises(SpecError) as error:
        specs.parse(raw)
    (problem,) = error.value.problems.values()
    assert wording.for_command(problem) == wording.for_api(problem) == wording.for_page(problem) == in_a_file
    assert labels.of_problem(problem) == in_the_form


def test_a_users_text_in_a_message_is_left_as_it_is():
    problem = 'test_fraction holds text, so ‹spec.choose_kind|give { "extra.a › b" = "classes" }›'
    assert wording.for_command(problem) == 'test_fraction holds text, so give { "extra.a › b" = "classes" }'
    assert labels.of_problem(problem) == "Test_fraction holds text, so choose that kind under “What to predict”."


def test_the_form_has_words_for_each_fix_and_for_no_other():
    source = "".join(path.read_text() for path in (ROOT / "humor_core").rglob("*.py"))
    assert set(re.findall(r"‹spec\.(\w+)\|", source)) == set(labels.FIXES)
