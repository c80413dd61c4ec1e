"""An experiment of release b985c8b that pooled two splits, as freeze_splits.py describes."""

import lzma
from pathlib import Path

import pytest

from tests.releases.freeze import BACKUP, STUDY

FOLDER = Path(__file__).parent / "b985c8b" / "splits"


def from_backup(lab):
    (lab.home / "lab.tar").write_bytes(lzma.decompress((FOLDER / BACKUP).read_bytes()))
    lab.restore(lab.home / "lab.tar")
    return 1


def from_study(lab):
    job = lab.api("POST", "/studies", files={"file": (STUDY, (FOLDER / STUDY).read_bytes())})
    return lab.finish_job(job)["result"]["experiment"]


@pytest.mark.parametrize("open_it", [from_backup, from_study])
def test_it_gets_the_conclusions_of_a_new_run(stepped, open_it):
    earlier = stepped.api("GET", f"/experiments/{open_it(stepped)}")
    again = stepped.api("POST", f"/experiments/{earlier['experiment']}/rerun")["experiment"]
    assert stepped.wait(again) == "done"
    today = stepped.api("GET", f"/experiments/{again}")
    assert [other["name"] for other in earlier["other_test_sets"]] == ["away", "away:same", "away:flipped", "near"]
    for key in ("summary", "other_test_sets", "comparisons"):
        assert earlier[key] == today[key]
    slices = """select test_dataset, system, slice, level, value, low from lab.test_set_slices
        where experiment = %s and metric = 'accuracy' order by 1, 2, 3, 4"""
    assert stepped.sql(slices, earlier["experiment"]) == stepped.sql(slices, again) != []
