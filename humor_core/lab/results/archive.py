"""An experiment as one zip file, with all that it takes to check it or run it again."""

import json
import zipfile
from typing import IO

from humor_core import specs
from humor_core.base.wording import for_api
from humor_core.corpus.formats import writing
from humor_core.lab import experiments
from humor_core.lab.results import results
from humor_core.lab.store import db
from humor_core.render import tables

EXAMPLE = "e.dataset, e.split as source_split, e.row_number, e.source_id"
SLICES = r"""
    select experiment, system, slice,
        case when slice like 'extra.%' and level !~ '^(Q\d: \S+ to \S+|[-+.\de]+|True|False|\((empty|other)\))$'
            then 'value ' || dense_rank() over (partition by experiment, slice order by level) else level end as level,
        target, metric, examples, value
    from lab.slices"""
"""A column's values may be texts, so all but its numbers and truth values are replaced by their ranks."""
QUERIES = {
    "folds.csv": f"select f.*, {EXAMPLE} from lab.folds f join lab.examples e using (example_id)",
    "predictions.csv": f"select p.*, {EXAMPLE} from lab.predictions p join lab.examples e using (example_id)",
    "scores.csv": "select * from lab.scores",
    "slices.csv": f"select * from ({SLICES}) slices",
    "curves.csv": "select * from lab.curves",
    "searches.csv": "select * from lab.searches",
    "importances.csv": "select * from lab.importances",
    "unanswered.csv": "select experiment, system, seed, example_id, target, fold, split from lab.unanswered",
}


def write(experiment_id: int, target: IO[bytes]) -> None:
    """It holds no texts, so it can be shared where the dataset cannot."""
    with db.transaction() as session:
        result = results.result(session, experiment_id, quotes=False)
        spec = specs.stored_as_toml(experiments.spec_of(session, experiment_id))
        columns = {name: list(db.sql(session, f"{query} limit 0").keys()) for name, query in QUERIES.items()}
    cells = tables.as_cells(result)
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("spec.toml", spec)
        archive.writestr("provenance.json", json.dumps(result.provenance.as_json(for_api), indent=2))
        archive.writestr("result.json", json.dumps(result.as_json(for_api), indent=2))
        archive.writestr("table.csv", b"".join(writing.as_csv(tables.Figure._fields, tables.as_figures(result))))
        archive.writestr("table.md", tables.as_markdown(cells))
        archive.writestr("table.tex", tables.as_latex(cells))
        for name, query in QUERIES.items():
            rows = db.stream(f"{query} where experiment = :id order by 2, 3, 4, 5", id=experiment_id)
            with archive.open(name, "w", force_zip64=True) as file:
                file.writelines(writing.as_csv(columns[name], rows))
