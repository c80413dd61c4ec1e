"""Pydantic's validation errors in plain words, each under the key that a user wrote."""

import json
from collections import defaultdict
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from humor_core.base.errors import shortened
from humor_core.specs.targets import TARGETS

MUST_BE = {
    "greater_than": "above {gt}",
    "greater_than_equal": "at least {ge}",
    "less_than": "below {lt}",
    "less_than_equal": "at most {le}",
    "multiple_of": "a multiple of {multiple_of}",
    "finite_number": "a finite number",
    "literal_error": "{expected}",
    "enum": "{expected}",
    "string_too_long": "at most {max_length} characters long",
    "string_pattern_mismatch": "one line of text",
}
"""What a value must be, by the type of pydantic's error."""
TYPE_NAMES = {
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "string": "text",
    "list": "a list",
    "tuple": "a list",
    "dict": "a table of keys and values",
    "model": "a table of keys and values",
}
"""What a value must be, by the first word of an error type such as `int_parsing`."""
REQUIRED = "is required"
USE_DEV_ROWS = "‹spec.dev_rows|Use train and test with dev or dev_fraction›"


def of_error(error: ValidationError, model: type[BaseModel], raw: object, key: str) -> dict[str, str]:
    """Return a message for each faulty dotted key. `raw` is what was validated, and `key` is its place in the spec."""
    by_place = defaultdict(list)
    for fault in error.errors():
        by_place[".".join(part for part in (key, *_path(fault, raw)) if part)].append(fault)
    return {place: _message(faults, model) for place, faults in by_place.items()}


def _path(fault: ErrorDetails, raw: Any) -> list[str]:
    """Return the keys that lead to a faulty value. Pydantic's path also names a union's branches, which are dropped."""
    path: list[str] = []
    for part in fault["loc"]:
        keys = raw if isinstance(raw, dict) else range(len(raw)) if isinstance(raw, list) else ()
        if part not in keys:
            return [*path, str(fault["loc"][-1])] if fault["type"] == "missing" else path
        path.append(str(part))
        raw = raw[part]
    return path


def _message(faults: list[ErrorDetails], model: type[BaseModel]) -> str:
    """Word one key's faults. There are several if the value fits no branch of a union."""
    first = faults[0]
    limits, given = first.get("ctx", {}), first["input"]
    if first["type"] == "extra_forbidden":
        valid = f" Valid keys: {', '.join(model.model_fields) or 'none'}" if len(first["loc"]) == 1 else ""
        return f"unknown key.{valid}"
    if first["type"] == "missing" or (given == "" and first["type"].startswith("string_")):
        return REQUIRED
    if first["type"] == "too_short":
        return "needs at least one" if limits["min_length"] == 1 else f"needs at least {limits['min_length']}"
    if first["type"] == "too_long":
        return f"may have at most {limits['max_length']:,}, and has {len(given):,}"
    if first["type"] == "string_too_short":
        return REQUIRED if limits["min_length"] == 1 else f"needs at least {limits['min_length']} characters"
    allowed = list(dict.fromkeys(filter(None, map(_allowed, faults))))
    message = f"must be {' or '.join(allowed)}" if allowed else first["msg"].removeprefix("Value error, ")
    return message if isinstance(given, dict | list) else f"{message}, not {_quoted(given)}"


def _allowed(fault: ErrorDetails) -> str | None:
    """Say what the value must be, or return None for a fault that has its own message."""
    if fault["type"] == "string_pattern_mismatch" and {"targets", "kinds"} & set(fault["loc"]):
        return TARGETS
    if fault["type"] in MUST_BE:
        limits = {key: f"{n:g}" if isinstance(n, float) else n for key, n in fault.get("ctx", {}).items()}
        return MUST_BE[fault["type"]].format(**limits)
    return TYPE_NAMES.get(fault["type"].partition("_")[0])


def _quoted(value: object) -> str:
    if isinstance(value, str):
        return repr(shortened(value, 60))
    return shortened(json.dumps(value) if value is None or isinstance(value, bool) else str(value), 60)
