import pytest

from humor_core.evaluation.findings import Addition
from humor_core.evaluation.result import Comparison
from humor_core.evaluation.summaries import Separation
from humor_core.render.findings import of_observation


def sentence(**figures):
    names = {"system": "stack", "reference": "svm", "target": "label", "metric": "f1", "verdict": "no clear difference"}
    test = Comparison(**names, **figures, high=0.02, p=0.08, differing_groups=50, runs=1, planned_runs=1)
    return of_observation(Addition(test))


@pytest.mark.parametrize(("low", "ending"), [(0.002, "p = 0.08 once corrected for several tests)."), (0, "p = 0.08).")])
def test_an_interval_without_0_beside_a_test_that_finds_nothing_is_explained(low, ending):
    assert sentence(difference=0.01, low=low).endswith(ending)


def test_a_difference_that_rounds_to_nothing_has_no_minus():
    assert "f1 +0.000" in sentence(difference=-1e-17, low=-0.02)


@pytest.mark.parametrize(
    ("overall", "without", "reflects"), [(0.56, 0.48, True), (0.56, 0.55, False), (0.49, 0.59, False)]
)
def test_a_feature_that_separates_better_without_the_shortcut_does_not_only_reflect_it(overall, without, reflects):
    assert Separation(auc=overall, p=0.01).vanishes_in(Separation(auc=without, p=0.01)) == reflects
