"""A file's first rows as they would be read, or as they are where they cannot be read yet."""

import reprlib
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from humor_core.base.errors import HumorError, shortened
from humor_core.corpus.cells import KEEP_AS_CLASSES, BadRow
from humor_core.corpus.columns import ReadOptions
from humor_core.corpus.formats import open_table
from humor_core.corpus.reading import about, warn_of_unused_positive
from humor_core.corpus.reports import FileReport
from humor_core.corpus.rows import NO_TEXT, Example, RowParser, Source
from humor_core.corpus.table import Fields

ROWS_READ = 1000
ROWS_SHOWN = 8
COLUMNS_SHOWN = 30
COLUMNS_OFFERED = 1000
CELL_CHARACTERS = 120


@dataclass
class Preview:
    name: str
    columns: list[str] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    cells: list[list[str]] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)
    report: FileReport | None = None
    error: str | None = None

    @property
    def offers_classes(self) -> bool:
        """Whether its column of labels has other values than the two of a label."""
        return any(
            KEEP_AS_CLASSES in text for text in (self.error or "", *(self.report.skipped if self.report else ()))
        )


def preview(source: Source, options: ReadOptions) -> Preview:
    found = Preview(source.name)
    try:
        with about(source.name):
            table = open_table(source.path, source.name, options)
            found.columns, found.paths = table.columns[:COLUMNS_OFFERED], table.paths
            shown = range(min(len(table.columns), COLUMNS_SHOWN))
            for _, cells in islice(table.rows(), ROWS_SHOWN):
                if not isinstance(cells, str):
                    found.cells.append(
                        [_shown(cells[at]) for at in shown if isinstance(cells, Fields) or at < len(cells)]
                    )
            parser = RowParser(source, options, table)
            skipped = 0
            for line, cells in islice(parser.rows, ROWS_READ):
                try:
                    if (example := parser.parse(cells, len(found.examples) + skipped + 1)) and not example.text:
                        raise BadRow(NO_TEXT)
                    if example and len(found.examples) < ROWS_SHOWN:
                        found.examples.append(example)
                except BadRow as fault:
                    skipped += 1
                    parser.report.skip(line, str(fault))
            parser.finish()
            warn_of_unused_positive([parser.report], options)
            found.report = parser.report
    except FileNotFoundError:
        found.error = f"{source.name}: It is no longer there."
    except HumorError as error:
        found.error = str(error)
    return found


def _shown(cell: Any) -> str:
    if isinstance(cell, list | dict):
        cell = reprlib.repr(cell)
    return "" if cell is None else shortened(str(cell), CELL_CHARACTERS)
