"""Writing rows as CSV, JSON Lines, Parquet or XLSX, in pieces, so that any size streams."""

import csv
import io
import json
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import chain
from math import isfinite
from typing import IO, Any

from humor_core.base.errors import HumorError, shortened

Rows = Iterable[Sequence[Any]]
CHUNK_ROWS, CHUNK_CHARACTERS = 2000, 10_000_000
SHEET_ROWS, SHEET_CELL_CHARACTERS = 1_048_576, 32_767
NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
"""Postgres's spelling of the floats that are not finite, which it uses in its JSON too."""

_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


def plain(value: Any) -> Any:
    """A database value as Python's JSON can hold it. Numbers stay numbers, but NaN and Infinity are spelt as text."""
    if isinstance(value, Decimal):
        is_whole = value.is_finite() and value == value.to_integral_value() and value.adjusted() < 1000
        value = int(value) if is_whole else float(value)
    if isinstance(value, float):
        return value if isfinite(value) else NOT_FINITE[str(value)]
    if isinstance(value, list | tuple):
        return [plain(element) for element in value]
    if isinstance(value, dict):
        return {key: plain(member) for key, member in value.items()}
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, bytes):
        return f"\\x{value.hex()}"
    return value if value is None or isinstance(value, str | int) else str(value)


def flat(value: Any) -> Any:
    """A database value as one cell: as `plain` has it, but with lists and objects as JSON, and long decimals kept."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, list | tuple | dict):
        return json_text(value)
    return value if _has_more_digits(value) else plain(value)


def json_text(value: Any) -> str:
    """A database value as JSON text, with every digit of a decimal."""
    with suppress(TypeError, ValueError):
        return _encode(value)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_encode(key)}: {json_text(member)}" for key, member in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(json_text, value)) + "]"
    return str(value) if _has_more_digits(value) else _encode(plain(value))


def _has_more_digits(value: Any) -> bool:
    return isinstance(value, Decimal) and value.is_finite() and Decimal(str(plain(value))) != value


def distinct(columns: Sequence[str], pattern: str = "{name}_{position}") -> list[str]:
    """Make column names distinct. A repeated one gains its position, until it is like no other."""
    taken, names = set(columns), dict[str, None]()
    for position, name in enumerate(columns, 1):
        if name in names:
            while name in taken:
                name = pattern.format(name=name, position=position)
            taken.add(name)
        names[name] = None
    return list(names)


def as_csv(columns: Sequence[str], rows: Rows) -> Iterator[bytes]:
    for chunk in _chunks([*map(flat, row)] for row in chain([columns], rows)):
        text = io.StringIO()
        csv.writer(text).writerows(chunk)
        yield text.getvalue().encode()


def as_spreadsheet_csv(columns: Sequence[str], rows: Rows) -> Iterator[bytes]:
    """Write CSV with a byte-order mark, and an apostrophe before each text that would run as a formula."""

    def guarded(cell: Any) -> Any:
        cell = flat(cell)
        risky = isinstance(cell, str) and (cell.lstrip().startswith(tuple("=+-@")) or cell.startswith(("\t", "\r")))
        return f"'{cell}" if risky else cell

    pieces = as_csv([guarded(name) for name in columns], ([guarded(cell) for cell in row] for row in rows))
    # The mark waits for the first rows, so that nothing is sent before an error in them.
    yield "\ufeff".encode() + next(pieces)
    yield from pieces


def as_jsonl(columns: Sequence[str], rows: Rows) -> Iterator[bytes]:
    for chunk in _chunks([line] for line in _objects(columns, rows)):
        yield "".join(f"{line}\n" for (line,) in chunk).encode()


def as_json(columns: Sequence[str], rows: Rows) -> Iterator[bytes]:
    """Write one JSON list, with an object for each row."""
    opening = "["
    for chunk in _chunks([line] for line in _objects(columns, rows)):
        yield (opening + ",".join(f"\n  {line}" for (line,) in chunk)).encode()
        opening = ","
    yield b"[]\n" if opening == "[" else b"\n]\n"


def _objects(columns: Sequence[str], rows: Rows) -> Iterator[str]:
    keys = distinct(columns)
    return (json_text(dict(zip(keys, row, strict=True))) for row in rows)


def as_parquet(columns: Sequence[str], rows: Rows, types: Sequence[str]) -> Iterator[bytes]:
    """Write Parquet. `types` are Arrow's names, such as "int64", or "json", "timestamptz" and "list<NAME>"."""
    import pyarrow.parquet  # slow to import, and rarely needed

    schema = pyarrow.schema(zip(distinct(columns), map(arrow_type, types), strict=True))
    converters = [_converter(kind) for kind in types]
    converted = (
        [None if cell is None else convert(cell) for convert, cell in zip(converters, row, strict=True)] for row in rows
    )
    with tempfile.TemporaryFile() as file:
        with pyarrow.parquet.ParquetWriter(file, schema) as writer:
            for chunk in _chunks(converted, size=50_000):
                writer.write_table(pyarrow.table([*map(list, zip(*chunk, strict=True))], schema=schema))
        yield from contents(file)


def arrow_type(name: str) -> Any:
    """The pyarrow type for a name that `as_parquet` takes."""
    import pyarrow

    if name.startswith("list<"):
        return pyarrow.list_(arrow_type(name[5:-1]))
    special = {"json": pyarrow.json_(), "timestamptz": pyarrow.timestamp("us", "UTC")}
    return special[name] if name in special else pyarrow.type_for_alias(name)


def _converter(kind: str) -> Callable[[Any], Any]:
    """What makes a cell that is not null fit for a column of this type."""
    if kind.startswith("list<"):
        convert = _converter(kind[5:-1])

        def items(cell: list[Any]) -> list[Any]:
            if cell and isinstance(cell[0], list) and kind != "list<json>":
                raise HumorError("Parquet cannot hold an array of several dimensions. Put to_json() around it.")
            return [None if element is None else convert(element) for element in cell]

        return items
    converters: dict[str, Callable[[Any], Any]] = {
        "json": json_text,
        "string": lambda cell: str(flat(cell)),
        "float64": _float,
    }
    return converters.get(kind, lambda cell: cell)


def _float(number: Any) -> float:
    is_whole = isinstance(number, Decimal) and number.is_finite() and number == number.to_integral_value()
    if is_whole and Decimal(str(float(number))) != number:
        raise HumorError(f"Parquet would round the number {shortened(str(number), 40)}. Cast it to bigint or text.")
    return float(number)


def as_xlsx(columns: Sequence[str], rows: Rows) -> Iterator[bytes]:
    """Write a workbook of one sheet. Texts, and numbers too long for a spreadsheet, go into text cells."""
    import xlsxwriter

    with tempfile.TemporaryFile() as file:
        with xlsxwriter.Workbook(file, {"constant_memory": True}) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate(chain([columns], rows)):
                for at, cell in enumerate(map(flat, row)):
                    if isinstance(cell, int | Decimal) and not -(10**15) < cell < 10**15:
                        cell = str(cell)
                    if number >= SHEET_ROWS or (isinstance(cell, str) and len(cell) > SHEET_CELL_CHARACTERS):
                        raise HumorError(
                            f"A sheet holds {SHEET_ROWS:,} rows, and a cell {SHEET_CELL_CHARACTERS:,} characters. "
                            "Export this as CSV or JSON Lines."
                        )
                    if isinstance(cell, str):
                        sheet.write_string(number, at, cell)
                    elif cell is not None:
                        sheet.write(number, at, cell)
        yield from contents(file)


def write(kind: str, columns: Sequence[str], rows: Rows, types: Sequence[str]) -> Iterator[bytes]:
    """Write rows in the format `kind`, in pieces. Only Parquet needs `types`."""
    if kind == "parquet":
        return as_parquet(columns, rows, types)
    writers = {
        "csv": as_csv,
        "spreadsheet.csv": as_spreadsheet_csv,
        "json": as_json,
        "jsonl": as_jsonl,
        "xlsx": as_xlsx,
    }
    return writers[kind](columns, rows)


def whole(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, of which none comes until all have been made without an error."""
    with tempfile.TemporaryFile() as file:
        file.writelines(pieces)
        yield from contents(file)


def _chunks(rows: Rows, size: int = CHUNK_ROWS) -> Iterator[list[Sequence[Any]]]:
    """Batch the rows by `size`, or by fewer if their cells are long."""
    chunk, characters = [], 0
    for row in rows:
        chunk.append(row)
        characters += sum([len(cell) for cell in row if isinstance(cell, str | list)])
        if len(chunk) == size or characters > CHUNK_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk


def contents(file: IO[bytes]) -> Iterator[bytes]:
    """A file's bytes from its start, a megabyte at a time."""
    file.seek(0)
    yield from iter(lambda: file.read(2**20), b"")
