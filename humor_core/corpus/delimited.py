"""CSV and TSV, as programs write them and as people then edit them."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

from humor_core.corpus.columns import ReadOptions
from humor_core.corpus.table import MAX_CELL_CHARACTERS, Row, Table, find_header, sample, usual_width, with_header

DELIMITERS = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "bar"}
_NUMBER = re.compile(r"\s*-?\d+([.,]\d+)?\s*")
_ANSWER = re.compile(r"\s*(true|false|yes|no)\s*", re.IGNORECASE)

Lines = Callable[[], Iterable[str]]


@dataclass
class Dialect:
    delimiter: str
    padded: bool = False
    """Whether a space follows every delimiter."""
    width: int | None = None
    notes: list[str] = field(default_factory=list)


def read(lines: Lines, options: ReadOptions, *, may_be_lines: bool) -> Table | None:
    """The table, under the delimiter that fits best. None if `may_be_lines` and there is no sign of columns."""
    csv.field_size_limit(2 * MAX_CELL_CHARACTERS)
    fits = {}
    for delimiter in DELIMITERS:
        first_rows = sample(records(lines, Dialect(delimiter)))
        position, evidence = find_header(first_rows, options) if options.header else (0, 0)
        width, share = usual_width(first_rows[position:])
        if evidence:
            width = len(first_rows[position][1])
        regular = width > 1 and share >= 0.9
        # Prose has commas, so in what may be plain lines only tabs, or a long regular run, count as columns.
        if may_be_lines and delimiter != "\t" and not (options.text or options.setup):
            regular = regular and share == 1 and len(first_rows) >= 10
        # A cell that needs quotes may have them right after the delimiter.
        later = [cell for _, cells in first_rows[position:] for cell in cells[1:]]
        padded = width > 1 and {cell[0] for cell in later if cell and not {delimiter, '"', "\n"} & {*cell}} == {" "}
        fits[delimiter] = (evidence * (width > 1), regular, evidence, share * (width > 1) > 0.5), width, padded
    delimiter = max(fits, key=lambda key: fits[key][0])
    (_, regular, evidence, _), width, padded = fits[delimiter]
    if may_be_lines and not (regular or evidence):
        return None
    dialect = Dialect(delimiter, padded)
    if padded:
        width = usual_width(sample(records(lines, dialect)))[0]
    dialect.width = width
    kind = f"CSV, {DELIMITERS[delimiter]}-separated" if width > 1 else "CSV, one column"
    table = with_header(kind, partial(records, lines, dialect), options)
    dialect.width, dialect.notes = len(table.columns), table.notes
    return table


def records(lines: Lines, dialect: Dialect) -> Iterator[Row]:
    """Strict CSV records. A line that breaks the quoting rules is read with its quotes as text."""
    source = iter(lines())
    taken: list[str] = []
    returned: deque[str] = deque()

    def feed() -> Iterator[str]:
        while line := (returned.popleft() if returned else next(source, "")):
            taken.append(line)
            yield line

    def parser() -> Iterator[list[str]]:
        return csv.reader(feed(), delimiter=dialect.delimiter, skipinitialspace=dialect.padded, strict=True)

    reader, number, noted = parser(), 1, False
    while True:
        taken.clear()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            returned.extendleft(reversed(taken[1:]))
            reader = parser()
            literal = _literally(taken[0], dialect)
            if dialect.width in (None, len(literal)):
                if not noted and dialect.width:
                    dialect.notes[:] = [note for note in dialect.notes if not note.startswith("Stray quotes")]
                    dialect.notes.append(f"Stray quotes were kept as part of the text, first on line {number}.")
                    noted = True
                yield number, literal
            else:
                yield number, "its quotes do not pair up. Put the text in quotes, and double the quotes inside it"
            number += 1
            continue
        if len(taken) > 1 and _could_be_rows(taken, cells, dialect):
            end = number + len(taken) - 1
            yield (
                number,
                f"a quote opens here and closes on line {end}, but the lines between look like rows of their own",
            )
        elif number > 1 or not taken[0].lower().startswith("sep="):  # Excel's hint is not a row
            yield number, cells
        number += len(taken)


def _literally(line: str, dialect: Dialect) -> list[str]:
    """Cut at each delimiter, except inside a cell that is properly quoted from end to end."""
    line = line.removesuffix("\n")
    if dialect.width == 1:
        return [line]
    mark = re.escape(dialect.delimiter)
    padding = " *" if dialect.padded else ""
    cell = re.compile(rf'{padding}(?:"((?:[^"]|"")*+)" *|([^{mark}]*)){mark}')
    matches = cell.finditer(line + dialect.delimiter)
    return [match[2] if match[1] is None else match[1].replace('""', '"') for match in matches]


def _could_be_rows(lines: list[str], cells: list[str], dialect: Dialect) -> bool:
    """Whether each of a record's lines, on its own, has numbers and labels where the record has."""
    codes = [(at, kind) for at, cell in enumerate(cells) for kind in (_NUMBER, _ANSWER) if kind.fullmatch(cell)]
    rows = (line.removesuffix("\n").split(dialect.delimiter) for line in lines if line.strip())
    return bool(codes) and all(
        len(parts) == len(cells) and all(kind.fullmatch(parts[at]) for at, kind in codes) for parts in rows
    )
