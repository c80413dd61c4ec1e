"""What a table supports, and what it does not. Findings are data, and `render.findings` words them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from humor_core.evaluation import metrics
from humor_core.evaluation.plan import Plan, PlannedSystem
from humor_core.evaluation.report import Report
from humor_core.evaluation.result import Comparison, Support, Verdict
from humor_core.evaluation.significance import LEVEL, holm
from humor_core.evaluation.summaries import RatingRelation, Separation, SeparationWithout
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


Observation = CueWins | Addition | ReflectsShortcut | RatingTrend


@dataclass(frozen=True)
class Judgement:
    """A claim's verdict, with what it rests on: the weakest of its comparisons, or a feature's separation."""

    claim: Claim
    support: Support
    comparisons: list[Comparison] = field(default_factory=list)
    weakest: Comparison | None = None
    separation: Separation | None = None


class Findings:
    def __init__(self, plan: Plan, report: Report) -> None:
        self.plan, self.report = plan, report

    def standings(self, chosen: str | None = None) -> list[Standing]:
        """For each target, one family of tests of all systems but the controls."""
        standings = []
        for target in self._targets():
            if reference := self._reference(target, chosen):
                matchups = [Matchup(target, system.name, reference) for system in self.plan.real_systems]
                if comparisons := list(self._compare(matchups).values()):
                    standings.append(Standing(self._as_reference(target, reference), comparisons))
        return standings

    def observations(self) -> list[Observation]:
        """What a reviewer would ask, whether or not the user did."""
        trends = [RatingTrend(feature.name, feature.rating) for feature in self.report.features if feature.rating]
        return [*self._cue_wins(), *self._additions(), *self._reflections(), *trends]

    def judgements(self) -> list[Judgement]:
        """A verdict on each claim. The claims on systems are one family of tests, and those on features another."""
        claims = self.plan.claims
        tested = self._compare([matchup for claim in claims for matchup in self._matchups(claim)])
        separations = self._separations([claim.feature for claim in claims if claim.feature])
        return [
            _judge_feature(claim, separations.get(claim.feature))
            if claim.feature
            else _judge_system(claim, [tested.get(matchup) for matchup in self._matchups(claim)])
            for claim in claims
        ]

    def _targets(self) -> list[str]:
        return [target.name for target in self.plan.targets if target.name in self.report.evidence]

    def _scored(self, target: str) -> list[PlannedSystem]:
        return [system for system in self.plan.systems if system.name in self.report.evidence[target].systems]

    def _best(self, target: str, systems: Sequence[PlannedSystem]) -> str:
        evidence = self.report.evidence[target]
        return max(systems, key=lambda system: metrics.gain(evidence.metric) * evidence.mean(system.name)).name

    def _compare(self, matchups: Sequence[Matchup]) -> dict[Matchup, Comparison]:
        """Paired tests, as one family. A matchup with no result is left out."""
        estimates = {
            matchup: estimate
            for matchup in matchups
            if (estimate := self.report.evidence[matchup.target].difference(matchup.system, matchup.reference))
        }
        comparisons = {}
        for (matchup, estimate), p in zip(estimates.items(), holm([own.p for own in estimates.values()]), strict=True):
            metric = self.report.evidence[matchup.target].metric
            ahead: Verdict = "better" if estimate.mean * metrics.gain(metric) > 0 else "worse"
            comparisons[matchup] = Comparison(
                **matchup._asdict(),
                metric=metric,
                difference=estimate.mean,
                low=estimate.low,
                high=estimate.high,
                p=p,
                verdict=ahead if p < LEVEL else "no clear difference",
            )
        return comparisons

    def _reference(self, target: str, chosen: str | None) -> str | None:
        """The chosen system if it has this target; else the control that reads one cue; else the first system."""
        scored = self._scored(target)
        names = [system.name for system in scored]
        candidates = [
            chosen,
            self.plan.evaluation.reference,
            *(own.name for own in scored if own.reads_one_cue),
            *names,
        ]
        return next((name for name in candidates if name in names), None)

    def _as_reference(self, target: str, name: str) -> Reference:
        evidence, system = self.report.evidence[target], self.plan.system(name)
        described = system.control and target == system.targets[0]
        return Reference(
            name, evidence.metric, evidence.mean(name), self.report.descriptions.get(name) if described else None
        )

    def _cue_wins(self) -> Iterator[CueWins]:
        for target in self._targets():
            for control in (system for system in self._scored(target) if system.reads_one_cue):
                tests = self._compare([Matchup(target, own.name, control.name) for own in self.plan.real_systems])
                if beaten := [test.system for test in tests.values() if test.verdict == "worse"]:
                    yield CueWins(self._as_reference(target, control.name), beaten)

    def _additions(self) -> list[Addition]:
        matchups = []
        for target in self._targets():
            scored = self._scored(target)
            parts = {system.name: [other for other in scored if system.extends(other)] for system in scored}
            for system in sorted(scored, key=lambda system: -len(system.features)):
                own = parts[system.name]
                if smallest := [part for part in own if not any(other in own for other in parts[part.name])]:
                    matchups.append(Matchup(target, system.name, self._best(target, smallest)))
        return [Addition(comparison) for comparison in self._compare(matchups).values()]

    def _reflections(self) -> Iterator[ReflectsShortcut]:
        for feature in self.report.features:
            overall, without = feature.separation, feature.without_shortcut
            if overall and without and overall.p < LEVEL and (overall.auc - 0.5) * (without.auc - 0.5) <= 0:
                yield ReflectsShortcut(feature.name, overall, without)

    def _matchups(self, claim: Claim) -> list[Matchup]:
        """One for each system that it is to beat, on the first target that the two share."""
        if claim.system is None:
            return []
        matchups = []
        for other in dict.fromkeys(claim.beats):
            shared = [
                name for name in self._targets() if {claim.system, other} <= self.report.evidence[name].systems.keys()
            ]
            matchups.append(Matchup(shared[0] if shared else self.plan.targets[0].name, claim.system, other))
        return matchups

    def _separations(self, claimed: Sequence[str]) -> dict[str, Separation]:
        """Of the features that are claimed to be higher in jokes, with Holm-adjusted p-values."""
        found: dict[str, Separation] = {}
        for summary in self.report.features:
            if summary.feature in claimed and summary.separation:
                found.setdefault(summary.feature, summary.separation)
        adjusted = holm([separation.p for separation in found.values()])
        return {name: own.model_copy(update={"p": p}) for (name, own), p in zip(found.items(), adjusted, strict=True)}


def _judge_system(claim: Claim, tests: Sequence[Comparison | None]) -> Judgement:
    comparisons = [test for test in tests if test]
    if len(comparisons) < len(tests):
        return Judgement(claim, "not tested", comparisons)
    weakest = min(comparisons, key=lambda test: (list(SUPPORT).index(test.verdict), -test.p))
    return Judgement(claim, SUPPORT[weakest.verdict], comparisons, weakest)


def _judge_feature(claim: Claim, separation: Separation | None) -> Judgement:
    if separation is None:
        return Judgement(claim, "not tested")
    if separation.p >= LEVEL:
        return Judgement(claim, "not supported", separation=separation)
    return Judgement(claim, "supported" if separation.auc > 0.5 else "contradicted", separation=separation)
