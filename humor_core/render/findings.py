"""Findings as sentences."""

from collections import defaultdict
from collections.abc import Sequence

from humor_core.evaluation.findings import (
    Addition,
    CueWins,
    Judgement,
    Observation,
    OneAnswer,
    RatingTrend,
    Reference,
    ReflectsShortcut,
    Standing,
)
from humor_core.evaluation.leaks import Leaks
from humor_core.evaluation.plan import Plan
from humor_core.evaluation.report import Report
from humor_core.evaluation.result import FEWEST_GROUPS, LEVEL, Agreement, ClaimRow, Comparison, SystemRow, Verdict
from humor_core.evaluation.trials import describe_settings
from humor_core.render.reports import of_rating, p_value

STANDINGS: dict[Verdict, str] = {"better": "better", "worse": "worse", "no clear difference": "not clearly different"}
ADDITIONS: dict[Verdict, str] = {
    "better": "is better than",
    "worse": "is worse than",
    "no clear difference": "is not shown to be better than",
}
UNANSWERED = "A missing class counts as wrong, and a missing number is left out."
MOST_CHOICES = 12


def of_standing(standing: Standing) -> str:
    clauses = [
        f"{_listed(names)} {'is' if len(names) == 1 else 'are'} {words}"
        for verdict, words in STANDINGS.items()
        if (names := [test.system for test in standing.comparisons if test.verdict == verdict])
    ]
    sentence = f"Against {_title(standing.reference)}, {'; '.join(clauses)}."
    if standing.groups < FEWEST_GROUPS:
        return f"{sentence} With {_groups(standing.groups)}, the data cannot tell any two systems apart."
    return sentence


def of_observation(observation: Observation) -> str:
    match observation:
        case OneAnswer(target, answer, systems):
            says = f"{_listed(systems, 12)} {'predicts' if len(systems) == 1 else 'predict'}"
            if answer is None:
                return f"{says} one {target} for all test rows of a run, whatever their texts."
            return f"{says} one {target}, “{answer}”, for every test row."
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


def of_agreement(found: Agreement) -> str:
    columns = found.columns if len(found.columns) < 3 else [f"{found.columns[0]} … {found.columns[-1]}"]
    ceiling = [f"{metric} {value:.3f}" for metric, value in found.ceiling.items()]
    how = (
        "That is what a system would score if its only error were the sampling error of these raters' mean."
        if found.level == "interval"
        else "That is the gold's score against new panels drawn from the same answers, and is somewhat too high."
    )
    return (
        f"The raters of {found.target} agree with Krippendorff's alpha {found.alpha:.2f} ({found.level}, from "
        f"{_listed(columns)}: {found.examples:,} test rows with a median of {found.answers:g} answers). "
        f"The estimated ceiling is {_listed(ceiling)}. {how}"
    )


def of_judgement(judgement: Judgement) -> ClaimRow:
    return ClaimRow(
        claim=judgement.claim.text,
        verdict=judgement.support,
        reason=_reason(judgement),
        comparisons=judgement.comparisons,
    )


def of_choices(plan: Plan, system: SystemRow) -> str:
    runs = defaultdict(list)
    for choice in system.choices:
        seed = f"seed {choice.seed}" if len(plan.seeds) > 1 else ""
        fold = f"fold {choice.fold}" if plan.evaluation.folds else ""
        runs[describe_settings(choice.settings)].append(" ".join(filter(None, [seed, fold])))
    rows = "the development rows" if system.choices[0].compared_on == "dev" else "folds of its training rows"
    if len(runs) == 1:
        every = " in every run" if len(system.choices) > 1 else ""
        return f"The search of {system.name!r}, on {rows}, chose {next(iter(runs))}{every}."
    commonest = sorted(runs, key=lambda settings: -len(runs[settings]))[:MOST_CHOICES]
    parts = [f"{settings} for {_listed(runs[settings], 10)}" for settings in commonest]
    if len(runs) > MOST_CHOICES:
        parts.append("and others, which `lab.searches` lists")
    return f"The search of {system.name!r}, on {rows}, chose {'; '.join(parts)}."


def of_unanswered(system: SystemRow, reasons: Sequence[str]) -> str:
    examples = "one test example" if system.unanswered == 1 else f"{system.unanswered:,} test examples"
    why = f" ({'; '.join(reasons)})" if reasons else ""
    return f"{system.name!r} has no answer for {examples}{why}. {UNANSWERED} `lab.unanswered` lists them."


def of_leaks(plan: Plan, dataset_id: int, dataset_name: str, leaks: Leaks) -> str:
    at_home = dataset_id == plan.dataset_id
    rows = f"{leaks.test_rows:,} test rows" + ("" if at_home else f" of {dataset_name}")
    if not (leaks.same_text or leaks.same_group):
        none = f"None of the {rows} shares a text or a group with the training data, even ignoring case and signs"
        if leaks.similar_text:
            return f"{none}, but a near copy is there for {leaks.similar_text:,} of them."
        return f"{none}, and no near copy was found there."
    ungrouped = not plan.evaluation.grouped and plan.evaluation.test is None and at_home
    cause = f" The {'folds' if plan.evaluation.folds else 'test rows'} are not grouped." if ungrouped else ""
    return (
        f"Leak: of {rows}, {leaks.same_text:,} have their text in the training data, ignoring case and signs, and "
        f"{leaks.same_group:,} share a group with it.{cause}"
        f" Counting near copies too, {leaks.similar_text:,} have their text there."
    )


def without_near_copies(plan: Plan, dataset_id: int, dataset_name: str, leaks: Leaks, report: Report) -> str:
    """The main metrics on the test rows that the systems have not in effect seen."""
    at_home = dataset_id == plan.dataset_id
    where = "" if at_home else f" of {dataset_name}"
    if not (left := leaks.test_rows - leaks.similar_text):
        return f"No test row{where} is left without a near copy, so no score shows how a system does on new texts."
    parts = []
    for metric in plan.main_keys:
        figures = {
            system.name: report.without_near_copies.get(system.name, {}).get(dataset_id, {}) for system in plan.systems
        }
        scores = [f"{means[metric]:.3f} for {name}" for name, means in figures.items() if metric in means]
        parts.append(f"{metric} is {', '.join(scores) or 'undefined'}")
    dealt = at_home and plan.evaluation.test is None and plan.evaluation.grouped != "similar"
    advice = ' To keep near copies on one side, set `grouped = "similar"`.' if dealt else ""
    return f"On the {left:,} test rows{where} with no near copy in training, {'; '.join(parts)}.{advice}"


def _reason(judgement: Judgement) -> str:
    if (feature := judgement.feature) and (separation := feature.separation):
        which = "" if feature.name == feature.feature else f"For {feature.name}: "
        return f"{which}ROC AUC {separation.auc:.3f}, Mann-Whitney {p_value(separation.p)}."
    if weakest := judgement.weakest:
        which = ", its weakest case" if len(judgement.comparisons) > 1 else ""
        return f"Against {weakest.reference}{which}: {_figures(weakest)}."
    if judgement.claim.feature:
        return "It needs a finished system with this feature, as one number for two or more examples of each class."
    return "It needs these systems to differ, to share a target, and to have finished."


def _figures(test: Comparison) -> str:
    parts, p = [f"{test.metric} {test.difference:+z.3f}"], p_value(test.p)
    if test.low is not None and test.high is not None:
        parts.append(f"95% interval {test.low:+z.3f} to {test.high:+z.3f}")
        if test.low * test.high > 0 and test.p >= LEVEL:  # which would read as a contradiction
            p += " once corrected for several tests"
    parts.append(p)
    if test.runs < test.planned_runs:
        parts.append(f"from {test.runs} of {test.planned_runs} runs")
    if test.differing_groups == 0:
        parts.append("with the same score on every test group")
    elif test.differing_groups < FEWEST_GROUPS:
        parts.append(f"from a difference on {_groups(test.differing_groups)}, which is too little to tell")
    return ", ".join(parts)


def _groups(count: int) -> str:
    return "only one test group" if count == 1 else f"only {count} test groups"


def _title(reference: Reference) -> str:
    score = f"{reference.metric} {reference.score:.3f}"
    return f"{reference.name} (“{reference.rule}”, {score})" if reference.rule else f"{reference.name} ({score})"


def _listed(names: Sequence[str], most: int = 4) -> str:
    if len(names) > most:
        return f"{', '.join(names[: most - 1])} and {len(names) - most + 1} more"
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
