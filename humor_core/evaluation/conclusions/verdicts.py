"""The one verdict on each two systems, which every table, sentence and claim reads."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from humor_core.evaluation import metrics
from humor_core.evaluation.plan import Plan, PlannedSystem
from humor_core.evaluation.report import Report, TargetEvidence
from humor_core.evaluation.result import FEWEST_GROUPS, LEVEL, Comparison, Verdict
from humor_core.evaluation.stats.significance import detectable, holm

TIE = 1e-12
"""Scores that are closer than this differ only by rounding."""


class Matchup(NamedTuple):
    system: str
    reference: str
    best_of: int = 1
    """If the reference was picked as the best of four, it owes part of its score to luck, and this is 4."""


class Verdicts:
    """The systems that were scored on one target and test set, and how they compare.

    The comparisons that the result makes by itself, and those that the claims ask for, are one family of tests. So
    a comparison's p-value depends on its two systems alone, and not on where it is shown.
    """

    def __init__(self, plan: Plan, evidence: TargetEvidence, target: str, test_set: int, test_set_name: str) -> None:
        self.plan, self.evidence, self.target = plan, evidence, target
        self.test_set, self.test_set_name = test_set, test_set_name
        self.metric = plan.main_metric(plan.target(target))
        self.scored = [system for system in plan.systems if system.name in evidence.means]
        self.real = self.ranked([system for system in self.scored if not system.control])
        self.controls = self.ranked([system for system in self.scored if system.control])

    def merit(self, system: str) -> float:
        """A system's score, with the sign under which higher is better."""
        return metrics.gain(self.metric.name) * self.evidence.means[system]

    def ranked(self, systems: Sequence[PlannedSystem]) -> list[str]:
        """The systems' names from the best to the worst. Of equals, the first listed comes first."""
        return sorted((system.name for system in systems), key=lambda name: -round(self.merit(name), 12))

    def best_among(self, names: Sequence[str]) -> list[str]:
        """The one of these systems with the best score, or all that share it."""
        top = max(map(self.merit, names), default=0)
        return [name for name in names if top - self.merit(name) < TIE]

    @property
    def best(self) -> list[str]:
        """The systems or controls with the best score."""
        return self.best_among(list(self.evidence.means))

    @property
    def chance(self) -> str | None:
        """The best of the controls that ignore the texts. Its score is what chance gives."""
        return next((name for name in self.controls if self.plan.system(name).ignores_texts), None)

    def reference(self, chosen: str | None = None) -> str:
        """The chosen system if it was scored here, or else the spec's reference, the best control or the first."""
        named = (name for name in (chosen, self.plan.evaluation.reference) if name and name in self.evidence.means)
        return next(named, self.controls[0] if self.controls else self.scored[0].name)

    def against(self, reference: str) -> list[Comparison]:
        """Each system that is no control, compared with a reference."""
        tests = (self.compare(system.name, reference) for system in self.scored if not system.control)
        return [test for test in tests if test]

    def compare(self, system: str, reference: str) -> Comparison | None:
        """The comparison of two systems. None if they are one, or have no run in common."""
        if (difference := self.evidence.difference(system, reference)) is None:
            return None
        # A comparison that only a reader's choice of reference brings up counts as one more test of the family.
        pair, tests = self._pair(system, reference), len(self._family)
        tests += pair not in self._family
        p = max(self._family.get(pair, min(difference.p * tests, 1)), difference.p)
        direction: Verdict = "better" if difference.mean * metrics.gain(self.metric.name) > 0 else "worse"
        least, most = metrics.bounds(self.metric.name)
        size = None
        if difference.standard_error is not None and self.evidence.groups >= FEWEST_GROUPS:
            size = detectable(difference.standard_error, difference.freedom, tests)
        return Comparison(
            system=system,
            reference=reference,
            test_dataset=self.test_set_name,
            target=self.target,
            metric=self.plan.key_of(self.metric),
            difference=difference.mean,
            low=difference.low,
            high=difference.high,
            p=p,
            p_unadjusted=difference.p,
            verdict=direction if p < LEVEL else "no clear difference",
            detectable=size if size is not None and size < most - least else None,
            differing_groups=difference.differing_groups,
            runs=difference.runs,
            planned_runs=self.plan.runs,
        )

    @cached_property
    def additions(self) -> list[Matchup]:
        """Each system that adds features to others, or combines them, with the best of those parts."""
        parts = {system.name: [other for other in self.scored if system.extends(other)] for system in self.scored}
        matchups = []
        for system in sorted(self.scored, key=lambda system: -len(system.features)) if self.test_set == 0 else ():
            its_parts = parts[system.name]
            if smallest := [part for part in its_parts if not any(other in its_parts for other in parts[part.name])]:
                matchups.append(Matchup(system.name, self.ranked(smallest)[0], len(smallest)))
        return matchups

    def _planned(self) -> Iterator[Matchup]:
        reference, best_control = self.reference(), next(iter(self.controls), None)
        is_picked = reference == best_control and reference != self.plan.evaluation.reference
        controls = len({self._first_alike[name] for name in self.controls})
        yield from (Matchup(name, reference, controls if is_picked else 1) for name in self.real)
        if self.real and best_control:
            yield Matchup(self.real[0], best_control, controls)
        if len(self.real) > 1:
            yield Matchup(self.real[0], self.real[1])
        yield from self.additions
        for claim in self.plan.claims:
            for other in claim.beats if claim.test_set == self.test_set else ():
                if claim.system and self.plan.target_of(claim, other) == self.target:
                    yield Matchup(claim.system, other)

    @cached_property
    def _first_alike(self) -> dict[str, str]:
        """For each system, the first that scores the same on every test group, and learns if it does."""
        first: dict[str, str] = {}
        for name, others in self.evidence.differences.items():
            for other in (other for other, difference in others.items() if difference.differing_groups == 0):
                if (name in self.evidence.untrained) == (other in self.evidence.untrained):
                    first.setdefault(other, first.get(name, name))
        return {system.name: first.get(system.name, system.name) for system in self.scored}

    def _pair(self, system: str, reference: str) -> frozenset[str]:
        """A comparison's key. Where Majority and Always give the same answers, a test against either is one test."""
        return frozenset((self._first_alike[system], self._first_alike[reference]))

    @cached_property
    def _family(self) -> dict[frozenset[str], float]:
        """The corrected p-value of each planned comparison."""
        p_values: dict[frozenset[str], float] = {}
        for system, reference, best_of in self._planned():
            if difference := self.evidence.difference(system, reference):
                pair, is_behind = self._pair(system, reference), self.merit(system) < self.merit(reference)
                p_values[pair] = min(p_values.get(pair, 1), difference.p * (best_of if is_behind else 1))
        return dict(zip(p_values, holm(list(p_values.values())), strict=True))


def of_report(plan: Plan, report: Report, test_set_names: Sequence[str]) -> list[Verdicts]:
    """The verdicts on each test set and target that has scores, in the plan's order."""
    return [
        Verdicts(plan, estimates.evidence[target.name], target.name, position, test_set_names[position])
        for position, estimates in sorted(report.test_sets.items())
        for target in plan.targets
        if target.name in estimates.evidence
    ]
