"""Results as files: a table, the pinned spec, a figure, or an archive with all that it takes to check them."""

import json
import zipfile
from collections.abc import Callable, Iterator, Sequence
from typing import IO

from humor_core import specs
from humor_core.base.errors import NotFound
from humor_core.base.wording import for_api
from humor_core.corpus.formats import writing
from humor_core.evaluation.result import Result
from humor_core.lab import experiments
from humor_core.lab.results import analyses, results
from humor_core.lab.results.comparison import SideBySide
from humor_core.lab.store import db
from humor_core.render import comparisons, latex, tables

TEXT_TABLES: dict[str, Callable[[Sequence[Sequence[str]]], str]] = {"md": tables.as_markdown, "tex": latex.of_cells}
EXAMPLE = "e.dataset, e.split as source_split, e.row_number, e.source_id"
SLICES = r"""
    select experiment, system, slice,
        case when slice like 'extra.%' and level !~ '^(Q\d: \S+ to \S+|[-+.\de]+|True|False|\((empty|other)\))$'
            then 'value ' || dense_rank() over (partition by experiment, slice order by level) else level end as level,
        target, metric, examples, value, low, high, test_dataset
    from lab.test_set_slices"""
"""A column's values may be texts, so all but its numbers and truth values are replaced by their ranks."""
OF_MAIN_TEST_SET = "(experiment, test_dataset) in (select experiment_id, name from test_sets where test_set = 0)"
QUERIES = {
    "folds.csv": f"select f.*, {EXAMPLE} from lab.folds f join lab.examples e using (example_id)",
    "predictions.csv": f"select p.*, {EXAMPLE} from lab.predictions p join lab.examples e using (example_id)",
    "scores.csv": "select * from lab.scores",
    "slices.csv": f"select * from ({SLICES}) slices where {OF_MAIN_TEST_SET}",
    "other_slices.csv": f"select * from ({SLICES}) slices where not {OF_MAIN_TEST_SET}",
    "curves.csv": "select * from lab.curves",
    "searches.csv": "select * from lab.searches",
    "importances.csv": "select * from lab.importances",
    "unanswered.csv": "select experiment, system, seed, example_id, target, fold, split from lab.unanswered",
}


def table(result: Result, file_format: str) -> Iterator[bytes]:
    """A result's table for people as md or tex, or every score at full precision in a format of rows."""
    if file_format in TEXT_TABLES:
        return iter([TEXT_TABLES[file_format](tables.as_cells(result)).encode()])
    return writing.write(file_format, tables.ScoreRow._fields, tables.score_rows(result), tables.SCORE_TYPES)


def comparison_table(compared: SideBySide, file_format: str) -> Iterator[bytes]:
    """Several experiments' table of one metric as md or tex, or every score of theirs in a format of rows."""
    if file_format in TEXT_TABLES:
        return iter([TEXT_TABLES[file_format](comparisons.as_cells(*compared)).encode()])
    return writing.write(file_format, comparisons.COLUMNS, comparisons.score_rows(compared.results), comparisons.TYPES)


def pinned_spec(experiment_id: int) -> str:
    """An experiment's spec as TOML, with its pins."""
    with db.transaction() as session:
        return specs.stored_as_toml(experiments.spec_of(session, experiment_id))


def figure(experiment_id: int, name: str, file_format: str, systems: Sequence[str]) -> bytes:
    """One of an experiment's charts, as pdf or svg."""
    from humor_core.render.figures import draw  # Matplotlib is slow to import

    with db.transaction() as session:
        charts = {chart.name: chart for chart in analyses.charts_of(session, experiment_id, systems)}
    if name not in charts:
        raise NotFound("There is no such figure.")
    return draw(charts[name], file_format)


def write_archive(experiment_id: int, target: IO[bytes]) -> None:
    """Write an experiment's zip file. It holds no texts, so it can be shared where the dataset cannot."""
    with db.transaction() as session:
        result = results.result(session, experiment_id, quotes=False)
        columns = {name: list(db.sql(session, f"{query} limit 0").keys()) for name, query in QUERIES.items()}
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("spec.toml", pinned_spec(experiment_id))
        archive.writestr("provenance.json", json.dumps(result.provenance.as_json(for_api), indent=2))
        archive.writestr("result.json", json.dumps(result.as_json(for_api), indent=2))
        for file_format in ("csv", *TEXT_TABLES):
            archive.writestr(f"table.{file_format}", b"".join(table(result, file_format)))
        for name, query in QUERIES.items():
            rows = db.stream(
                f"select * from ({query}) answer where experiment = :id order by 2, 3, 4, 5", id=experiment_id
            )
            with archive.open(name, "w", force_zip64=True) as file:
                file.writelines(writing.as_csv(columns[name], rows))
