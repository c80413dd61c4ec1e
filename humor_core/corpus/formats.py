"""Opening a file as a table. The content decides the format; the name only tells plain lines from CSV."""

import gzip
import io
import json
import zipfile
import zlib
from collections.abc import Callable, Iterator
from datetime import datetime, time
from functools import partial
from pathlib import Path, PurePath
from typing import Any

import charset_normalizer
import ijson
import python_calamine

from humor_core.base.errors import HumorError, listed, shortened
from humor_core.corpus import delimited
from humor_core.corpus.columns import ReadOptions
from humor_core.corpus.table import (
    MAX_BYTES,
    MAX_ROWS,
    Row,
    Table,
    check_rows,
    check_size,
    find_header,
    sample,
    with_header,
)

EXACT_DIGITS = 10**15
"""A spreadsheet's numbers lose digits from here on."""


def open_table(path: Path, name: str, options: ReadOptions) -> Table:
    try:
        data, name = _unpack(path, name)
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise HumorError(f"It is damaged, cut short or encrypted ({error}). Save or download it again.") from error
    if options.format == "xlsx" or data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _workbook(data, options)
    if options.format == "parquet" or (data.startswith(b"PAR1") and data.endswith(b"PAR1")):
        return _parquet(data)
    encoding = options.encoding or _encoding(data)
    stream = partial(_stream, data, encoding)
    table = _text_table(stream, PurePath(name).suffix.lower(), options)
    table.encoding = encoding
    if encoding == "cp1252":
        accented = next((line.strip() for line in stream() if not line.isascii()), "")
        first = next((at for at, letter in enumerate(accented) if not letter.isascii()), 0)
        shown = shortened(accented[max(first - 40, 0) :], 100)
        table.notes.append(f"Read as Windows-1252. If this looks wrong, give ‹encoding›: {shown}")
    if data.count(b"\n") > MAX_ROWS:
        check_rows(sum(1 for _, cells in table.rows() if any(cells)))
    return table


def _unpack(path: Path, name: str) -> tuple[bytes, str]:
    check_size(path.stat().st_size)
    data = path.read_bytes()
    if data.startswith(b"\x1f\x8b"):
        with gzip.open(io.BytesIO(data)) as file:
            data, name = file.read(MAX_BYTES + 1), name.removesuffix(".gz")
        check_size(len(data))
    if data.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        check_size(sum(member.file_size for member in archive.infolist()))
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX") and name[-1] != "/"]
        if len(names) == 1:
            return archive.read(names[0]), names[0]
        if not {"[Content_Types].xml", "content.xml"} & set(names):
            raise HumorError(f"It is a zip archive of {listed(names)}. Unpack it, and give the files themselves.")
    return data, name


def _encoding(data: bytes) -> str:
    match = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if match is None:
        raise HumorError("It is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding with ‹encoding›.")
    return match.encoding


def _stream(data: bytes, encoding: str) -> io.TextIOWrapper:
    """Text with LF line ends and no byte-order mark, decoded as it is read."""
    try:
        stream = io.TextIOWrapper(io.BytesIO(data), encoding)
    except LookupError as error:
        raise HumorError(f"‹encoding› {encoding!r} is not known. Use a name such as utf-8 or cp1251.") from error
    if stream.read(1) != "\ufeff":
        stream.seek(0)
    return stream


def _text_table(stream: Callable[[], io.TextIOWrapper], suffix: str, options: ReadOptions) -> Table:
    opening = "".join(stream().read(1000).split())[:2]
    kind = options.format
    if kind is None and (opening in ("[{", '["', "[]", '{"') or suffix in (".json", ".jsonl", ".ndjson")):
        kind = "json" if opening.startswith("[") else "jsonl"
    if kind in ("json", "jsonl"):
        return _objects(kind, partial(_json_array if kind == "json" else _json_lines, stream))
    may_be_lines = kind is None and suffix not in (".csv", ".tsv", ".tab")
    table = None if kind == "lines" else delimited.read(stream, options, may_be_lines=may_be_lines)
    return table or Table(
        "text, one example a line",
        ["text"],
        lambda: ((number, [line.removesuffix("\n")]) for number, line in enumerate(stream(), 1)),
    )


Objects = Iterator[tuple[int, dict[str, Any] | str]]


def _json_lines(stream: Callable[[], io.TextIOWrapper]) -> Objects:
    decode = json.JSONDecoder(parse_constant=lambda _: None).decode
    for number, line in enumerate(stream(), 1):
        if line.strip():
            try:
                value = decode(line)
            except (ValueError, RecursionError) as error:
                yield number, f"it is not JSON ({getattr(error, 'msg', 'nested too deeply')})"
            else:
                yield number, value if isinstance(value, dict) else "it is not a JSON object"


class _Utf8:
    """A text stream as the bytes that ijson reads."""

    def __init__(self, stream: io.TextIOWrapper) -> None:
        self.read = lambda size: stream.read(size).encode()


def _json_array(stream: Callable[[], io.TextIOWrapper]) -> Objects:
    number = 0
    try:
        for number, value in enumerate(ijson.items(_Utf8(stream()), "item"), 1):
            value = {"text": value} if isinstance(value, str) else value
            yield number, value if isinstance(value, dict) else "it is not a JSON object"
    except ijson.JSONError as error:
        cause = str(error).splitlines()[0]
        raise HumorError(
            f"It is not valid JSON, at item {number + 1} ({cause}). Mend it, or export it again."
        ) from error


def _objects(kind: str, objects: Callable[[], Objects]) -> Table:
    keys: dict[str, Any] = {}
    for _, value in objects():
        if isinstance(value, dict):
            keys |= value
    if not keys:
        raise HumorError("It holds no examples. JSON must be an array of objects, or one object on each line.")
    names = list(keys)
    return Table(
        "JSON array" if kind == "json" else "JSON Lines",
        [name.strip() for name in names],
        lambda: ((n, value if isinstance(value, str) else [value.get(key) for key in names]) for n, value in objects()),
        unit="item" if kind == "json" else "line",
        typed=True,
    )


def _parquet(data: bytes) -> Table:
    import pyarrow.parquet  # slow to import, and rarely needed

    def rows() -> Iterator[Row]:
        number = size = 0
        try:
            for batch in file.iter_batches(4096):
                check_size(size := size + batch.nbytes)
                for cells in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                    yield (number := number + 1), list(cells)
        except (pyarrow.ArrowException, OSError) as error:
            raise HumorError(f"It is damaged after row {number} ({error}). Export it again.") from error

    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
    except (pyarrow.ArrowException, OSError) as error:
        raise HumorError(f"It cannot be read as Parquet ({error}). Export it again.") from error
    check_rows(file.metadata.num_rows)
    return Table("Parquet", file.schema_arrow.names, rows, unit="row", typed=True)


def _workbook(data: bytes, options: ReadOptions) -> Table:
    try:
        book = python_calamine.load_workbook(io.BytesIO(data))
        sheets = {name: partial(_sheet_rows, book.get_sheet_by_name(name)) for name in book.sheet_names}
    except python_calamine.CalamineError as error:
        raise HumorError(
            f"It cannot be read as a workbook ({error}). Save it as XLSX or CSV, with no password."
        ) from error
    if options.sheet:
        by_position = [name for at, name in enumerate(sheets, 1) if str(at) == options.sheet]
        chosen = [name for name in sheets if name.casefold() == options.sheet.casefold()] or by_position
    else:
        samples = {name: first_rows for name, rows in sheets.items() if (first_rows := sample(rows()))}
        chosen = [name for name in samples if find_header(samples[name], options)[1]] or list(samples) or [*sheets][:1]
    if len(chosen) != 1:
        raise HumorError(f"Choose one of its sheets with ‹sheet›: {listed(sheets)}.")
    table = with_header(f"workbook, sheet {chosen[0]!r}", sheets[chosen[0]], options)
    table.unit = "row"
    return table


class Rounded(str):
    """A whole number too long for the spreadsheet to have kept all its digits."""


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    if sheet.start is not None:
        for number, cells in enumerate(sheet.iter_rows(), 1):
            yield number, [_cell_text(cell) for cell in cells]


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return Rounded(int(cell)) if abs(cell) >= EXACT_DIGITS else str(int(cell))
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    return str(cell)
