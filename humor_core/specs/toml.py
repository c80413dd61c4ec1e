"""A spec as TOML: reading it, writing it, and updating a text so that its comments stay."""

import json
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import tomlkit
from tomlkit.container import Container
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AoT, Comment, Null, Table, Whitespace

from humor_core.base.errors import SpecError

Unvalidated = dict[str, Any]
"""A spec, or one of its tables, that has not been validated. Any key may be missing, or hold a value of any type."""

MAX_DEPTH = 32
TOO_DEEP = f"It is nested more than {MAX_DEPTH} deep. Take out the extra brackets."
LINE_LENGTH = 120
_LISTS_OF_TABLES = ("systems", "claims")
_ESCAPES = {code: f"\\u{code:04x}" for code in range(0x80, 0xA0)}
"""TOML allows these control characters in a string, but a browser changes them."""


def read_toml(text: str) -> Unvalidated:
    """Parse TOML. Text that is not TOML, or is nested too deep for later steps, raises a `SpecError`."""
    try:
        raw = tomllib.loads(text)
    except RecursionError as error:
        raise SpecError({"": TOO_DEEP}) from error
    except tomllib.TOMLDecodeError as error:
        raise SpecError({"": f"It is not TOML: {error}."}) from error
    except ValueError as error:
        raise SpecError({"": "It has a number with thousands of digits. Shorten it."}) from error
    level: list[object] = [raw]
    for _ in range(MAX_DEPTH):
        level = [child for value in level for child in _children(value)]
    if level:
        raise SpecError({"": TOO_DEEP})
    return raw


def _children(value: object) -> Iterable[object]:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def write_toml(raw: Unvalidated) -> str:
    """Write a spec as the docs and the recipes do, with a heading for each system and claim. Nulls are left out."""
    listed = [key for key in _LISTS_OF_TABLES if raw.get(key)]
    sections = [("", {key: value for key, value in raw.items() if key not in ("evaluation", *listed)})]
    sections += [("\n[evaluation]\n", raw["evaluation"])] if raw.get("evaluation") else []
    sections += [(f"\n[[{key}]]\n", table) for key in listed for table in raw[key]]
    return "".join(heading + "".join(f"{line}\n" for line in _entries(table, wrap=True)) for heading, table in sections)


def inline(value: Any, *, wrap: bool = False) -> str:
    """Write a value on one line. With `wrap`, a long list gets a line for each item instead."""
    # tomlkit writes each key and plain value. Its tables take time with the square of their keys, so they are not used.
    if isinstance(value, dict):
        return f"{{ {', '.join(_entries(value))} }}"
    if not isinstance(value, list):
        return tomlkit.item(value).as_string().translate(_ESCAPES)
    items = [inline(item) for item in value if item is not None]
    line = f"[{', '.join(items)}]"
    return "[\n" + "".join(f"    {item},\n" for item in items) + "]" if wrap and len(line) > LINE_LENGTH else line


def _entries(table: Unvalidated, *, wrap: bool = False) -> Iterator[str]:
    for key, value in table.items():
        if value is not None:
            yield f"{tomlkit.key(key).as_string().translate(_ESCAPES)} = {inline(value, wrap=wrap)}"


def update_toml(text: str, raw: Unvalidated) -> str:
    """Change a spec's text to say what `raw` says. All that is unchanged keeps its comments and its layout.

    tomlkit cannot edit every layout, such as a table whose parts lie apart. The spec is then written anew.
    """
    with suppress(TOMLKitError, KeyError, SpecError):
        document = tomlkit.parse(text.replace("\r\n", "\n").rstrip("\n") + "\n")
        values = {key: value for key, value in raw.items() if value or key != "evaluation" or key in document}
        above_headings, footer = _lift_comments(document)
        _update(document, values, is_root=True)
        for _, _, table in _walk(document):
            if isinstance(table, Table):
                table.trivia.indent = above_headings.get(id(table), "\n")
        updated = document.as_string().rstrip("\n") + "\n" + footer
        if _meaning(read_toml(updated)) == _meaning(values):
            return updated
    return write_toml(raw)


def _meaning(raw: Unvalidated) -> str:
    """Return a text that two specs share if they are equal. Unlike `==`, it tells 1 from true, and takes NaN."""
    return json.dumps(raw, sort_keys=True, default=str)


def _walk(container: Container) -> Iterator[tuple[Container, int, Any]]:
    """Yield each heading, value, comment and blank line in the text's order, with its container and its index there."""
    for index, (_, item) in enumerate(container.body):
        for part in item.body if isinstance(item, AoT) else [item]:
            if not (isinstance(part, Table) and part.is_super_table()):  # that has no heading
                yield container, index, part
            if isinstance(part, Table):
                yield from _walk(part.value)


def _lift_comments(document: Container) -> tuple[dict[int, str], str]:
    """Take out the comments above each heading, and those at the end. The first are returned by their table's `id`.

    tomlkit counts them as the end of the table before. New keys would go below them, and they would go with that table.
    """
    above_headings: dict[int, str] = {}
    lines: list[tuple[Container, int, Any]] = []
    for container, index, item in [*_walk(document), (document, 0, None)]:
        if isinstance(item, Comment | Whitespace):
            lines.append((container, index, item))
            continue
        if item is None or isinstance(item, Table):
            above_headings[id(item)] = "".join(line.as_string() for _, _, line in lines)
            for holder, position, _ in lines:
                holder.body[position] = (None, Null())
        lines = []
    return above_headings, above_headings.pop(id(None))


def _update(table: Any, values: Unvalidated, *, is_root: bool = False) -> None:
    """Make a table of tomlkit's hold these values."""
    old_values = table.unwrap()
    for key in old_values.keys() - values.keys():
        del table[key]
    for key, value in values.items():
        if key in old_values and inline(old_values[key]) == inline(value):
            continue
        if key not in old_values and is_root and value and key in ("evaluation", *_LISTS_OF_TABLES):
            table[key] = tomlkit.table() if key == "evaluation" else tomlkit.aot()
        # A sweep is written anew, since the order of its keys names its rows.
        if isinstance(table.get(key), Table) and isinstance(value, dict) and key != "sweep":
            _update(table[key], value)
        elif isinstance(table.get(key), AoT) and isinstance(value, list) and set(map(type, value)) == {dict}:
            _update_entries(table[key], value)
        else:
            table[key] = tomlkit.value(inline(value))


def _update_entries(tables: AoT, entries: list[Unvalidated]) -> None:
    """Make a list of tables hold these entries. If some were added or removed, the rest are known by name or text."""
    if len(tables) != len(entries):
        names = [entry.get("name", entry.get("text")) for entry in entries]
        for position in reversed(range(len(tables))):
            if tables[position].get("name", tables[position].get("text")) not in names:
                del tables[position]
        kept = [table.get("name", table.get("text")) for table in tables]
        for position, name in enumerate(names):
            if name not in kept or position == len(tables):
                tables.insert(position, tomlkit.table())
        del tables[len(entries) :]
    for table, entry in zip(tables, entries, strict=True):
        _update(table, entry)
