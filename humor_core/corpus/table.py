"""A file as rows of cells, whatever its format, and where its header is."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from humor_core.base.errors import HumorError, shortened
from humor_core.corpus.columns import ReadOptions, header_evidence

MAX_BYTES = 300_000_000
MAX_ROWS = 3_000_000
MAX_CELL_CHARACTERS = 1_000_000
SAMPLE_ROWS = 200

Row = tuple[int, list[Any] | str]
"""The line or row at which a record starts, with its cells, or with the reason why it has none."""


@dataclass
class Table:
    format: str
    columns: list[str]
    rows: Callable[[], Iterator[Row]]
    unit: str = "line"
    encoding: str | None = None
    typed: bool = False
    """Whether cells can be other than text."""
    notes: list[str] = field(default_factory=list)


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise HumorError(f"It holds more than {MAX_BYTES // 10**6} MB, unpacked, which is the limit. Import a part.")


def check_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise HumorError(f"It has more than {MAX_ROWS:,} rows, which is the limit. Import a part.")


def sample(rows: Iterator[Row]) -> list[tuple[int, list[str]]]:
    """The first readable rows that are not blank."""
    filled = ((line, cells) for line, cells in rows if isinstance(cells, str) or "".join(cells).strip())
    return [(line, cells) for line, cells in islice(filled, SAMPLE_ROWS) if isinstance(cells, list)]


def usual_width(first_rows: Sequence[tuple[int, list[str]]]) -> tuple[int, float]:
    """The commonest number of cells in a row, and the share of rows that have it."""
    widths = Counter(len(cells) for _, cells in first_rows)
    width, count = max(widths.items(), key=lambda item: item[::-1], default=(0, 0))
    return width, count / max(len(first_rows), 1)


def find_header(first_rows: Sequence[tuple[int, list[str]]], options: ReadOptions) -> tuple[int, int]:
    """The header's position in the sample, and its `header_evidence`. Rows above it are a title.

    Rows that are as full as data rows end the search, so that a text that reads "joke" is not taken for a header.
    """
    filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in first_rows]
    width, _ = usual_width(first_rows)
    full = [at for at, (_, cells) in enumerate(first_rows) if len(cells) >= width and filled[at] >= min(width, 2)]
    evidence = [header_evidence(cells, options) for _, cells in first_rows[:20]]
    first_full = full[0] if full else 0
    best = max(range(len(evidence)), key=evidence.__getitem__, default=0)
    if evidence and (evidence[best] > 1 or (evidence[best] and best <= first_full)):
        return best, evidence[best]
    return first_full, 0


def with_header(kind: str, rows: Callable[[], Iterator[Row]], options: ReadOptions) -> Table:
    """A table from rows of text cells, of which one may be the header."""
    first_rows = sample(rows())
    if not first_rows:
        raise HumorError("It has no rows.")
    if not options.header:
        return Table(kind, [f"column {at + 1}" for at in range(usual_width(first_rows)[0])], rows)
    position, _ = find_header(first_rows, options)
    header_line, names = first_rows[position]
    columns = [name.strip().lstrip("\ufeff") or f"column {at + 1}" for at, name in enumerate(names)]
    table = Table(kind, columns, lambda: (row for row in rows() if row[0] > header_line))
    if position:
        title = shortened(" ".join(first_rows[0][1]).strip(), 60)
        table.notes.append(f"The header is on line {header_line}. What stands above it was left out: {title!r}")
    return table
