"""The OpenAPI document, and the page that shows it.

The routes' own models make most of it. What depends on the installed methods, features and job kinds is added here.
"""

import json
from collections.abc import Iterable
from functools import cache
from typing import Any

from flask import Blueprint, current_app, render_template
from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaMode, models_json_schema

from humor_core import specs
from humor_core.base.records import Raw
from humor_core.lab.jobs import kinds
from humor_core.specs import catalog
from humor_core.specs.options import FeatureUse, ImportedOptions
from humor_core.specs.systems import Member, System
from webapp.api import common
from webapp.api.examples import EXAMPLES

views = Blueprint("api", __name__)

COMPONENTS = "#/components/schemas/"
SWEEP = {
    "type": "object",
    "additionalProperties": {"type": "array", "minItems": 1},
    "description": "Values to try, by key. Each combination becomes a system",
}


@views.get(f"{common.PREFIX}/openapi.json")
def as_json() -> Any:
    return document(current_app._get_current_object())  # type: ignore[attr-defined]


@views.get("/api")
def as_page() -> Any:
    return render_template("api.html", document=as_json(), components=COMPONENTS)


@cache
def document(app: Any) -> Raw:
    whole = json.loads(json.dumps(app.api_doc))
    found = whole["components"]["schemas"]
    found |= _spec_schemas()
    outcomes = [kinds.named(name).outcome for name in kinds.KINDS]
    references, definitions = _schemas(outcomes, "serialization", "job.")
    found |= definitions
    found["Job"]["properties"]["result"]["anyOf"] = [*references.values(), {"type": "null"}]
    for name, example in EXAMPLES.items():
        found[name]["examples"] = [example]
    return whole


def _schemas(models: Iterable[type[BaseModel]], mode: JsonSchemaMode, prefix: str) -> tuple[dict[type, Raw], Raw]:
    """A reference for each model, and all the schemas that those need. The prefix keeps their names apart."""
    references, schema = models_json_schema(
        [(model, mode) for model in dict.fromkeys(models)], ref_template=f"{COMPONENTS}{prefix}{{model}}"
    )
    definitions = {prefix + name: definition for name, definition in schema["$defs"].items()}
    return {model: reference for (model, _), reference in references.items()}, definitions


def _spec_schemas() -> Raw:
    """A spec as a user writes it: each system has its method's options, and a name may stand for a table."""
    methods, features = catalog.methods().values(), catalog.features().values()
    options = [own.options for own in methods] + [own.options for own in features]
    references, found = _schemas([specs.Spec, Member, FeatureUse, ImportedOptions, *options], "validation", "spec.")

    def name_of(model: type) -> str:
        return references[model]["$ref"].removeprefix(COMPONENTS)

    def extended(model: type, title: str, description: str, required: str, **properties: Any) -> Raw:
        own = found[name_of(model)]
        return own | {
            "title": title,
            "description": description,
            "properties": own.get("properties", {}) | properties,
            "required": list(dict.fromkeys([*own.get("required", []), required])),
        }

    def choice(names: Iterable[str]) -> list[Raw]:
        return [{"$ref": COMPONENTS + name} for name in names]

    of_methods = {
        f"method.{own.name}": extended(
            own.options, own.name, own.summary, "method", method={"const": own.name}, sweep=SWEEP
        )
        for own in methods
    }
    of_features = {
        f"feature.{own.name}": extended(own.options, own.name, own.summary, "name", name={"const": own.name})
        for own in features
    }
    of_features["feature.imported"] = extended(
        ImportedOptions, "imported", "A feature that was imported, or extra.COLUMN", "name", name={"type": "string"}
    )
    spec, member = found.pop(name_of(specs.Spec)), found[name_of(Member)]
    spec["properties"]["systems"]["items"] = {"anyOf": choice(of_methods)}
    found[name_of(Member)] = {"description": "A system's name, or a table", "anyOf": [{"type": "string"}, member]}
    found[name_of(FeatureUse)] = {
        "description": "A feature's name, or a table with its name and options",
        "anyOf": [{"type": "string"}, *choice(of_features)],
    }
    found |= {"Spec": spec, **of_methods, **of_features}
    text = json.dumps(found)
    unused = {name_of(model) for model in (*options, ImportedOptions, System) if model in references}
    return {name: own for name, own in found.items() if name not in unused or f'{COMPONENTS}{name}"' in text}
