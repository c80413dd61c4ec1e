"""A field of the form, and the fields that an options class gives by its schema."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, field
from enum import IntEnum
from functools import cache
from typing import Any

from pydantic import BaseModel

from humor_core.base.records import Raw
from webapp.spec_form import labels, widgets
from webapp.spec_form.widgets import Choice, Widget

VALUES_OF: dict[str, list[bool | None]] = {"null": [None], "boolean": [True, False]}


class Turn(IntEnum):
    """Changes are applied in this order, since the later ones move or remove what the earlier ones set."""

    VALUE = 0
    LIST = 1
    PROTOCOL = 2
    TARGETS = 3


@dataclass
class Field:
    name: str
    label: str
    widget: Widget
    value: Any
    put: Callable[[Any], None]
    """Writes a new value into the spec."""
    _: KW_ONLY
    help: str = ""
    applies: bool = True
    """One that does not is left off the page, unless it is set or has an error."""
    is_set: bool = False
    turn: Turn = Turn.VALUE
    places: list[str] = field(default_factory=list)
    """The keys whose problems it shows."""
    errors: list[str] = field(default_factory=list)

    @property
    def texts(self) -> list[str]:
        return self.widget.show(self.value)

    @property
    def is_shown(self) -> bool:
        return self.applies or self.is_set or bool(self.errors)


@dataclass
class Group:
    """A section, a system, a feature's options or a claim."""

    name: str
    title: str
    main: list[Field] = field(default_factory=list)
    more: list[Field] = field(default_factory=list)
    """They are folded away."""
    _: KW_ONLY
    note: str = ""
    parts: list["Group"] = field(default_factory=list)
    places: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    def groups(self) -> Iterator["Group"]:
        yield self
        for part in self.parts:
            yield from part.groups()

    def fields(self) -> list[Field]:
        return [own for group in self.groups() for own in (*group.main, *group.more)]

    @property
    def has_errors(self) -> bool:
        return any(own.errors for own in self.groups()) or any(own.errors for own in self.fields())


def of_key(holder: Raw, key: str, prefix: str, widget: Widget, *, default: Any = None, **rest: Any) -> Field:
    """The field for one key of a table in the spec. A value that is the default is not written down."""

    def put(value: Any) -> None:
        if value is None or value == default:
            holder.pop(key, None)
        else:
            holder[key] = value

    label, value = rest.pop("label", None) or labels.label(key), holder.get(key, default)
    return Field(prefix + key, label, widget, value, put, is_set=value != default, **rest)


def of_options(options: type[BaseModel], holder: Raw, prefix: str, places: list[str]) -> dict[str, Field]:
    """By key. `places` are the keys under which the holder's problems are named."""
    found = {}
    for key, schema in _properties(options).items():
        found[key] = of_key(
            holder,
            key,
            prefix,
            _widget(key, schema, holder.get(key)),
            default=schema.get("default"),
            label=options.model_fields[key].title if key in options.model_fields else None,
            help=labels.HELP.get(key) or schema.get("description", ""),
            places=[f"{place}.{key}" for place in places],
        )
    return found


@cache
def _properties(options: type[BaseModel]) -> dict[str, Raw]:
    """Each key's schema, with what it refers to put in place."""
    whole = options.model_json_schema()

    def resolved(schema: Raw) -> Raw:
        schema = whole["$defs"][schema["$ref"].rpartition("/")[2]] | schema if "$ref" in schema else schema
        if "anyOf" in schema:
            return schema | {"anyOf": [resolved(own) for own in schema["anyOf"]]}
        return schema | {"items": resolved(schema["items"])} if isinstance(schema.get("items"), dict) else schema

    return {key: resolved(schema) for key, schema in whole["properties"].items()}


def _widget(key: str, schema: Raw, value: Any) -> Widget:
    if schema.get("type") == "boolean":
        return widgets.Flag()
    if choices := _choices(key, schema):
        return widgets.Select(choices)
    kinds = [own for own in schema.get("anyOf", [schema]) if own.get("type") != "null"]
    only = kinds[0] if len(kinds) == 1 else {}
    if only.get("type") == "string":
        is_long = "paragraphs" in (schema.get("format"), only.get("format")) or "\n" in str(value)
        return widgets.Paragraphs() if is_long else widgets.Text()
    if only.get("type") == "array":
        items = only.get("items", {})
        if choices := _choices(key, items):
            return widgets.Ticks(choices)
        return widgets.Values(of_text=items.get("type") == "string")
    if only.get("type") == "object" and "properties" not in only:
        values: Any = only.get("additionalProperties") or next(iter(only.get("patternProperties", {}).values()), {})
        kind = values.get("type") if isinstance(values, dict) else None
        return widgets.Pairs(widgets.Values() if kind == "array" else widgets.Text() if kind == "string" else Widget())
    return Widget()


def _choices(key: str, schema: Raw) -> list[Choice]:
    """Empty unless the schema lists all its values."""
    values: list[Any] = []
    for own in schema.get("anyOf", [schema]):
        if not (listed := [own["const"]] if "const" in own else own.get("enum") or VALUES_OF.get(str(own.get("type")))):
            return []
        values += listed
    return [Choice(value, labels.of_value(key, value)) for value in sorted(values, key=lambda own: own is not None)]
