"""What the platform costs: `reproduce xie2021` against its computing alone, the gap between jobs, and start-up."""

import os
from concurrent.futures import ThreadPoolExecutor
from pkgutil import resolve_name
from statistics import median

import numpy as np

from benchmarks.measuring import median_seconds, real_data, timed
from humor_core import specs
from humor_core.base.texts import Text
from humor_core.features.context import Context
from humor_core.lab.experiments.submit import recipes
from humor_core.lab.store.settings import settings
from humor_core.specs import catalog
from tests.labs import Lab

VECTORS = real_data() / "glove/glove.6B.50d.subset.txt.gz"
REPRODUCE = ["reproduce", "xie2021", "--data", real_data() / "semeval2021", "--vectors", VECTORS]
GAPS = """
    select extract(epoch from j.started_at - max(needed.finished_at))::float as gap from jobs j
    join dependencies d on d.job_id = j.id join jobs needed on needed.id = d.needs_id
    where j.kind in ('prepare', 'report') group by j.id"""


def alone(rows):
    """Each SVM's accuracy, computed as a plain script would: on all cores, from pairs that are ready."""
    from sklearn.svm import SVC

    systems = [
        system for system in specs.parse(specs.read_toml(recipes.toml_of("xie2021"))).systems if system.method == "svm"
    ]
    texts, values = [Text.of_pair(row.setup, row.punchline) for row in rows], {}
    for name in (use.name for system in systems for use in system.features):
        if name not in values:
            feature = catalog.features()[name]
            values |= resolve_name(feature.compute)(texts, Context(feature.options(), settings().cache, None, VECTORS))
    labels, folds = np.array([(row.label, row.fold) for row in rows]).T

    def accuracy(system):
        x = np.column_stack([values[use.name] for use in system.features])
        fitted = ((SVC(gamma="auto").fit(x[folds != k], labels[folds != k]), folds == k) for k in range(10))
        return np.mean([machine.score(x[test], labels[test]) for machine, test in fitted])

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return dict(zip((system.name for system in systems), pool.map(accuracy, systems), strict=True))


with Lab() as lab:
    seconds, result = timed(lab.json, *REPRODUCE)
    again, _ = timed(lab.json, *REPRODUCE)
    lab.up()
    assert not [job for job in lab.jobs(2) if job.kind == "features"]
    rows = lab.sql(
        "select setup, punchline, label, fold from lab.examples join lab.folds using (example_id)"
        " where experiment = 1 order by example_id"
    )
    its_seconds, accuracies = timed(alone, rows)
    for system in result["systems"]:
        assert abs(system["metrics"]["accuracy"] - accuracies.get(system["name"], system["metrics"]["accuracy"])) < 2e-3
    print(f"in a new lab: {seconds:.0f} s; computing alone: {its_seconds:.0f} s; ratio {seconds / its_seconds:.2f}")
    print(f"again, with the features stored: {again:.0f} s")
    gaps = [row.gap * 1000 for row in lab.private(GAPS) if row.gap is not None]
    print(f"from a job's end to its dependant's start: median {median(gaps):.0f} ms, most {max(gaps):.0f} ms")
    print(f"humor --help: {median_seconds(lab.humor, '--help'):.2f} s")
    print(f"humor sql: {median_seconds(lab.humor, 'sql', 'select * from lab.datasets'):.2f} s")
