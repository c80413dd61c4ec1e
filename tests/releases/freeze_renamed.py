"""Freeze what release b985c8b stored after renames, when a dataset's name was still its key.

    python -m tests.releases.freeze_renamed PATH/TO/humor tests/releases/b985c8b/renamed

The folder gets the lab's backup, and a study of the experiment `ACROSS`. The experiments `FOLDS` and `ACROSS` were
cancelled, had their datasets renamed, and were retried. That stranded most of their scores under the old names. The
report of `FOLDS` then failed, and `ACROSS` ended as done. `UNDISTURBED` has a run of the same spec for each.
"""

import lzma
import sys
import tempfile
from pathlib import Path

from tests import samples
from tests.labs import Lab, until
from tests.releases.freeze import BACKUP, STUDY
from tests.samples import SPLITS, TFIDF, spec

FOLDS, ACROSS = 2, 4
UNDISTURBED = {FOLDS: 1, ACROSS: 3}


def rename(lab, name, new_name):
    lab.api("PATCH", f"/datasets/{name}", json={"name": new_name})


def strand_scores(lab, raw, new_names):
    lab.run(raw)
    experiment = lab.submit(raw)
    until(lambda: len([job for job in lab.jobs(experiment, "done") if job.kind == "fit"]) >= 3)
    lab.api("POST", f"/experiments/{experiment}/cancel")
    for name, new_name in new_names.items():
        rename(lab, name, new_name)
    lab.api("POST", f"/experiments/{experiment}/retry")
    assert lab.wait(experiment) == ("failed" if experiment == FOLDS else "done"), lab.jobs(experiment, "failed")
    scored = lab.sql("select distinct test_dataset from lab.scores where experiment = %s", experiment)
    assert {name for (name,) in scored} > set(new_names.values())


def derive(lab, name, source):
    query = f"select * from lab.examples where dataset = '{source}' order by example_id"
    assert lab.finish_job(lab.api("POST", "/derivations", json={"name": name, "sql": query}))["state"] == "done"


def add_lineage(lab):
    """`leaf` is made from `middle`, and that from `root`, both since renamed. The source of `orphan` was replaced."""
    lab.upload(samples.rows(10, seed=4), "root-was")
    derive(lab, "middle-was", "root-was")
    derive(lab, "leaf", "middle-was")
    rename(lab, "root-was", "root")
    rename(lab, "middle-was", "middle")
    lab.upload(samples.rows(10, seed=5), "replaced")
    derive(lab, "orphan", "replaced")
    lab.api("DELETE", "/datasets/replaced")
    lab.upload(samples.rows(10, seed=6), "replaced")


def freeze(lab, scratch, target):
    lab.up()
    lab.upload(samples.with_splits(samples.rows(60)), "first")
    lab.upload(samples.rows(20, seed=1), "near")
    lab.upload(samples.rows(24, seed=2), "far")
    systems = TFIDF, TFIDF | {"name": "words", "C": 2}
    strand_scores(lab, spec("first", *systems, seeds=(0, 1), folds=5, controls=False), {"first": "second"})
    across = spec("second", *systems, seeds=range(8), **SPLITS, test_on=["near", "far"], controls=False)
    strand_scores(lab, across, {"far": "farther", "near": "far"})
    add_lineage(lab)
    target.mkdir(parents=True, exist_ok=True)
    lab.humor("experiments", "export", ACROSS, "--with-data", "-o", target / STUDY)
    lab.humor("db", "backup", scratch / "lab.tar")
    (target / BACKUP).write_bytes(lzma.compress((scratch / "lab.tar").read_bytes()))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with Lab(executable=sys.argv[1]) as released, tempfile.TemporaryDirectory() as folder:
        freeze(released, Path(folder), Path(sys.argv[2]))
