"""CSV and TSV, as programs write them and as people then edit them."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

from humor_core.corpus.columns import ReadOptions, header_evidence
from humor_core.corpus.contents import Content
from humor_core.corpus.formats.table import (
    MAX_CELL_CHARACTERS,
    Row,
    Table,
    find_header,
    from_header_row,
    sample,
    usual_width,
    with_header,
)

DELIMITERS = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "bar"}
ROW_NAMES = "row name"
_QUOTED_NAMES = re.compile(r'"[^"]*"(?:([\t;, ])"[^"]*"(?:\1"[^"]*")*+)?\n')
_NUMBER = re.compile(r"\s*+-?\d++([.,]\d++)?\s*+")
_ANSWER = re.compile(r"\s*(true|false|yes|no)\s*", re.IGNORECASE)

Lines = Callable[[], Iterable[str]]


@dataclass
class Dialect:
    """How a file's lines are cut into cells. `width` is the number of columns, once that is known."""

    delimiter: str
    padded: bool = False
    """Whether a space follows every delimiter."""
    width: int | None = None
    notes: list[str] = field(default_factory=list)


def read(lines: Lines, options: ReadOptions, *, may_be_lines: bool) -> Table | None:
    """Read the table with the delimiter that fits best. None if `may_be_lines` and there is no sign of columns."""
    csv.field_size_limit(2 * MAX_CELL_CHARACTERS)
    if options.header and (table := _written_by_r(lines, options)):
        return table
    fits = {}
    for delimiter in DELIMITERS:
        first_rows = sample(from_header_row(records(lines, Dialect(delimiter)), options))
        position, evidence = find_header(first_rows, options) if options.header else (0, 0)
        width, share = usual_width(first_rows[position:])
        if evidence:
            width = len(first_rows[position][1])
        regular = width > 1 and share >= 0.9
        # Prose has commas, so in what may be plain lines only tabs, or a long regular run, count as columns.
        if may_be_lines and delimiter != "\t" and not (options.text or options.setup or "").isdecimal():
            regular = regular and share == 1 and len(first_rows) >= 10 and not _is_prose(first_rows[position:][-100:])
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
        width = usual_width(sample(from_header_row(records(lines, dialect), options)))[0]
    dialect.width = width
    kind = f"CSV, {DELIMITERS[delimiter]}-separated" if width > 1 else "CSV, one column"
    table = with_header(kind, partial(records, lines, dialect), options)
    dialect.width, dialect.notes = len(table.columns), table.notes
    return table


def _is_prose(rows: Sequence[tuple[int, list[str]]]) -> bool:
    """Whether the delimiter is a sentence's own: a space follows it, and it sets off no numbers or labels."""
    first, *later = map(Content.of, zip(*(cells for _, cells in rows[1:] or rows), strict=False))
    spaced = sum(cells[1].startswith(" ") for _, cells in rows)
    return 2 * spaced > len(rows) and not (first.is_numeric or any(column.holds_codes for column in later))


def _written_by_r(lines: Lines, options: ReadOptions) -> Table | None:
    """The table if R's `write.table` wrote it, and else None.

    R has no name for the column of row names, parts cells by spaces, and puts a backslash before a quote.
    """

    def unescaped() -> Iterator[str]:
        return (line.replace('\\"', '""') for line in lines())

    quoted = _QUOTED_NAMES.fullmatch(next(iter(lines()), ""))
    for delimiter in () if (options.header_row or 1) > 1 else [*DELIMITERS, " "] if quoted else DELIMITERS:
        dialect, source = Dialect(delimiter), unescaped if quoted else lines
        first_rows = sample(records(source, dialect))
        if len(first_rows) < 2 or first_rows[0][0] != 1:
            continue
        header, *body = (cells for _, cells in first_rows)
        widths, names = {len(cells) for cells in body}, [cells[0] for cells in body]
        has_row_names = widths == {len(header) + 1} and len(set(names)) == len(names) and any(row[-1] for row in body)
        if quoted and quoted[1]:
            fits = quoted[1] == delimiter and (has_row_names or (delimiter == " " and widths == {len(header)}))
            fits = fits and not header_evidence(body[0], options) > 1
        else:
            # Without quotes, the one cell more could also be from a comma in every text.
            fits = has_row_names and all(map(str.isdecimal, names)) and bool(len(header) > 1 or quoted)
        if fits:
            columns = [ROW_NAMES] * has_row_names + [name.strip() for name in header]
            dialect.width = len(columns)
            kind = f"CSV, {DELIMITERS.get(delimiter, 'space')}-separated, as R writes it"
            rows = partial(records, source, dialect)
            return Table(kind, columns, lambda: islice(rows(), 1, None), notes=dialect.notes)  # noqa: B023
    return None


def records(lines: Lines, dialect: Dialect) -> Iterator[Row]:
    """Parse lines as strict CSV records. A line that breaks the quoting rules is read with its quotes as text."""
    source = iter(lines())
    taken: list[str] = []
    returned: deque[str] = deque()

    def feed() -> Iterator[str]:
        while line := (returned.popleft() if returned else next(source, "")):
            taken.append(line)
            yield line
            if taken and number < unclosed_until:
                return

    def parser() -> Iterator[list[str]]:
        return csv.reader(feed(), delimiter=dialect.delimiter, skipinitialspace=dialect.padded, strict=True)

    # A quote that is open at the end of a line before this one is known to end badly, and is not followed again.
    unclosed_until = 0
    reader, number, noted = parser(), 1, False
    while True:
        taken.clear()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            unclosed_until = max(unclosed_until, number + len(taken) - 1)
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
