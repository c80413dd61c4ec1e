"""A field of the form, and the fields that an options class gives by its schema."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, field
from enum import IntEnum
from functools import cache
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaValue

from humor_core.specs.toml import Unvalidated
from webapp.spec_form import labels, widgets
from webapp.spec_form.widgets import Choice, Widget

VALUES_OF: dict[str, list[bool | None]] = {"null": [None], "boolean": [True, False]}


class Turn(IntEnum):
    """When a field's change is applied. The later turns move or remove what the earlier ones set."""

    VALUE = 0
    LIST = 1
    PROTOCOL = 2
    TARGETS = 3


@dataclass
class Field:
    """One input of the form, with the value that it shows and the function that writes a new one."""

    name: str
    label: str
    widget: Widget
    value: Any
    put: Callable[[Any], None]
    """Writes a new value into the spec."""
    _: KW_ONLY
    help: str = ""
    applies: bool = True
    """A field that does not apply to this spec is left off the page, unless it is set or has an error."""
    is_set: bool = False
    turn: Turn = Turn.VALUE
    places: list[str] = field(default_factory=list)
    """The keys whose problems it shows."""
    errors: list[str] = field(default_factory=list)

    @property
    def texts(self) -> list[str]:
        """The texts that a browser sends for the field while nobody has changed it."""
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
    """The fields that are folded away under "More settings"."""
    _: KW_ONLY
    note: str = ""
    parts: list["Group"] = field(default_factory=list)
    places: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    def groups(self) -> Iterator["Group"]:
        """Yield this group and all groups within it."""
        yield self
        for part in self.parts:
            yield from part.groups()

    def fields(self) -> list[Field]:
        """Return the fields of this group and of all groups within it."""
        return [field for group in self.groups() for field in (*group.main, *group.more)]

    @property
    def has_errors(self) -> bool:
        return any(group.errors for group in self.groups()) or any(field.errors for field in self.fields())


def of_key(holder: Unvalidated, key: str, prefix: str, widget: Widget, *, default: Any = None, **rest: Any) -> Field:
    """Make the field for one key of the table `holder`. A value that is the default is not written down."""

    def put(value: Any) -> None:
        if value is None or value == default:
            holder.pop(key, None)
        else:
            holder[key] = value

    label, value = rest.pop("label", None) or labels.label(key), holder.get(key, default)
    return Field(prefix + key, label, widget, value, put, is_set=value != default, **rest)


def of_options(options: type[BaseModel], holder: Unvalidated, prefix: str, places: list[str]) -> dict[str, Field]:
    """Make a field for each key of an options class. `places` are the dotted keys of the table `holder`."""
    by_key = {}
    for key, schema in _properties(options).items():
        by_key[key] = of_key(
            holder,
            key,
            prefix,
            _widget(key, schema, holder.get(key)),
            default=schema.get("default"),
            label=options.model_fields[key].title if key in options.model_fields else None,
            help=labels.HELP.get(key) or schema.get("description", ""),
            places=[f"{place}.{key}" for place in places],
        )
    return by_key


@cache
def _properties(options: type[BaseModel]) -> dict[str, JsonSchemaValue]:
    """Return each key's JSON schema, with what it refers to put in place."""
    whole = options.model_json_schema()

    def resolved(schema: JsonSchemaValue) -> JsonSchemaValue:
        schema = whole["$defs"][schema["$ref"].rpartition("/")[2]] | schema if "$ref" in schema else schema
        if "anyOf" in schema:
            return schema | {"anyOf": [resolved(branch) for branch in schema["anyOf"]]}
        return schema | {"items": resolved(schema["items"])} if isinstance(schema.get("items"), dict) else schema

    return {key: resolved(schema) for key, schema in whole["properties"].items()}


def _widget(key: str, schema: JsonSchemaValue, value: Any) -> Widget:
    """Choose the widget that suits a key's schema."""
    if schema.get("type") == "boolean":
        return widgets.Flag()
    if choices := _choices(key, schema):
        return widgets.Select(choices)
    kinds = [branch for branch in schema.get("anyOf", [schema]) if branch.get("type") != "null"]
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
        by_kind = {"array": widgets.Values(), "string": widgets.Text()}
        return widgets.Pairs(by_kind.get(str(kind), widgets.NumberOrText()))
    return Widget()


def _choices(key: str, schema: JsonSchemaValue) -> list[Choice]:
    """Return a choice for each value that a schema allows, or none unless it lists all its values."""
    values: list[Any] = []
    for branch in schema.get("anyOf", [schema]):
        listed = [branch["const"]] if "const" in branch else branch.get("enum")
        if not (listed := listed or VALUES_OF.get(str(branch.get("type")))):
            return []
        values += listed
    values.sort(key=lambda value: value is not None)
    return [Choice(value, labels.of_value(key, value)) for value in values]
