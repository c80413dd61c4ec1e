"""What a table supports, and what it does not. Findings are data, and `render.findings` words them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from humor_core.evaluation import metrics
from humor_core.evaluation.plan import Plan, PlannedSystem
from humor_core.evaluation.report import Report
from humor_core.evaluation.result import LEVEL, Comparison, Support, Verdict
from humor_core.evaluation.stats.significance import holm
from humor_core.evaluation.summaries import FeatureSummary, RatingRelation, Separation, SeparationWithout
from humor_core.specs import Claim

SUPPORT: dict[Verdict, Support] = {
    "worse": "contradicted",
    "no clear difference": "not supported",
    "better": "supported",
}
"""What a comparison means for a claim, from the weakest case to the strongest."""


class Matchup(NamedTuple):
    target: str
    system: str
    reference: str


@dataclass(frozen=True)
class Reference:
    """A system that others are read against, with its score and, for a control, the rule that it learned."""

    name: str
    metric: str
    score: float
    rule: str | None


@dataclass(frozen=True)
class Standing:
    """How the systems compare with the reference on one target."""

    reference: Reference
    comparisons: list[Comparison]
    groups: int


@dataclass(frozen=True)
class OneAnswer:
    """These systems give every test row the same answer. It is None if it differs between their runs."""

    target: str
    answer: str | None
    systems: list[str]


@dataclass(frozen=True)
class CueWins:
    """A single surface cue is better than these systems."""

    control: Reference
    beaten: list[str]


@dataclass(frozen=True)
class Addition:
    """Whether adding features, or combining systems, gains on the best of the parts."""

    comparison: Comparison


@dataclass(frozen=True)
class ReflectsShortcut:
    """A feature tells the classes apart, but not among the examples that lack a shortcut."""

    feature: str
    overall: Separation
    without: SeparationWithout


@dataclass(frozen=True)
class RatingTrend:
    feature: str
    relation: RatingRelation


Observation = OneAnswer | CueWins | Addition | ReflectsShortcut | RatingTrend


@dataclass(frozen=True)
class Judgement:
    """A claim's verdict, with what it rests on: the weakest of its comparisons, or a feature's separation."""

    claim: Claim
    support: Support
    comparisons: list[Comparison] = field(default_factory=list)
    weakest: Comparison | None = None
    feature: FeatureSummary | None = None
    """With its separation's p-value adjusted."""


class Findings:
    """The tests that an experiment's report allows, each corrected within its family."""

    def __init__(self, plan: Plan, report: Report) -> None:
        self.plan, self.report = plan, report

    def standings(self, chosen: str | None = None) -> list[Standing]:
        """For each target, one family of tests of all systems but the controls."""
        standings = []
        for target in self._targets():
            if candidates := self._references(target, chosen):
                reference = self._best(target, candidates)
                matchups = [Matchup(target, system.name, reference) for system in self.plan.real_systems]
                best_of = dict.fromkeys(matchups, len(candidates))
                if comparisons := list(self._compare(matchups, best_of).values()):
                    groups = self.report.evidence[target].groups
                    standings.append(Standing(self._as_reference(target, reference), comparisons, groups))
        return standings

    def observations(self) -> list[Observation]:
        """What a reviewer would ask, whether or not the user did."""
        trends = [RatingTrend(feature.name, feature.rating) for feature in self.report.features if feature.rating]
        return [*self._one_answers(), *self._cue_wins(), *self._additions(), *self._reflections(), *trends]

    def judgements(self) -> list[Judgement]:
        """A verdict on each claim. The claims on systems are one family of tests, and those on features another."""
        claims = self.plan.claims
        tested = self._compare([matchup for claim in claims for matchup in self._matchups(claim)])
        features = self._claimed_features([claim.feature for claim in claims if claim.feature])
        return [
            _judge_feature(claim, features.get(claim.feature))
            if claim.feature
            else _judge_system(claim, [tested.get(matchup) for matchup in self._matchups(claim)])
            for claim in claims
        ]

    def _targets(self) -> list[str]:
        return [target.name for target in self.plan.targets if target.name in self.report.evidence]

    def _scored(self, target: str) -> list[PlannedSystem]:
        return [system for system in self.plan.systems if system.name in self.report.evidence[target].means]

    def _best(self, target: str, systems: Sequence[PlannedSystem]) -> str:
        means = self.report.evidence[target].means
        return max(systems, key=lambda system: self._gain(target) * means[system.name]).name

    def _gain(self, target: str) -> int:
        return metrics.gain(self.plan.main_metric(self.plan.target(target)).name)

    def _compare(self, matchups: Sequence[Matchup], best_of: Mapping[Matchup, int] = {}) -> dict[Matchup, Comparison]:
        """Paired tests, as one family. A matchup with no result is left out.

        If the reference was picked as the best of four controls, a p-value for "worse" is multiplied by four.
        `best_of` gives that number.
        """
        found, p_values = {}, []
        for matchup in dict.fromkeys(matchups):
            evidence = self.report.evidence.get(matchup.target)
            if evidence and (difference := evidence.difference(matchup.system, matchup.reference)):
                behind = difference.mean * self._gain(matchup.target) < 0
                found[matchup] = evidence.metric, difference, behind
                p_values.append(difference.p * best_of.get(matchup, 1) if behind else difference.p)
        comparisons = {}
        for (matchup, (metric, difference, behind)), p in zip(found.items(), holm(p_values), strict=True):
            direction: Verdict = "worse" if behind else "better"
            comparisons[matchup] = Comparison(
                **matchup._asdict(),
                metric=metric,
                difference=difference.mean,
                low=difference.low,
                high=difference.high,
                p=p,
                verdict=direction if p < LEVEL else "no clear difference",
                differing_groups=difference.differing_groups,
                runs=difference.runs,
                planned_runs=self.plan.runs,
            )
        return comparisons

    def _references(self, target: str, chosen: str | None) -> list[PlannedSystem]:
        """The candidates for the reference: the chosen system if it has this target, or the controls, or the first."""
        scored = self._scored(target)
        for name in (chosen, self.plan.evaluation.reference):
            if named := [system for system in scored if system.name == name]:
                return named
        return [system for system in scored if system.control] or scored[:1]

    def _as_reference(self, target: str, name: str) -> Reference:
        evidence, system = self.report.evidence[target], self.plan.system(name)
        described = system.control and target == system.targets[0]
        return Reference(
            name, evidence.metric, evidence.means[name], self.report.descriptions.get(name) if described else None
        )

    def _one_answers(self) -> Iterator[OneAnswer]:
        for target in self._targets():
            constant = self.report.evidence[target].constant
            real = [system.name for system in self.plan.real_systems if system.name in constant]
            for answer in dict.fromkeys(constant[name] for name in real):
                yield OneAnswer(target, answer, [name for name in real if constant[name] == answer])

    def _cue_wins(self) -> Iterator[CueWins]:
        for target in self._targets():
            for control in (system for system in self._scored(target) if system.reads_one_cue):
                if not self._beats_one_answer(target, control):
                    continue
                tests = self._compare([Matchup(target, system.name, control.name) for system in self.plan.real_systems])
                if beaten := [test.system for test in tests.values() if test.verdict == "worse"]:
                    yield CueWins(self._as_reference(target, control.name), beaten)

    def _beats_one_answer(self, target: str, control: PlannedSystem) -> bool:
        """Whether the cue tells anything. By F1, a rule that almost always says "joke" scores well on any data."""
        constant = self.report.evidence[target].constant
        constant_controls = [system for system in self._scored(target) if system.control and system.name in constant]
        tests = self._compare([Matchup(target, control.name, system.name) for system in constant_controls])
        return control not in constant_controls and all(test.verdict == "better" for test in tests.values())

    def _additions(self) -> list[Addition]:
        best_of = {}
        for target in self._targets():
            scored = self._scored(target)
            parts = {system.name: [other for other in scored if system.extends(other)] for system in scored}
            for system in sorted(scored, key=lambda system: -len(system.features)):
                its_parts = parts[system.name]
                if smallest := [
                    part for part in its_parts if not any(other in its_parts for other in parts[part.name])
                ]:
                    best_of[Matchup(target, system.name, self._best(target, smallest))] = len(smallest)
        return [Addition(comparison) for comparison in self._compare(list(best_of), best_of).values()]

    def _reflections(self) -> Iterator[ReflectsShortcut]:
        for feature in self.report.features:
            overall, without = feature.separation, feature.without_shortcut
            if overall and without and overall.vanishes_in(without):
                yield ReflectsShortcut(feature.name, overall, without)

    def _matchups(self, claim: Claim) -> list[Matchup]:
        """A matchup for each system that a claim says is beaten, on their first shared target."""
        if claim.system is None:
            return []
        matchups = []
        for other in dict.fromkeys(claim.beats):
            shared = [
                name for name in self._targets() if {claim.system, other} <= self.report.evidence[name].means.keys()
            ]
            matchups.append(Matchup(shared[0] if shared else self.plan.targets[0].name, claim.system, other))
        return matchups

    def _claimed_features(self, claimed: Sequence[str]) -> dict[str, FeatureSummary]:
        """The first variant of each feature that is claimed to be higher in jokes, with Holm-adjusted p-values."""
        found: dict[str, tuple[FeatureSummary, Separation]] = {}
        for summary in self.report.features:
            if summary.feature in claimed and summary.separation:
                found.setdefault(summary.feature, (summary, summary.separation))
        adjusted = holm([separation.p for _, separation in found.values()])
        return {
            summary.feature: summary.model_copy(update={"separation": Separation(auc=separation.auc, p=p)})
            for (summary, separation), p in zip(found.values(), adjusted, strict=True)
        }


def _judge_system(claim: Claim, tests: Sequence[Comparison | None]) -> Judgement:
    comparisons = [test for test in tests if test]
    if len(comparisons) < len(tests):
        return Judgement(claim, "not tested", comparisons)
    weakest = min(comparisons, key=lambda test: (list(SUPPORT).index(test.verdict), -test.p))
    return Judgement(claim, SUPPORT[weakest.verdict], comparisons, weakest)


def _judge_feature(claim: Claim, feature: FeatureSummary | None) -> Judgement:
    if feature is None or feature.separation is None:
        return Judgement(claim, "not tested")
    if feature.separation.p >= LEVEL:
        return Judgement(claim, "not supported", feature=feature)
    return Judgement(claim, "supported" if feature.separation.auc > 0.5 else "contradicted", feature=feature)
