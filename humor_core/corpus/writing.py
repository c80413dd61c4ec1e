"""Writing rows as CSV, JSON Lines, Parquet or XLSX, in pieces, so that any size streams."""

import csv
import io
import json
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import islice
from math import isfinite
from typing import IO, Any

from humor_core.base.errors import HumorError

Rows = Iterable[Sequence[Any]]
CHUNK_ROWS = 2000
SHEET_ROWS, SHEET_CELL_CHARACTERS = 1_048_576, 32_767


def plain(value: Any) -> Any:
    """A database value as JSON can hold it, with numbers as numbers."""
    if isinstance(value, Decimal):
        value = int(value) if value.is_finite() and value == value.to_integral_value() else float(value)
    if isinstance(value, float):
        return value if isfinite(value) else None
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    return value if value is None or isinstance(value, str | int) else str(value)


def flat(value: Any) -> Any:
    """The same, with lists and objects as JSON text."""
    value = plain(value)
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value


def distinct(columns: Sequence[str]) -> list[str]:
    """Names that can be an object's keys: a repeated one gains its position."""
    return [name if columns.index(name) == at else f"{name}_{at + 1}" for at, name in enumerate(columns)]


def as_csv(columns: Sequence[str], rows: Rows) -> Iterator[bytes]:
    for chunk in _chunks([columns], rows):
        text = io.StringIO()
        csv.writer(text).writerows([flat(cell) for cell in row] for row in chunk)
        yield text.getvalue().encode()


def as_spreadsheet_csv(columns: Sequence[str], rows: Rows) -> Iterator[bytes]:
    """With a byte-order mark, and an apostrophe before each text that a spreadsheet would run as a formula."""

    def guarded(cell: Any) -> Any:
        risky = isinstance(cell, str) and (cell.lstrip().startswith(tuple("=+-@")) or cell.startswith(("\t", "\r")))
        return f"'{cell}" if risky else cell

    yield "\ufeff".encode()
    yield from as_csv([guarded(name) for name in columns], ([guarded(cell) for cell in row] for row in rows))


def as_jsonl(columns: Sequence[str], rows: Rows) -> Iterator[bytes]:
    keys = distinct(columns)
    for chunk in _chunks(rows):
        lines = (json.dumps(dict(zip(keys, map(plain, row), strict=True)), ensure_ascii=False) for row in chunk)
        yield "".join(f"{line}\n" for line in lines).encode()


def as_parquet(columns: Sequence[str], rows: Rows, types: Sequence[str]) -> Iterator[bytes]:
    """`types` are Arrow's names, such as "string" and "int64"."""
    import pyarrow.parquet  # slow to import, and rarely needed

    schema = pyarrow.schema(zip(distinct(columns), types, strict=True))
    with tempfile.TemporaryFile() as file:
        with pyarrow.parquet.ParquetWriter(file, schema) as writer:
            for chunk in _chunks(rows, size=50_000):
                arrays = [
                    [None if cell is None else str(flat(cell)) if kind == "string" else flat(cell) for cell in cells]
                    for kind, cells in zip(types, zip(*chunk, strict=True), strict=True)
                ]
                writer.write_table(pyarrow.table(arrays, schema=schema))
        yield from contents(file)


def as_xlsx(columns: Sequence[str], rows: Rows) -> Iterator[bytes]:
    """Texts, and numbers too long for a spreadsheet, go into text cells."""
    import xlsxwriter

    with tempfile.TemporaryFile() as file:
        with xlsxwriter.Workbook(file, {"constant_memory": True}) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate(row for chunk in _chunks([columns], rows) for row in chunk):
                for at, cell in enumerate(map(flat, row)):
                    if number >= SHEET_ROWS or (isinstance(cell, str) and len(cell) > SHEET_CELL_CHARACTERS):
                        raise HumorError(
                            f"A sheet holds {SHEET_ROWS:,} rows, and a cell {SHEET_CELL_CHARACTERS:,} characters. "
                            "Export this as CSV or JSON Lines."
                        )
                    if isinstance(cell, str) or (isinstance(cell, int) and abs(cell) >= 10**15):
                        sheet.write_string(number, at, str(cell))
                    elif cell is not None:
                        sheet.write(number, at, cell)
        yield from contents(file)


def write(kind: str, columns: Sequence[str], rows: Rows, types: Sequence[str]) -> Iterator[bytes]:
    if kind == "parquet":
        return as_parquet(columns, rows, types)
    return {"csv": as_csv, "spreadsheet.csv": as_spreadsheet_csv, "jsonl": as_jsonl, "xlsx": as_xlsx}[kind](
        columns, rows
    )


def _chunks(*parts: Rows, size: int = CHUNK_ROWS) -> Iterator[list[Sequence[Any]]]:
    rows = (row for part in parts for row in part)
    while chunk := list(islice(rows, size)):
        yield chunk


def contents(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    yield from iter(lambda: file.read(2**20), b"")
