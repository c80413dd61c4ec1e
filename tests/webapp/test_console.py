import datetime
import io
import json
import math
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from decimal import Decimal
from urllib.parse import urlencode, urlsplit

import openpyxl
import pyarrow.parquet
import pytest

from humor_core.lab.store import console
from tests.labs import until
from tests.samples import TFIDF, spec
from webapp import pages, queries

VALUES = "select 'NaN'::float8 a, '-Infinity'::float8 b, 100000.5::float8 c, 0.12345678901234567890123 d, null::int e"
SPELT = ["NaN", "-Infinity", "100000.5", "0.12345678901234567890123"]


def shown(lab, query):
    page = lab.request("GET", "/sql", params={"q": query})
    assert page.status_code == 200
    return re.findall(r"<td[^>]*>([^<]*)", page.text)


def export(lab, query, kind):
    return lab.request("GET", "/sql/export", params={"q": query, "format": kind})


def as_arrow(lab, query):
    return pyarrow.parquet.read_table(io.BytesIO(export(lab, query, "parquet").content))


def test_the_console_and_the_command_show_values_as_they_are(lab, humor):
    assert shown(lab, VALUES) == [*SPELT, "null"]
    assert humor("sql", VALUES).splitlines()[2].split() == SPELT
    assert humor("sql", VALUES, "--json")[0]["a"] == "NaN"
    assert humor("sql", "select 1 where false", "--json") == []


def test_exports_keep_values(lab):
    assert export(lab, VALUES, "csv").text.splitlines()[1].split(",") == [*SPELT, ""]
    row = json.loads(export(lab, VALUES, "jsonl").text, parse_float=Decimal)
    assert list(row.values()) == [*SPELT[:2], *map(Decimal, SPELT[2:]), None]
    a, b, c, _, e = as_arrow(lab, VALUES).to_pylist()[0].values()
    assert (math.isnan(a), b, c, e) == (True, -math.inf, 100000.5, None)
    sheet = openpyxl.load_workbook(io.BytesIO(export(lab, VALUES, "xlsx").content)).active
    assert [cell.value for cell in sheet[2][:3]] == ["NaN", "-Infinity", 100000.5]


def test_parquet_keeps_types_and_refuses_to_round_a_whole_number(lab):
    query = "select date '2020-01-02' d, timestamptz '2020-01-02 03:00+01' t, array[1, null] l, '{\"a\": 1}'::jsonb j"
    assert as_arrow(lab, query).to_pylist() == [
        {
            "d": datetime.date(2020, 1, 2),
            "t": datetime.datetime(2020, 1, 2, 2, tzinfo=datetime.UTC),
            "l": [1, None],
            "j": '{"a": 1}',
        }
    ]
    assert "would round the number" in export(lab, "select sum(1234567890123456789)", "parquet").text


def test_columns_of_one_name_are_all_kept(lab):
    query = "select 1 a_3, 2 a, 3 a"
    assert list(export(lab, query, "jsonl").json().values()) == [1, 2, 3]
    assert list(as_arrow(lab, query).to_pylist()[0].values()) == [1, 2, 3]


@pytest.mark.parametrize("kind", pages.ROW_FORMATS)
@pytest.mark.parametrize("row", [1, 5000])
def test_an_export_that_fails_at_any_row_says_so(lab, kind, row):
    answer = export(lab, f"select 1 / ({row} - g) from generate_series(1, 5000) g", kind)
    assert (answer.status_code, "division by zero" in answer.text) == (400, True)


def test_a_number_of_any_length_is_shown_and_exported(lab):
    assert shown(lab, "select 1e100000")[0].startswith("1000")
    assert export(lab, "select 1e100000 n", "csv").text.split() == ["n", "1" + "0" * 100_000]
    assert export(lab, "select 1e100000 n", "jsonl").text == '{"n": 1' + "0" * 100_000 + "}\n"


@pytest.mark.parametrize("ending", ["; -- it's all; done", "; /* a; b */", " ;\n;\n", " -- no; end"])
def test_a_comment_may_follow_the_semicolon(lab, ending):
    query = f"select 'é;' /* ; */ as \"b;\"{ending}"
    assert shown(lab, query) == ["é;"]
    assert export(lab, query, "jsonl").json() == {"b;": "é;"}


def test_a_huge_cell_is_refused_before_it_is_sent(lab):
    answer = export(lab, "select repeat('x', 50000000)", "csv")
    assert (answer.status_code, "a row may hold 10 MB" in answer.text) == (400, True)


def test_an_endless_answer_is_refused(lab, monkeypatch):
    monkeypatch.setattr(console, "MAX_EXPORT_BYTES", 10**6)
    query = "select repeat('x', 1000), generate_series(1, 1000000000)"
    with (
        pytest.raises(console.QueryError, match="Select less"),
        console.run(query, "console", 60, bounded=True) as answer,
    ):
        list(answer.rows)


def test_the_consoles_temporary_files_are_capped(lab):
    assert shown(lab, "select current_setting('temp_file_limit')") == ["1GB"]


def test_slow_exports_and_a_huge_spec_leave_room_for_pages_and_submissions(lab, texts):
    def running():
        return len(lab.private("select from pg_stat_activity where wait_event = 'PgSleep'"))

    huge = spec(texts, TFIDF | {"sweep": {"C": list(range(1, 191))}}, seeds=range(100), folds=50)
    address = urlsplit(lab.url)
    request = f"GET /sql/export?{urlencode({'q': 'select pg_sleep(600)'})} HTTP/1.1\r\nHost: {address.netloc}\r\n"
    with ExitStack() as stack:
        for _ in range(20):
            client = stack.enter_context(socket.create_connection((address.hostname, address.port)))
            client.sendall(f"{request}Authorization: Bearer {lab.token}\r\n\r\n".encode())
        until(lambda: running() == queries.AT_ONCE)
        refused = export(lab, "select 1", "csv")
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "2")
        refusal = stack.enter_context(ThreadPoolExecutor()).submit(
            lab.request, "POST", "/api/v1/experiments", json=huge
        )
        assert lab.request("GET", "/health").ok
        assert lab.request("GET", "/").ok
        experiment = lab.submit(spec(texts, TFIDF, folds=2, controls=False))
        assert (refusal.result().status_code, "the limit is" in refusal.result().text) == (422, True)
    assert lab.wait(experiment) == "done"
    until(lambda: export(lab, "select 1", "csv").ok)


def test_a_query_is_cancelled_once_it_is_abandoned(lab):
    query = "select pg_sleep(3600)"
    with (
        pytest.raises(console.QueryError, match="stopped"),
        console.run(query, "console", 3600, bounded=True, abandoned=lambda: True) as answer,
    ):
        list(answer.rows)


def test_a_client_that_has_hung_up_is_noticed():
    from flask import Flask

    ours, theirs = socket.socketpair()
    with ours, theirs, Flask(__name__).test_request_context(environ_base={"gunicorn.socket": ours}):
        has_left = queries._client_has_left()
        assert not has_left()
        theirs.close()
        assert has_left()
