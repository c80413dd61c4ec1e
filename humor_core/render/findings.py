"""Findings as sentences."""

from collections.abc import Sequence

from humor_core.evaluation.findings import (
    Addition,
    CueWins,
    Judgement,
    Observation,
    RatingTrend,
    Reference,
    ReflectsShortcut,
    Standing,
)
from humor_core.evaluation.result import ClaimRow, Comparison, Verdict
from humor_core.render.reports import of_rating

STANDINGS: dict[Verdict, str] = {"better": "better", "worse": "worse", "no clear difference": "not clearly different"}
ADDITIONS: dict[Verdict, str] = {
    "better": "is better than",
    "worse": "is worse than",
    "no clear difference": "is not shown to be better than",
}


def of_standing(standing: Standing) -> str:
    clauses = [
        f"{_listed(names)} {'is' if len(names) == 1 else 'are'} {words}"
        for verdict, words in STANDINGS.items()
        if (names := [test.system for test in standing.comparisons if test.verdict == verdict])
    ]
    return f"Against {_title(standing.reference)}, {'; '.join(clauses)}."


def of_observation(observation: Observation) -> str:
    match observation:
        case CueWins(control, beaten):
            return f"A surface cue alone, {_title(control)}, beats {_listed(beaten, 12)}."
        case Addition(test):
            return f"{test.system} {ADDITIONS[test.verdict]} {test.reference} ({_figures(test)})."
        case ReflectsShortcut(feature, overall, without):
            return (
                f"{feature} may only reflect the shortcut “{without.rule}”: its ROC AUC is "
                f"{overall.auc:.2f} overall, and {without.auc:.2f} on the examples without it."
            )
        case RatingTrend(feature, relation):
            return of_rating(feature, relation)


def of_judgement(judgement: Judgement) -> ClaimRow:
    return ClaimRow(
        claim=judgement.claim.text,
        verdict=judgement.support,
        reason=_reason(judgement),
        comparisons=judgement.comparisons,
    )


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.2g}"


def _reason(judgement: Judgement) -> str:
    if separation := judgement.separation:
        return f"ROC AUC {separation.auc:.3f}, Mann-Whitney p = {separation.p:.2g}."
    if weakest := judgement.weakest:
        which = ", its weakest case" if len(judgement.comparisons) > 1 else ""
        return f"Against {weakest.reference}{which}: {_figures(weakest)}."
    return "A result that it needs is missing."


def _figures(test: Comparison) -> str:
    return f"{test.metric} {test.difference:+.3f}, 95% interval {test.low:+.3f} to {test.high:+.3f}, {p_value(test.p)}"


def _title(reference: Reference) -> str:
    score = f"{reference.metric} {reference.score:.3f}"
    return f"{reference.name} (“{reference.rule}”, {score})" if reference.rule else f"{reference.name} ({score})"


def _listed(names: Sequence[str], most: int = 4) -> str:
    if len(names) > most:
        return f"{', '.join(names[: most - 1])} and {len(names) - most + 1} more"
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
