import pytest

from humor_core.base.rounding import fixed, percent
from humor_core.evaluation.result import Comparison
from humor_core.evaluation.summaries import Separation
from humor_core.render.phrases import evidence_of, p_value


def evidence(**figures):
    names = {"system": "stack", "reference": "svm", "test_dataset": "jokes", "target": "label", "metric": "f1"}
    usual = {"difference": 0.01, "low": 0, "high": 0.02, "p": 0.08, "p_unadjusted": 0.08, "detectable": 0.031}
    counts = {"differing_groups": 50, "runs": 1, "planned_runs": 1}
    return evidence_of(Comparison(**names, **usual | figures, **counts, verdict="no clear difference"))


@pytest.mark.parametrize(
    ("unadjusted", "words"),
    [
        (0.08, ", p = 0.08."),
        (0.06, ", corrected p = 0.08."),
        (0.02, "corrected p = 0.08 (p = 0.02 before correction)."),
    ],
)
def test_a_corrected_p_value_is_named_as_such(unadjusted, words):
    assert words in evidence(p_unadjusted=unadjusted)


def test_a_test_that_finds_nothing_says_what_it_could_have_found():
    assert evidence().endswith("could have shown a difference of about 0.03")
    assert evidence(detectable=None).endswith("too few to show a difference of any size")


def test_a_difference_that_rounds_to_nothing_has_no_minus():
    assert "difference +0.000" in evidence(difference=-1e-17, low=-0.02)


@pytest.mark.parametrize(
    ("value", "digits", "text"),
    [(0.125, 2, "0.13"), (0.145, 2, "0.15"), (0.5445 - 1e-16, 3, "0.545"), (-0.125, 2, "-0.13"), (2.5, 0, "3")],
)
def test_a_half_is_rounded_up(value, digits, text):
    assert fixed(value, digits) == text


def test_shares_and_p_values_are_rounded_half_up_too():
    assert (percent(0.125), p_value(0.125), p_value(0.0145)) == ("13%", "p = 0.13", "p = 0.015")


def test_a_p_value_never_reads_as_the_level_unless_it_is():
    assert [p_value(p) for p in (0.04996, 0.0500004, 0.05)] == ["p = 0.04996", "p = 0.0500004", "p = 0.05"]


@pytest.mark.parametrize(
    ("overall", "without", "reflects"), [(0.56, 0.48, True), (0.56, 0.55, False), (0.49, 0.59, False)]
)
def test_a_feature_that_separates_better_without_the_shortcut_does_not_only_reflect_it(overall, without, reflects):
    first, second = (
        Separation(examples=200, auc=auc, p=0.01, higher_in_jokes=auc > 0.5, standard_error=0.02)
        for auc in (overall, without)
    )
    assert first.vanishes_in(second) == reflects
