"""How a spec's value is shown in form controls, and read from them.

What cannot be read is passed on as text, so that the spec's own check words the error.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from humor_core import specs
from humor_core.base.errors import SpecError
from humor_core.specs.toml import inline

_UNSHOWABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Choice(NamedTuple):
    """One entry of a menu, or one box to tick. `group` is the heading that it stands under."""

    value: Any
    label: str
    note: str = ""
    group: str = ""

    @property
    def text(self) -> str:
        return text_of(self.value)


class Widget:
    """The base of all widgets, and itself a line that holds a number or a word."""

    look: ClassVar[str] = "line"
    """The macro that draws it."""

    def show(self, value: Any) -> list[str]:
        """Return the texts that a browser sends for this value while nobody has changed it."""
        return [text_of(value)]

    def read(self, texts: Sequence[str], old: Any) -> Any:
        """Turn the texts that a browser sent into the key's value, which was `old`.

        None takes the key out of the spec.
        """
        return value_of(texts[-1]) if texts[-1].strip() else None


class Text(Widget):
    """A line whose value is always text, even if it looks like a number."""

    def read(self, texts: Sequence[str], old: Any) -> Any:
        return texts[-1] or None


class NumberOrText(Widget):
    """A line in which a text that would be read as something else, such as the class "1", stands in quotes."""

    def show(self, value: Any) -> list[str]:
        return [inline(value) if isinstance(value, str) and value_of(value) != value else text_of(value)]


class Paragraphs(Widget):
    look = "paragraphs"

    def show(self, value: Any) -> list[str]:
        return [_UNSHOWABLE.sub("\ufffd", value.replace("\r\n", "\n")) if isinstance(value, str) else text_of(value)]

    def read(self, texts: Sequence[str], old: Any) -> Any:
        return texts[-1].replace("\r\n", "\n") or None


class Flag(Widget):
    """A box to tick. A hidden input sends "false", and the box then sends "true" if it is ticked."""

    look = "flag"

    def show(self, value: Any) -> list[str]:
        return ["true" if value is True else "false"]

    def read(self, texts: Sequence[str], old: Any) -> Any:
        return texts[-1] == "true"


@dataclass
class Values(Widget):
    """A list, with commas between its items."""

    of_text: bool = False

    def show(self, value: Any) -> list[str]:
        bare = ", ".join(map(text_of, as_list(value)))
        return [bare if self.read([bare], None) == as_list(value) else ", ".join(map(inline, as_list(value)))]

    def read(self, texts: Sequence[str], old: Any) -> Any:
        if not (text := texts[-1].strip()):
            return None
        if (not self.of_text or text[0] in "\"'") and isinstance(items := value_of(f"[{text}]"), list):
            return items
        return [word if self.of_text else value_of(word) for item in text.split(",") if (word := item.strip())]


@dataclass
class Choosing(Widget):
    """The base of the widgets that offer choices."""

    choices: list[Choice] = field(default_factory=list)

    def offered(self, value: Any) -> list[Choice]:
        """Return the choices, and any other that the spec has, so that it can be seen and changed."""
        known = {choice.text for choice in self.choices}
        others = dict.fromkeys(text for text in self.show(value) if text and text not in known)
        return [*self.choices, *(Choice(text, text, "not available") for text in others)]

    def chosen(self, text: str) -> Any:
        """Return the value of the choice that a browser sent as this text."""
        return next((choice.value for choice in self.choices if choice.text == text), text or None)


class Select(Choosing):
    look = "select"

    def read(self, texts: Sequence[str], old: Any) -> Any:
        return self.chosen(texts[-1])


class Radios(Select):
    look = "radios"


class Ticks(Choosing):
    """A box for each choice. What stays ticked keeps its order."""

    look = "ticks"

    def show(self, value: Any) -> list[str]:
        return [text_of(item) for item in as_list(value)]

    def read(self, texts: Sequence[str], old: Any) -> Any:
        added = [self.chosen(text) for text in texts if text and text not in self.show(old)]
        return [item for item in as_list(old) if text_of(item) in texts] + added


@dataclass
class Picks(Choosing):
    """A list in an order of its own: a menu for each item, and an empty one that adds another."""

    look = "picks"
    noun: str = "item"

    def show(self, value: Any) -> list[str]:
        return [text_of(_picked(item)) for item in as_list(value)]

    def read(self, texts: Sequence[str], old: Any) -> Any:
        kept = dict(zip(enumerate(self.show(old)), as_list(old), strict=True))
        return [kept.get(place) or self._new(place[1]) for place in enumerate(texts) if place[1]]

    def _new(self, text: str) -> Any:
        value = self.chosen(text)
        return value_of(text) if value == text and text.startswith("{") else value


@dataclass
class Pairs(Widget):
    """A table: a row for each key and its value, and an empty one that adds another."""

    look = "pairs"
    values: Widget = field(default_factory=Widget)
    keys: list[Choice] | None = None
    """None if they are typed."""
    titles: tuple[str, str] = ("Name", "Value")

    def show(self, value: Any) -> list[str]:
        rows = value.items() if isinstance(value, dict) else ()
        return [text for key, cell in rows for text in (text_of(key), *self.values.show(cell))]

    def read(self, texts: Sequence[str], old: Any) -> Any:
        """Emptying a key removes its row. A value that still waits for its key stays."""
        old_keys, table = list(old) if isinstance(old, dict) else [], {}
        for row, (key, text) in enumerate(zip(texts[::2], texts[1::2], strict=False)):
            if key or (text and not any(old_keys[row : row + 1])):
                value = self.values.read([text], None)
                table[key] = value if value is not None else [] if isinstance(self.values, Values) else ""
        return table or None


def as_list(value: Any) -> list[Any]:
    """Return a list as it is, None as an empty list, and any other value as a list of one."""
    return value if isinstance(value, list) else [] if value is None else [value]


def text_of(value: Any) -> str:
    """Show a value on one line, and with no character that a browser would change."""
    text = value if isinstance(value, str) else "" if value is None else inline(value)
    return _UNSHOWABLE.sub("\ufffd", text).replace("\n", " ")


def value_of(text: str) -> Any:
    """Read a typed text as a TOML value, or failing that as a number such as ".5", or else as text."""
    with suppress(SpecError):
        return specs.read_toml(f"value = {text}")["value"]
    return float(text) if re.fullmatch(r"\s*-?(\.\d+|\d+\.)\s*", text) else text.strip()


def _picked(item: Any) -> Any:
    """Return what a menu knows an item by: a feature's name without its options, or a member's name and experiment."""
    if not isinstance(item, dict):
        return item
    if "experiment" in item:
        return {"system": item.get("system", ""), "experiment": item["experiment"]}
    return item.get("name") or item.get("system") or item
