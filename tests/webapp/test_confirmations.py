"""A Delete page that was left open deletes what it showed, or nothing."""

import re

from tests import samples
from tests.samples import SPLITS, TFIDF, spec


def filled_in(lab, path):
    page = lab.request("GET", path).text
    form = dict(re.findall(r'name="(scope|dataset_id)" value="([^"]*)"', page))
    return form | ({"cascade": "on"} if 'name="cascade"' in page else {})


def experiments(lab):
    return [row.experiment for row in lab.sql("select experiment from lab.experiments order by 1")]


def test_an_experiment_that_the_page_never_listed_is_not_deleted(stepped):
    stepped.upload(samples.rows(30), "jokes")
    listed = stepped.submit(spec("jokes", TFIDF, controls=False))
    form = filled_in(stepped, "/datasets/jokes/delete")
    later = stepped.submit(spec("jokes", TFIDF, controls=False) | {"name": "a colleague's"})
    answer = stepped.request("POST", "/datasets/jokes/delete", data=form)
    assert (answer.status_code, experiments(stepped)) == (409, [listed, later])
    assert "Nothing was deleted" in answer.text
    assert "a colleague&#39;s" in answer.text
    stepped.request("POST", "/datasets/jokes/delete", data=filled_in(stepped, "/datasets/jokes/delete"))
    assert experiments(stepped) == stepped.sql("select * from lab.datasets") == []


def test_a_split_that_the_page_never_listed_is_not_deleted(stepped):
    stepped.upload(samples.rows(12), "jokes")
    form = filled_in(stepped, "/datasets/jokes/delete")
    stepped.upload(samples.rows(10, seed=1), "jokes", split="test")
    assert stepped.request("POST", "/datasets/jokes/delete", data=form).status_code == 409
    assert len(stepped.sql("select from lab.datasets")) == 2


def test_a_renamed_dataset_is_asked_about_again_and_its_successor_is_spared(stepped):
    stepped.upload(samples.rows(12), "jokes")
    form = filled_in(stepped, "/datasets/jokes/delete")
    stepped.api("PATCH", "/datasets/jokes", json={"name": "puns"})
    stepped.upload(samples.rows(10, seed=1), "jokes")
    answer = stepped.request("POST", "/datasets/jokes/delete", data=form)
    assert answer.status_code == 409
    assert "Delete the dataset &#39;puns&#39;?" in answer.text
    stepped.request("POST", "/datasets/jokes/delete", data=filled_in(stepped, "/datasets/puns/delete"))
    assert stepped.sql("select dataset, examples from lab.datasets") == [("jokes", 10)]


def test_an_ensemble_that_the_page_never_listed_is_not_deleted_with_its_member(stepped):
    stepped.upload(samples.with_splits(samples.rows(40)), "jokes")
    member = stepped.run(spec("jokes", TFIDF, TFIDF | {"name": "other", "C": 2}, controls=False, **SPLITS))
    members = [{"experiment": member["experiment"], "system": name} for name in member["by_name"]]
    ensemble = spec("jokes", {"name": "both", "method": "average", "members": members}, controls=False, **SPLITS)
    stepped.submit(ensemble)
    form = filled_in(stepped, path := f"/experiments/{member['experiment']}/delete")
    stepped.submit(ensemble | {"name": "later"})
    assert stepped.request("POST", path, data=form).status_code == 409
    assert len(experiments(stepped)) == 3
