"""One file's rows as examples."""

import hashlib
import json
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from humor_core.base.errors import listed
from humor_core.base.records import Raw
from humor_core.corpus.cells import BadRow, Labels, as_text, has_decimal_commas, number, to_json
from humor_core.corpus.columns import ReadOptions, assign_roles
from humor_core.corpus.formats import Rounded
from humor_core.corpus.reports import FileReport
from humor_core.corpus.table import MAX_CELL_CHARACTERS, Row, Table

DEFAULT_SPLIT = "train"
LOOKAHEAD_ROWS = 10_000
NO_TEXT = "it has no text"
REPEATED_HEADER = "it repeats the header"
EXPORT_COLUMNS = ["split", "row_number", "id", "group_id", "text", "setup", "punchline", "label", "rating", "extra"]


class Example(NamedTuple):
    split: str
    row_number: int
    source_id: str | None
    group_id: str | None
    text: str
    setup: str | None
    punchline: str | None
    label: int | None
    rating: float | None
    extra: str
    """The other columns, as a JSON object."""


class Source(NamedTuple):
    path: Path
    name: str
    label: int | None = None
    """One label for all its rows."""


class RowParser:
    """Turns one file's rows into examples."""

    def __init__(self, source: Source, options: ReadOptions, table: Table) -> None:
        if source.label is not None:
            options = options.model_copy(update={"label": "", "threshold": None, "positive": None})
        self.source, self.options, self.typed, self.columns = source, options, table.typed, table.columns
        self.roles = assign_roles(table.columns, options)
        self.is_export = table.columns == EXPORT_COLUMNS
        self.others = {
            at: name if table.columns.index(name) == at else f"{name} ({at + 1})"
            for at, name in enumerate(table.columns)
            if at not in self.roles.values() and not self.is_export
        }
        rows = table.rows()
        first_rows = list(islice(rows, LOOKAHEAD_ROWS))
        self.rows = chain(first_rows, rows)
        self.labels = Labels(self._first_cells(first_rows, "label"), options.positive)
        self.decimal_commas = "semicolon" in table.format or has_decimal_commas(self._first_cells(first_rows, "rating"))
        self.one_part = self.several_separators = 0
        with source.path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        names = {role: table.columns[at] for role, at in self.roles.items()}
        self.report = FileReport(
            source.name, digest, table.format, table.encoding, table.unit, table.columns, names, table.notes
        )
        if "label" not in self.roles and source.label is None and options.threshold is None and self.others:
            table.notes.append(
                f"No labels were read. If one of {listed(self.others.values())} holds them, name it with ‹label›."
            )

    def _first_cells(self, rows: Sequence[Row], role: str) -> list[str]:
        if (at := self.roles.get(role)) is None:
            return []
        cells = [cells[at] for _, cells in rows if isinstance(cells, list) and len(cells) == len(self.columns)]
        texts = [as_text(cell) for cell in cells if not isinstance(cell, list | dict | bytes)]
        return [text for text in texts if text.strip().lstrip("\ufeff") != self.columns[at]]

    def parse(self, cells: list[Any] | str, row_number: int) -> Example | None:
        """None for a blank row. An example with an empty `text` has none."""
        if isinstance(cells, str):
            raise BadRow(cells)
        width = len(self.columns)
        if self.typed:
            own = {role: as_text(cells[at]) for role, at in self.roles.items()}
            extra = {
                name: cells[at] for at, name in self.others.items() if cells[at] is not None and cells[at] == cells[at]
            }
        else:
            if not "".join(cells).strip():
                return None
            if len(cells) < width or (len(cells) > width and "".join(cells[width:]).strip()):
                raise BadRow(f"it has {len(cells)} cells, and the table has {width} columns. Check its quotes")
            if width > 1 and cells[-1].strip() == self.columns[-1] and self._is_header(cells):
                raise BadRow(REPEATED_HEADER)
            own = {role: cells[at] for role, at in self.roles.items()}
            extra = {name: cells[at] for at, name in self.others.items() if cells[at]}
        if isinstance(own.get("id"), Rounded):
            raise BadRow("the spreadsheet holds its id as a number, and has rounded it. Store the ids as text")
        if self.is_export:
            row_number, extra = _exported(cells, row_number)
        try:
            packed = to_json(extra) if extra else "{}"
            whole = "".join(own.values())
            (whole + packed).encode()
        except (ValueError, TypeError) as error:
            raise BadRow("it holds half of a surrogate pair, or a number that is not finite") from error
        if "\0" in whole or "\\u0000" in packed.replace("\\\\", ""):
            raise BadRow("it holds a NUL character. If many rows do, the encoding is wrong: give ‹encoding›")
        if len(whole) > MAX_CELL_CHARACTERS and max(map(len, own.values())) > MAX_CELL_CHARACTERS:
            raise BadRow(f"a cell is longer than the limit of {MAX_CELL_CHARACTERS:,} characters")
        if "\r" in whole:
            own = {role: cell.replace("\r\n", "\n").replace("\r", "\n") for role, cell in own.items()}
        text, setup, punchline = self._words(own)
        rating = number(own["rating"], self.decimal_commas) if text and "rating" in own else None
        label = self.labels[own["label"]] if text and "label" in own else self.source.label
        if self.options.threshold is not None and rating is not None:
            label = int(rating >= self.options.threshold)
        split = self.options.split or own.get("split", DEFAULT_SPLIT).strip()
        if text and not split:
            raise BadRow("its split is empty. Fill it in, or give one ‹split› for all rows")
        source_id, group = own.get("id", "").strip() or None, own.get("group", "").strip() or None
        return Example(split, row_number, source_id, group, text, setup, punchline, label, rating, packed)

    def _is_header(self, cells: list[str]) -> bool:
        return [cell.strip().lstrip("\ufeff") for cell in cells] == self.columns

    def _words(self, own: dict[str, str]) -> tuple[str, str | None, str | None]:
        text = own.get("text", "")
        text = text if text.strip() else ""
        if self.options.separator:
            setup, _, punchline = text.partition(self.options.separator)
            self.several_separators += self.options.separator in punchline
            text = ""
        elif "punchline" in own and (not text or own["punchline"].strip()):
            setup, punchline = own["setup"], own["punchline"]
        else:
            return text, None, None
        if not punchline.strip():
            setup, punchline = "", setup
        if not punchline.strip():
            return "", None, None
        self.one_part += not setup.strip()
        return text or (f"{setup} {punchline}" if setup else punchline), setup, punchline

    def finish(self) -> None:
        self.report.labels = dict(self.labels)
        if self.one_part:
            self.report.notes.append(
                f"{self.one_part:,} rows have one part only. It was stored as the punchline, after an empty set-up."
            )
        if self.several_separators:
            self.report.notes.append(
                f"{self.several_separators:,} rows hold several separators, and were cut at the first."
            )


def _exported(cells: list[Any], row_number: int) -> tuple[int, Raw]:
    """The row number and the other columns, as `humor datasets export` writes them."""
    own_number, extra = as_text(cells[1]), cells[-1] or {}
    try:
        extra = json.loads(extra) if isinstance(extra, str) else extra
    except ValueError:
        extra = None
    if not isinstance(extra, dict):
        raise BadRow("its column 'extra' is not a JSON object")
    return int(own_number) if own_number.isdecimal() and len(own_number) < 10 else row_number, extra
