"""Freeze what release b985c8b stored for an experiment that was tested on two splits of one dataset, which it pooled.

    python -m tests.releases.freeze_splits PATH/TO/humor tests/releases/b985c8b/splits

The folder gets the lab's backup, and a study of that experiment.
"""

import lzma
import sys
import tempfile
from pathlib import Path

from tests import samples
from tests.labs import Lab
from tests.releases.freeze import BACKUP, STUDY

SPEC = samples.spec("home", samples.TFIDF, **samples.SPLITS, test_on=["away:same", "near", "away:flipped"])


def freeze(lab, scratch, target):
    lab.up()
    lab.upload(samples.with_splits(samples.rows(160, noise=0)), "home")
    lab.upload(samples.rows(20, seed=1), "near")
    lab.upload(samples.same_and_flipped(40), "away")
    experiment = lab.run(SPEC)["experiment"]
    target.mkdir(parents=True, exist_ok=True)
    lab.humor("experiments", "export", experiment, "--with-data", "-o", target / STUDY)
    lab.humor("db", "backup", scratch / "lab.tar")
    (target / BACKUP).write_bytes(lzma.compress((scratch / "lab.tar").read_bytes()))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with Lab(executable=sys.argv[1]) as released, tempfile.TemporaryDirectory() as folder:
        freeze(released, Path(folder), Path(sys.argv[2]))
