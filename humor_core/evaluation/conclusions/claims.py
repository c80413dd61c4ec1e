"""The verdict on each claim of a spec."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from humor_core.evaluation.conclusions.verdicts import Verdicts
from humor_core.evaluation.metrics import gain
from humor_core.evaluation.plan import Plan, PlannedClaim
from humor_core.evaluation.report import FeatureTest, Report
from humor_core.evaluation.result import LEVEL, Comparison, Support, Verdict
from humor_core.evaluation.stats.significance import detectable, holm

SUPPORT: dict[Verdict, Support] = {
    "worse": "contradicted",
    "no clear difference": "not supported",
    "better": "supported",
}
"""What a comparison means for a claim, from the weakest case to the strongest."""
NORMAL = 1e9
"""Degrees of freedom at which Student's t is the normal distribution."""


@dataclass(frozen=True)
class Judgement:
    """A claim's verdict, with what it rests on: the weakest of its comparisons, or a feature's test."""

    claim: PlannedClaim
    support: Support
    p: float | None = None
    p_unadjusted: float | None = None
    comparisons: list[Comparison] = field(default_factory=list)
    weakest: Comparison | None = None
    feature: FeatureTest | None = None
    detectable: float | None = None
    """The feature's ROC AUC, or share of twins, that the data could have shown."""


def judge(plan: Plan, report: Report, all_verdicts: Sequence[Verdicts]) -> list[Judgement]:
    """A verdict on each claim. The claims on features are a family of tests, in which a repeated claim counts once."""
    keys = {at: (test.name, plan.claims[at].test_set) for at, test in report.feature_tests.items()}
    p_values = {key: report.feature_tests[at].separation.p for at, key in keys.items()}
    corrected = dict(zip(p_values, holm(list(p_values.values())), strict=True))
    return [
        _of_feature(claim, report.feature_tests[at], corrected[keys[at]], len(corrected))
        if at in keys
        else _of_system(plan, claim, all_verdicts)
        for at, claim in enumerate(plan.claims)
    ]


def _of_system(plan: Plan, claim: PlannedClaim, all_verdicts: Sequence[Verdicts]) -> Judgement:
    by_target = {verdicts.target: verdicts for verdicts in all_verdicts if verdicts.test_set == claim.test_set}
    comparisons = []
    for other in dict.fromkeys(claim.beats):
        verdicts = by_target.get(plan.target_of(claim, other) or "")
        if verdicts and (test := verdicts.compare(str(claim.system), other)):
            comparisons.append(test)
    if not comparisons or len(comparisons) < len(set(claim.beats)):
        return Judgement(claim, "not tested", comparisons=comparisons)

    def strength(test: Comparison) -> tuple[int, float]:
        is_ahead = test.difference * gain(by_target[test.target].metric.name) > 0
        return list(SUPPORT).index(test.verdict), (1 - test.p_unadjusted) * (1 if is_ahead else -1)

    weakest = min(comparisons, key=strength)
    return Judgement(claim, SUPPORT[weakest.verdict], weakest.p, weakest.p_unadjusted, comparisons, weakest)


def _of_feature(claim: PlannedClaim, test: FeatureTest, p: float, tests: int) -> Judgement:
    separation = test.separation
    direction: Support = "supported" if separation.higher_in_jokes else "contradicted"
    size = 0.5 + detectable(separation.standard_error, NORMAL, tests)
    support = direction if p < LEVEL else "not supported"
    return Judgement(claim, support, p, separation.p, feature=test, detectable=size if size < 1 else None)
