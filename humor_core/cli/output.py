"""Results on standard output, and progress on standard error."""

import json
import re
import shutil
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from itertools import zip_longest
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

from humor_core.base.drafts import whole_file
from humor_core.base.wording import for_command

if TYPE_CHECKING:
    from humor_core.base.records import Record

as_json = click.option("--json", "wants_json", is_flag=True, help="Print JSON.")
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)

GAP = "  "
MAX_PADDED = 200
ERASE_LINE = "\r\x1b[K"
# Users' text must not be able to move the cursor or recolour the terminal.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def safe(text: str) -> str:
    """A text with its control characters spelled out."""
    return _CONTROLS.sub(lambda match: repr(match[0])[1:-1], text)


def say(text: str = "") -> None:
    click.echo(safe(text))


def remark(text: str) -> None:
    """Print a message on standard error, in place of the status line. It may name options by key."""
    erase = ERASE_LINE if sys.stderr.isatty() else ""
    click.echo(erase + safe(for_command(text)), err=True)


def print_json(value: Any) -> None:
    """Print a record, a list of them, or plain values."""
    from humor_core.base.records import Record
    from humor_core.corpus.formats.writing import plain

    def as_json(item: Any) -> Any:
        return item.as_json(for_command) if isinstance(item, Record) else plain(item)

    content = list(map(as_json, value)) if isinstance(value, list) else as_json(value)
    click.echo(json.dumps(content, indent=2, ensure_ascii=False))


def print_paragraphs(paragraphs: Iterable[Iterable[str]]) -> None:
    """Print paragraphs, each a heading and its details. They may name options by key."""
    for lines in paragraphs:
        say(for_command("\n  ".join(lines)))


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a table. On a terminal its cells are wrapped to fit, and elsewhere they keep their length."""
    from rich.cells import cell_len

    def cell(value: Any) -> str:
        text = "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
        return safe(text).expandtabs()

    table = [[cell(value).split("\n") for value in row] for row in (header, *rows)]
    widths = [max(cell_len(line) for lines in column for line in lines) for column in zip(*table, strict=True)]
    if sys.stdout.isatty():
        widths = _fitted(widths, shutil.get_terminal_size().columns - len(GAP) * (len(widths) - 1))
        table = [[_wrapped(lines, width) for lines, width in zip(row, widths, strict=True)] for row in table]
    else:
        widths = [min(width, MAX_PADDED) for width in widths]
    table.insert(1, [["─" * len(GAP.join(" " * width for width in widths))]])
    printed = (
        GAP.join(part + " " * (width - cell_len(part)) for part, width in zip(parts, widths, strict=False)).rstrip(" ")
        for row in table
        for parts in zip_longest(*row, fillvalue="")
    )
    click.echo("\n".join(printed))


def _fitted(widths: Sequence[int], room: int) -> list[int]:
    """The columns' widths, with the widest narrowed until all fit the room."""
    most = max(room, 2)
    while most > 2 and sum(min(width, most) for width in widths) > room:
        most -= 1
    return [min(width, most) for width in widths]


def _wrapped(lines: Sequence[str], width: int) -> list[str]:
    from rich.cells import cell_len
    from rich.console import Console
    from rich.text import Text

    if all(cell_len(line) <= width for line in lines):
        return list(lines)
    return [line.plain.rstrip() for line in Text("\n".join(lines)).wrap(Console(), width, overflow="fold")]


def report(records: Sequence["Record"], wants_json: bool, columns: Sequence[str], empty: str = "None.") -> None:
    """Print records as JSON, or some of their fields as a table."""
    if wants_json:
        print_json(list(records))
    elif records:
        print_table(columns, ([getattr(record, name) for name in columns] for record in records))
    else:
        say(empty)


def destination(path: Path | None) -> AbstractContextManager[IO[bytes]]:
    """Standard output, a device or pipe, or a file that takes its name only when it is whole."""
    if path is None or (path.exists() and not path.is_file()):
        return click.open_file(str(path or "-"), "wb")
    return whole_file(path)


class Status:
    """A `Progress` that keeps one line up to date on a terminal, and elsewhere logs a line now and then."""

    def __init__(self) -> None:
        self.last, self.shown_at, self.started = "", time.monotonic() - 4, time.monotonic()

    def __call__(self, share: float | None, message: str) -> None:
        line = message if share is None else f"{share:4.0%} {message}"
        if line == self.last:
            return
        if sys.stderr.isatty():
            click.echo(
                f"{ERASE_LINE}{safe(line).replace(chr(10), ' ')[: shutil.get_terminal_size().columns - 1]}",
                err=True,
                nl=False,
            )
            self.last = line
        elif time.monotonic() - self.shown_at > min(5 + (time.monotonic() - self.started) / 20, 60):
            remark(line)
            self.last, self.shown_at = line, time.monotonic()

    def clear(self) -> None:
        if self.last and sys.stderr.isatty():
            click.echo(ERASE_LINE, err=True, nl=False)
        self.last = ""
