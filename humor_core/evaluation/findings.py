"""Saying in plain sentences what a table supports, and what it does not."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from humor_core.evaluation.analysis import rating_sentence
from humor_core.evaluation.significance import LEVEL, Evidence, holm
from humor_core.specs import catalog
from humor_core.specs import spec as specs
from humor_core.specs.options import Ensemble, Learner


@dataclass(frozen=True)
class Comparison:
    """`system`'s metric less `reference`'s, with its 95% interval and Holm-adjusted p-value."""

    system: str
    reference: str
    target: str
    metric: str
    difference: float
    low: float
    high: float
    p: float
    verdict: str

    def __str__(self) -> str:
        p = "p < 0.001" if self.p < 0.001 else f"p = {self.p:.2g}"
        return f"{self.metric} {self.difference:+.3f}, 95% interval {self.low:+.3f} to {self.high:+.3f}, {p}"


class Findings:
    """Reads a stored report. Its `evidence` has, for each target, one metric and each system's `Evidence`."""

    def __init__(self, spec: specs.Spec, report: Mapping[str, Any]) -> None:
        self.spec, self.report = spec, report
        self.evidence = {
            target: {name: Evidence.from_json(stored) for name, stored in entry["systems"].items()}
            for target, entry in report["evidence"].items()
        }
        self.controls = {s.name: s.method for s in spec.systems if catalog.METHODS[s.method].control}

    def compare(self, pairs: Sequence[tuple[str, str, str]]) -> list[Comparison]:
        """Paired tests of (target, system, reference), as one family. Pairs with no result are left out."""
        estimates = {
            (target, system, reference): estimate
            for target, system, reference in pairs
            if system != reference and {system, reference} <= self.evidence[target].keys()
            if (estimate := (self.evidence[target][system] - self.evidence[target][reference]).estimate())
        }
        comparisons = []
        for ((target, system, reference), found), p in zip(
            estimates.items(), holm([e.p for e in estimates.values()]), strict=True
        ):
            verdict = (
                "no clear difference" if p >= LEVEL else "better" if found.mean * self._sign(target) > 0 else "worse"
            )
            metric = self.report["evidence"][target]["metric"]
            comparisons.append(
                Comparison(system, reference, target, metric, found.mean, found.low, found.high, p, verdict)
            )
        return comparisons

    def reference(self, target: str, chosen: str | None = None) -> str | None:
        """The chosen system if it has this target; else the best cue or the length control; else the first system."""
        controls = [name for name, method in self.controls.items() if method in ("best_cue", "length")]
        names = (chosen, self.spec.evaluation.reference, *controls, *(system.name for system in self.spec.systems))
        return next((name for name in names if name in self.evidence[target]), None)

    def against_reference(self, chosen: str | None = None) -> list[Comparison]:
        """For each target, one family of tests of all systems but the controls."""
        real = [system.name for system in self.spec.systems if system.name not in self.controls]
        return [
            comparison
            for target in self.evidence
            for comparison in self.compare([(target, name, self.reference(target, chosen) or name) for name in real])
        ]

    def summary(self, comparisons: Sequence[Comparison]) -> list[str]:
        """One sentence for each target."""
        sentences = []
        for target in self.evidence:
            if own := [comparison for comparison in comparisons if comparison.target == target]:
                clauses = [
                    f"{_names(names)} {'is' if len(names) == 1 else 'are'} {words}"
                    for verdict, words in (
                        ("better", "better"),
                        ("worse", "worse"),
                        ("no clear difference", "not clearly different"),
                    )
                    if (names := [comparison.system for comparison in own if comparison.verdict == verdict])
                ]
                sentences.append(f"Against {self._title(target, own[0].reference)}, {'; '.join(clauses)}.")
        return sentences

    def observations(self) -> list[str]:
        """What a reviewer would ask, whether or not the user did."""
        return [*self._shortcuts(), *self._additions(), *self._features()]

    def claims(self) -> list[dict[str, Any]]:
        """A verdict on each of the spec's claims. All their comparisons are one family."""
        pairs = {
            claim.text: [(self._shared_target(claim.system, other), claim.system, other) for other in claim.beats]
            for claim in self.spec.claims
            if claim.system
        }
        tested = self.compare([pair for own in pairs.values() for pair in own])
        separations = {f["feature"]: f["separation"] for f in reversed(self.report["features"]) if f["separation"]}
        claimed = [claim.feature for claim in self.spec.claims if claim.feature in separations]
        adjusted = dict(zip(claimed, holm([separations[name]["p"] for name in claimed]), strict=True))
        verdicts = []
        for claim in self.spec.claims:
            own = [c for c in tested if (c.target, c.system, c.reference) in pairs.get(claim.text, ())]
            verdict, reason = "not tested", "A result that it needs is missing."
            if claim.feature in adjusted:
                auc, p = separations[claim.feature]["auc"], adjusted[claim.feature]
                verdict = "not supported" if p >= LEVEL else "supported" if auc > 0.5 else "contradicted"
                reason = f"ROC AUC {auc:.3f}, Mann-Whitney p = {p:.2g}."
            elif own and len(own) == len(set(claim.beats)):
                weakest = min(own, key=lambda c: (["worse", "no clear difference", "better"].index(c.verdict), -c.p))
                verdict = {"better": "supported", "worse": "contradicted"}.get(weakest.verdict, "not supported")
                reason = f"Against {weakest.reference}{', its weakest case' * (len(own) > 1)}: {weakest}."
            verdicts.append(
                {"claim": claim.text, "verdict": verdict, "reason": reason, "comparisons": list(map(asdict, own))}
            )
        return verdicts

    def _shortcuts(self) -> list[str]:
        sentences = []
        for target, systems in self.evidence.items():
            for control in (name for name in systems if self.controls.get(name) == "best_cue"):
                tests = self.compare([(target, name, control) for name in systems if name not in self.controls])
                if beaten := [test.system for test in tests if test.verdict == "worse"]:
                    sentences.append(
                        f"A surface cue alone, {self._title(target, control)}, beats {_names(beaten, 12)}."
                    )
        return sentences

    def _additions(self) -> list[str]:
        """Whether adding features, or combining systems, gains on the best of the parts."""
        pairs = []
        richest_first = sorted(self.spec.systems, key=lambda system: -len(specs.features_of(system)))
        for target, systems in self.evidence.items():
            for system in (system for system in richest_first if system.name in systems):
                if parts := [
                    other.name for other in self.spec.systems if other.name in systems and _is_part(other, system)
                ]:
                    smallest = [
                        name
                        for name in parts
                        if not any(_is_part(self.spec.system(p), self.spec.system(name)) for p in parts)
                    ]
                    pairs.append(
                        (target, system.name, max(smallest, key=lambda n: self._sign(target) * systems[n].runs.mean()))
                    )
        words = {
            "better": "is better than",
            "worse": "is worse than",
            "no clear difference": "is not shown to be better than",
        }
        return [f"{test.system} {words[test.verdict]} {test.reference} ({test})." for test in self.compare(pairs)]

    def _features(self) -> list[str]:
        sentences = []
        for feature in self.report["features"]:
            overall, without = feature["separation"], feature.get("without_shortcut")
            if overall and without and overall["p"] < LEVEL and (overall["auc"] - 0.5) * (without["auc"] - 0.5) <= 0:
                sentences.append(
                    f"{feature['name']} may only reflect the shortcut “{without['rule']}”: its ROC AUC is "
                    f"{overall['auc']:.2f} overall, and {without['auc']:.2f} on the examples without it."
                )
        return sentences + [rating_sentence(f["name"], f["rating"]) for f in self.report["features"] if f["rating"]]

    def _sign(self, target: str) -> int:
        return -1 if self.report["evidence"][target]["metric"].startswith("rmse") else 1

    def _shared_target(self, first: str, second: str) -> str:
        shared = (target for target, systems in self.evidence.items() if {first, second} <= systems.keys())
        return next(shared, self.spec.targets[0])

    def _title(self, target: str, name: str) -> str:
        rule = (
            self.report["descriptions"].get(name)
            if name in self.controls and target == self.spec.system(name).targets[0]
            else None
        )
        score = f"{self.report['evidence'][target]['metric']} {self.evidence[target][name].runs.mean():.3f}"
        return f"{name} (“{rule}”, {score})" if rule else f"{name} ({score})"


def _is_part(part: Learner, whole: Learner) -> bool:
    if isinstance(whole, Ensemble):
        return any(member.system == part.name and member.experiment is None for member in whole.members)
    ours, theirs = ({use.model_dump_json() for use in specs.features_of(system)} for system in (part, whole))
    rest = [system.model_dump(exclude={"name", "published", "features"}) for system in (part, whole)]
    return bool(ours) and ours < theirs and rest[0] == rest[1]


def _names(names: Sequence[str], most: int = 4) -> str:
    if len(names) > most:
        return f"{', '.join(names[: most - 1])} and {len(names) - most + 1} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
