"""A spec while it is being written, when it need not be valid."""

from dataclasses import dataclass, field
from typing import Any

from humor_core.base.records import Raw
from humor_core.lab.experiments.submit.form_choices import Offer
from humor_core.specs import catalog, parsing
from humor_core.specs.systems import System
from humor_core.specs.targets import KIND_OF_COLUMN, KINDS, kinds_for
from webapp.spec_form.widgets import as_list, entries_of


@dataclass
class Typed:
    """TOML that could not be taken into the spec."""

    text: str
    origin: str
    """The spec from which it was edited."""
    problem: str
    is_readable: bool
    """If so, it only disagrees with the fields."""


@dataclass
class Draft:
    raw: Raw
    """Its outline is sound: see `parsing.check_outline`."""
    aside: Raw = field(default_factory=dict)
    """The evaluation's keys for a protocol that is not chosen now."""
    replaced: list[str] = field(default_factory=list)
    """The specs that presets have replaced, the latest last."""
    text: str | None = None
    """TOML as the user typed it, with its comments."""
    untaken: Typed | None = None
    notes: list[str] = field(default_factory=list)
    """What the form has just changed of its own accord."""
    added: str | None = None
    """The name of the group that has just been added."""

    @property
    def spec_text(self) -> str:
        return _as_toml(self.raw)

    @property
    def toml(self) -> str:
        """What was typed, for as long as that says the same."""
        if self.untaken:
            return self.untaken.text
        is_current = self.text and _as_toml(parsing.read_toml(self.text)) == self.spec_text
        return self.text if self.text and is_current else self.spec_text

    @property
    def dataset(self) -> str:
        return str(self.raw.get("dataset", "")).strip()

    @property
    def evaluation(self) -> Raw:
        return self.raw.setdefault("evaluation", {})

    @property
    def systems(self) -> list[Raw]:
        return self.raw["systems"]

    @property
    def claims(self) -> list[Raw]:
        return self.raw.get("claims", [])

    @property
    def rows(self) -> list[str]:
        return [name for entry in self.systems for name in parsing.row_names(entry) if name]

    @property
    def targets(self) -> list[str]:
        return list(dict.fromkeys(target for entry in self.systems for target in targets_of(entry)))

    @property
    def features(self) -> list[str]:
        return list(dict.fromkeys(feature_name(use) for own in self.systems for use in as_list(own.get("features"))))

    def kind_of(self, target: str, offer: Offer) -> str | None:
        """None while it is unknown."""
        if isinstance(kinds := self.evaluation.get("kinds"), dict) and target in kinds:
            return str(kinds[target])
        offered = offer.targets.get(target)
        return (offered and offered.kind) or KIND_OF_COLUMN.get(target)

    def kinds(self, offer: Offer) -> set[str]:
        """Those that its targets may have."""
        kinds = [self.kind_of(target, offer) for target in self.targets]
        return {kind for kind in kinds if kind} if kinds and all(kinds) else set(KINDS)

    def may_predict_numbers(self, offer: Offer) -> bool:
        return not self.kinds(offer).isdisjoint(kinds_for("regression"))

    def takes(self, method: catalog.Method | None, target: str, offer: Offer) -> bool:
        return method is None or self.kind_of(target, offer) in (None, *method.kinds)

    def controls(self, offer: Offer) -> dict[str, catalog.Method]:
        """Those that submission will add, by their rows' names."""
        if self.evaluation.get("controls") is False:
            return {}
        listed, metric = [own.get("method") for own in self.systems], str(self.evaluation.get("metric", "accuracy"))
        return {
            control.title: method
            for method, control in catalog.controls()
            if method.name not in listed and control.is_wanted(metric) and self.kinds(offer) & set(method.kinds)
        }


def _as_toml(raw: Raw) -> str:
    """Each system and claim under a heading of its own, as the docs and the recipes write them."""
    listed = [key for key in ("systems", "claims") if raw.get(key)]
    lines = entries_of({key: value for key, value in raw.items() if key not in ("evaluation", *listed)})
    if raw.get("evaluation"):
        lines += ["", "[evaluation]", *entries_of(raw["evaluation"])]
    for key in listed:
        lines += [line for entry in raw[key] for line in ("", f"[[{key}]]", *entries_of(entry))]
    return "\n".join(lines) + "\n"


def method_of(entry: Raw) -> catalog.Method | None:
    return catalog.methods().get(str(entry.get("method")))


def options_of(entry: Raw) -> type[System]:
    return method.options if (method := method_of(entry)) else System


def default_targets(entry: Raw) -> list[str]:
    return options_of(entry).model_fields["targets"].default


def targets_of(entry: Raw) -> list[str]:
    return [str(target) for target in as_list(entry.get("targets", default_targets(entry)))]


def feature_name(use: Any) -> str:
    return str(use.get("name", "") if isinstance(use, dict) else use)
