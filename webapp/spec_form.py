"""A spec as form fields and back. The fields come from the catalog, and `specs.parse` does all the checking."""

import json
import tomllib
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from pydantic import BaseModel
from werkzeug.datastructures import MultiDict

from humor_core import specs
from humor_core.base.records import Raw
from humor_core.specs import catalog

Form = MultiDict[str, str]

FOLD_KEYS = ("folds", "splits")
SPLIT_KEYS = ("train", "dev", "dev_fraction", "test", "test_fraction", "test_on")


@dataclass
class Input:
    """One key of a spec. `kind` is text, number, flag, choice, list or table."""

    key: str
    kind: str
    help: str = ""
    default: Any = None
    choices: list[str] = field(default_factory=list)

    def show(self, value: Any) -> str:
        if value is None or value in ([], {}):
            return ""
        if isinstance(value, list) and all(isinstance(item, int) or _is_plain(item) for item in value):
            return ", ".join(map(str, value))
        return value if isinstance(value, str) else _inline(value)

    def read(self, text: str) -> Any:
        """What cannot be read is passed on as text, for the spec's own error."""
        if self.kind == "flag":
            return text == "true"
        if self.kind == "list" and not text.startswith("["):
            return [
                int(item) if self.key == "seeds" and item.isdecimal() else item
                for item in map(str.strip, text.split(","))
                if item
            ]
        if self.kind == "text" or (self.kind == "choice" and text not in ("true", "false")):
            return text
        try:
            return tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            return text


SEEDS = Input("seeds", "list", "Each seed repeats the whole evaluation", [0])
SWEEP = Input("sweep", "table", "One system for each value, such as { C = [0.1, 1, 10] }")
OTHER_FEATURES = Input("other_features", "list", "Imported features, or extra.COLUMN")


@cache
def inputs(model: type[BaseModel]) -> list[Input]:
    found = []
    for key, schema in model.model_json_schema()["properties"].items():
        options = [option for option in schema.get("anyOf", [schema]) if option.get("type") != "null"]
        kinds = {option.get("type") for option in options}
        choices = options[0].get("enum", []) if len(options) == 1 else []
        if len(options) == 1 and "const" in options[0]:
            choices = [options[0]["const"]]
        words = [option["const"] for option in options if "const" in option]
        if "boolean" in kinds and "anyOf" in schema and len(options) == len(words) + 1:
            choices = ["true", "false", *words]
        names = {"boolean": "flag", "array": "list", "object": "table", "string": "text"}
        kind = "choice" if choices else names.get(kinds.pop(), "number") if len(kinds) == 1 else "number"
        if key not in ("name", "method", "features"):
            found.append(Input(key, kind, schema.get("description", ""), schema.get("default"), choices))
    return found


def families() -> dict[str, list[catalog.Feature]]:
    """Features that take the same options share one set of inputs."""
    grouped = defaultdict(list)
    for feature in catalog.features().values():
        grouped[feature.options].append(feature)
    return {features[0].name: features for features in grouped.values()}


def split_features(uses: Any) -> tuple[dict[str, Raw], list[str], list[Any]]:
    """Each family's options, the features that the boxes can show, and the rest."""
    options: dict[str, Raw] = {}
    ticked, rest = [], []
    family_of = {feature.name: family for family, features in families().items() for feature in features}
    for use in uses if isinstance(uses, list) else []:
        own = dict(use) if isinstance(use, dict) else {"name": use}
        name = str(own.pop("name", ""))
        if name in family_of and name not in ticked and options.setdefault(family_of[name], own) == own:
            ticked.append(name)
        else:
            rest.append(use)
    return options, ticked, rest


def read(form: Form) -> Raw:
    hidden = SPLIT_KEYS if form.get("protocol") != "splits" else FOLD_KEYS
    evaluation = [own for own in inputs(specs.Evaluation) if own.key not in hidden]
    raw = {"name": form.get("name", ""), "dataset": form.get("dataset", ""), **_values(form, "", [SEEDS])}
    raw["evaluation"] = _values(form, "evaluation.", evaluation)
    if form.get("protocol") == "splits":
        raw["evaluation"].setdefault("train", "train")
    raw["systems"] = [_system(form, f"systems.{at}.", method) for at, method in enumerate(form.getlist("method"))]
    return raw | _values(form, "", [Input("claims", "table")])


def _system(form: Form, prefix: str, method: str) -> Raw:
    model = catalog.methods().get(method, catalog.methods()["svm"]).options
    system = {"name": form.get(f"{prefix}name", ""), "method": method}
    features: list[Any] = []
    for family, members in families().items():
        options = _values(form, f"{prefix}{family}.", inputs(members[0].options))
        ticked = [feature.name for feature in members if feature.name in form.getlist(f"{prefix}features")]
        features += [{"name": name, **options} if options else name for name in ticked]
    others = _values(form, prefix, [OTHER_FEATURES]).get(OTHER_FEATURES.key, [])
    features += others if isinstance(others, list) else [others]
    return (
        system
        | ({"features": features} if "features" in model.model_fields else {})
        | _values(form, prefix, [*inputs(model), SWEEP])
    )


def _values(form: Form, prefix: str, wanted: list[Input]) -> Raw:
    """Only what differs from the defaults. A flag sends "false" from a hidden input, then "true" if ticked."""
    texts = {own.key: (form.getlist(prefix + own.key) or [""])[-1].strip() for own in wanted}
    values = [(own, own.read(texts[own.key])) for own in wanted if texts[own.key]]
    return {own.key: value for own, value in values if value != own.default}


def add_system(raw: Raw, method: str) -> None:
    taken = {system["name"] for system in raw["systems"]}
    name = next(name for name in (method, *(f"{method} {n}" for n in range(2, len(taken) + 3))) if name not in taken)
    raw["systems"].append({"name": name, "method": method})


def remove_system(raw: Raw, position: int) -> None:
    """The claims about it go too."""
    name = raw["systems"].pop(position)["name"]
    used = {
        use if isinstance(use, str) else use.get("name")
        for system in raw["systems"]
        for use in system.get("features", ())
    }
    raw["claims"] = [
        claim
        for claim in raw.get("claims", ())
        if name not in (claim.get("system"), *claim.get("beats", ())) and claim.get("feature") in (None, *used)
    ]


def _is_plain(item: Any) -> bool:
    return isinstance(item, str) and "," not in item and not item.startswith("[")


def _inline(value: Any) -> str:
    """TOML on one line, which tomli-w does not write."""
    if isinstance(value, dict):
        keys = [key if key.isascii() and key.isidentifier() else _inline(key) for key in value]
        return (
            "{ " + ", ".join(f"{key} = {_inline(item)}" for key, item in zip(keys, value.values(), strict=True)) + " }"
        )
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    return json.dumps(value, ensure_ascii=False, default=str)
