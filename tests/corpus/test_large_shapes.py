"""Small files that would swell, and shapes that would take quadratic time. Each is too large to pass if it did."""

import io
import json
import random
import re
import tracemalloc

import pyarrow
import pyarrow.parquet
import pytest

from humor_core.base.errors import HumorError
from humor_core.corpus import cells, pairing
from humor_core.corpus.columns import ReadOptions
from humor_core.corpus.formats import delimited
from humor_core.corpus.preview import isolation
from humor_core.corpus.reading import Reader
from humor_core.corpus.rows import Source

pytestmark = pytest.mark.timeout(120)


@pytest.fixture
def read(write):
    return lambda content, name, **options: list(Reader([Source(write(content, name), name)], ReadOptions(**options)))


def parquet(column, **options):
    content = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table({"text": column}), content, compression="zstd", **options)
    return content.getvalue()


def xlsx(cells):
    import xlsxwriter

    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        for address, text in cells.items():
            sheet.write_string(address, text)
    return content.getvalue()


REPEATED = pyarrow.DictionaryArray.from_arrays([0] * 4000, ["a" * 1_000_000])
SWELLING = {
    "deep.json": (lambda: "[" * 20_000 + "]" * 20_000, "nested too deeply"),
    "deep-object.json": (lambda: '{"a":' * 20_000 + "1" + "}" * 20_000, "nested too deeply"),
    "dictionary.parquet": (lambda: parquet(REPEATED), "300 MB"),
    "strings.parquet": (lambda: parquet(REPEATED, store_schema=False), "300 MB"),
    "lists.parquet": (
        lambda: parquet(pyarrow.ListArray.from_arrays([0, 4000], REPEATED), store_schema=False),
        "300 MB",
    ),
    "shared.xlsx": (lambda: xlsx({f"A{row}": "a" * 32_000 for row in range(1, 10_000)}), "300 MB"),
    "stray.xlsx": (lambda: xlsx({"A1": "text", "A2": "A joke", "XFD1001": "x"}), "XFD1001"),
}


@pytest.mark.parametrize("name", SWELLING)
def test_a_file_that_would_swell_is_refused_before_it_does(read, name):
    make, message = SWELLING[name]
    content, pool, usual = (
        make(),
        pyarrow.proxy_memory_pool(pyarrow.default_memory_pool()),
        pyarrow.default_memory_pool(),
    )
    POOLS.append(pool)
    pyarrow.set_memory_pool(pool)
    tracemalloc.start()
    try:
        with pytest.raises(HumorError, match=message):
            read(content, name)
        assert tracemalloc.get_traced_memory()[1] + pool.max_memory() < 100_000_000
    finally:
        tracemalloc.stop()
        pyarrow.set_memory_pool(usual)


POOLS = []
"""A pool must outlive all that was allocated from it."""


def test_very_many_columns(read):
    (example,) = read("text" + ",x" * 50_000 + "\na" + ",1" * 50_000 + "\n", "wide.csv")
    assert len(json.loads(example.extra)) == 50_000


def test_a_key_of_its_own_in_each_line(read):
    examples = read("".join(f'{{"text": "a", "key{at}": 1}}\n' for at in range(30_000)), "keys.jsonl")
    assert (len(examples), examples[-1].extra) == (30_000, '{"key29999": 1}')


def test_a_quote_that_never_closes_is_followed_only_once():
    asked = 0

    class Line(str):
        def __bool__(self):
            nonlocal asked
            asked += 1
            return True

    rows = list(delimited.records(lambda: [Line('5","6 tall,1\n')] * 1000, delimited.Dialect(",")))
    assert len(rows) == 1000
    assert asked < 3000


def test_long_runs_in_a_text_or_a_cell():
    assert pairing.cut("So" + " " * 200_000 + "it goes", "last-clause") == ("So" + " " * 200_000 + "it", "goes")
    assert pairing.cut("It goes, on" + " 😀," * 50_000, "last-clause")[0] == "It goes,"
    with pytest.raises(cells.BadRow, match="not a plain number"):
        cells.numbers(["1" * 500_000 + ",x"])


def test_clauses_end_where_the_plain_pattern_ends_them():
    plain = re.compile(pairing._CLAUSE.pattern.replace(r"(?<!\s)", "").replace(r"[^\S\n]*+", r"\s*").replace("++", "+"))
    chance, pieces = random.Random(0), ["a", " ", " ", "\n", ",", "-", "...", "—", "but"]
    for text in ("".join(chance.choices(pieces, k=12)) for _ in range(3000)):
        assert [match.end() for match in pairing._CLAUSE.finditer(text)] == [
            match.end() for match in plain.finditer(text)
        ]


@pytest.mark.parametrize(("limit", "message"), [("MAX_MEMORY_BYTES", "of memory"), ("MAX_SECONDS", "takes over 0 s")])
def test_a_preview_is_stopped_at_its_limits(write, monkeypatch, limit, message):
    sources = [Source(write("text\nA joke\n"), "rows.csv")] * 2
    monkeypatch.setattr(isolation, limit, 0)
    first, second = isolation.previews(sources, ReadOptions())
    assert message in first.error
    assert "a file before it" in second.error
