"""A file's first rows as they would be read, or as they are where they cannot be read yet."""

from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from humor_core.base.errors import HumorError
from humor_core.corpus.cells import BadRow
from humor_core.corpus.columns import ReadOptions
from humor_core.corpus.formats import open_table
from humor_core.corpus.reading import about
from humor_core.corpus.reports import FileReport
from humor_core.corpus.rows import NO_TEXT, Example, RowParser, Source

ROWS_READ = 1000
ROWS_SHOWN = 8


@dataclass
class Preview:
    name: str
    columns: list[str] = field(default_factory=list)
    cells: list[list[Any]] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)
    report: FileReport | None = None
    error: str | None = None


def preview(source: Source, options: ReadOptions) -> Preview:
    found = Preview(source.name)
    try:
        with about(source.name):
            table = open_table(source.path, source.name, options)
            found.columns = table.columns
            found.cells = [cells for _, cells in islice(table.rows(), ROWS_SHOWN) if isinstance(cells, list)]
            parser = RowParser(source, options, table)
            for number, (line, cells) in enumerate(islice(parser.rows, ROWS_READ), 1):
                try:
                    if (example := parser.parse(cells, number)) and not example.text:
                        raise BadRow(NO_TEXT)
                    if example and len(found.examples) < ROWS_SHOWN:
                        found.examples.append(example)
                except BadRow as fault:
                    parser.report.skip(line, str(fault))
            parser.finish()
            found.report = parser.report
    except HumorError as error:
        found.error = str(error)
    return found
