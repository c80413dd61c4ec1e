"""What any deployment must do. These tests know only a URL, a token and the read-only database login."""

import psycopg
import pytest
import requests

from tests import samples
from tests.labs import until


def test_an_upload_becomes_scores_in_http_and_sql(client):
    name = client.upload(samples.with_splits(samples.rows(240, seed=11, noise=0)))
    systems = samples.svm("surprisal", "alliteration"), samples.bert(epochs=5)
    result = client.run(samples.spec(name, *systems, **samples.SPLITS))
    experiment = result["experiment"]
    stored = client.sql(
        "select system, value from lab.scores where experiment = %s and metric = 'accuracy'", experiment
    )
    assert dict(stored) == {system["name"]: system["metrics"]["accuracy"] for system in result["systems"]}
    assert dict(stored)["bert"] > 0.9
    assert client.sql("select count(surprisal) from lab.example_features where dataset = %s", name) == [(240,)]
    assert len(client.api("GET", f"/experiments/{experiment}/predictions?system=svm")["items"]) == 60
    assert {job.queue for job in client.jobs(experiment)} == {"cpu", "gpu"}
    assert f"{dict(stored)['svm']:.4f}" in client.request("GET", f"/experiments/{experiment}").text


def test_the_playground_answers(client):
    form = {"punchline": "Nobody tells the calendar its days are numbered."}
    path = client.request("POST", "/playground", data=form).url.removeprefix(client.url)
    assert until(lambda: "4.851" in client.request("GET", path).text)


def test_the_token_is_needed_and_sql_is_read_only(client):
    assert requests.get(f"{client.url}/api/v1/datasets").status_code == 401
    assert 'id="answer"' in client.request("GET", "/sql", params={"q": "select * from lab.datasets"}).text
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        client.sql("select * from store.jobs")
