"""The SQL console."""

import time
from collections.abc import Iterator
from typing import Any

from flask import Blueprint, render_template, request

from humor_core.base.errors import HumorError
from humor_core.corpus import writing
from humor_core.lab.store import console, db
from humor_core.lab.store.settings import settings
from webapp import pages

views = Blueprint("console", __name__)

MAX_ROWS = 500
CELL_CHARACTERS = 500
EXAMPLES = {
    "Features by class": "select dataset, label, count(*),\n"
    "  avg(uncertainty) as uncertainty, avg(surprisal) as surprisal\n"
    "from lab.example_features\ngroup by 1, 2 order by 1, 2",
    "Mean and spread": "select experiment, system, avg(value) as accuracy, stddev(value) as spread\nfrom lab.scores\n"
    "where metric = 'accuracy' and target = 'label' and split = 'test'\ngroup by 1, 2 order by 1 desc, 3 desc",
    "Surprising tokens": "select token, count(*), avg(surprisal) as surprisal\nfrom lab.token_scores\n"
    "group by 1 having count(*) >= 3 order by 3 desc limit 50",
    "Hardest examples": "select text, label, avg((predicted <> gold)::int) as share_wrong\n"
    "from lab.predictions join lab.examples using (example_id)\nwhere target = 'label' and gold is not null\n"
    "group by 1, 2 order by 3 desc limit 50",
}


@views.get("/sql")
def index() -> Any:
    query = request.args.get("q", "").replace("\r\n", "\n")
    columns, rows, error, started = [], [], None, time.monotonic()
    if query.strip():
        try:
            with console.run(query, "console", settings().query_seconds, CELL_CHARACTERS) as answer:
                columns, rows = answer.columns, writing.plain(answer.rows.fetchmany(MAX_ROWS + 1))
        except HumorError as problem:
            error = problem
    seconds = time.monotonic() - started
    with db.transaction() as session:
        schema = console.views(session)
    return render_template(
        "console.html",
        query=query,
        columns=columns,
        rows=rows[:MAX_ROWS],
        cut=len(rows) > MAX_ROWS,
        cell_characters=CELL_CHARACTERS,
        error=error,
        seconds=seconds,
        schema=schema,
        examples=EXAMPLES,
    )


@views.get("/sql/export")
def export() -> Any:
    query, kind = request.args.get("q", "").replace("\r\n", "\n"), pages.row_format()

    def chunks() -> Iterator[bytes]:
        with console.run(query, "console", settings().export_seconds) as answer:
            yield from writing.write(kind, answer.columns, answer.rows, answer.types)

    return pages.download(f"query.{kind}", chunks())
