"""What release b985c8b stored after renames, as freeze_renamed.py describes."""

import lzma
from pathlib import Path

import pytest

from tests.releases.freeze import BACKUP, STUDY
from tests.releases.freeze_renamed import ACROSS, FOLDS, UNDISTURBED

FOLDER = Path(__file__).parent / "b985c8b" / "renamed"
FINDINGS = ("state", "summary", "comparisons", "leaks_by_dataset")


@pytest.fixture
def upgraded(stepped):
    (stepped.home / "lab.tar").write_bytes(lzma.decompress((FOLDER / BACKUP).read_bytes()))
    stepped.restore(stepped.home / "lab.tar")
    return stepped


def findings(lab, experiment):
    result = lab.api("GET", f"/experiments/{experiment}")
    figures = [{key: system[key] for key in ("metrics", "intervals", "other_datasets")} for system in result["systems"]]
    slices = lab.sql("select to_jsonb(s) - 'experiment' from lab.slices s where experiment = %s order by 1", experiment)
    return lab.outcome(experiment)[0], figures, slices, [result[key] for key in FINDINGS]


def test_the_upgrade_gives_back_the_stranded_scores(upgraded):
    upgraded.api("POST", f"/experiments/{FOLDS}/retry")
    assert len(upgraded.work()) == 1
    for stranded, undisturbed in UNDISTURBED.items():
        assert findings(upgraded, stranded) == findings(upgraded, undisturbed)
    tested = upgraded.sql("select distinct test_dataset from lab.scores where experiment = %s", ACROSS)
    assert sorted(tested) == [("far",), ("farther",), ("second",)]


def test_a_study_with_stranded_scores_opens_with_all_of_them(upgraded):
    expected = findings(upgraded, UNDISTURBED[ACROSS])
    upgraded.restore(upgraded.home / "empty.tar")
    job = upgraded.api("POST", "/studies", files={"file": (STUDY, (FOLDER / STUDY).read_bytes())})
    assert findings(upgraded, upgraded.finish_job(job)["result"]["experiment"]) == expected


def test_the_upgrade_links_each_dataset_to_its_true_sources(upgraded):
    leaf, orphan = (upgraded.api("GET", f"/datasets/{name}")["origin"] for name in ("leaf", "orphan"))
    assert [step["dataset"] for step in leaf["earlier"]] == ["root", "middle"]
    assert leaf["derivation"]["names_in_query"] == {"middle": "middle-was"}
    assert leaf["earlier"][1]["derivation"]["sources"] == ["root"]
    assert orphan["derivation"]["source_ids"] == [None]
    assert 'href="/datasets/replaced"' not in upgraded.request("GET", "/datasets/orphan").text
