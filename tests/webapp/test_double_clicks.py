"""A button that is pressed twice does its work once, and reports no error."""

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl, urlsplit

from tests import samples


def click_twice(lab, path, form):
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda _: lab.request("POST", path, data=form), range(2)))


def the_one_job(lab, path, form):
    """Two clicks at once, and a late one after the work is done."""
    (address,) = {answer.url for answer in click_twice(lab, path, form)}
    job = lab.finish_job({"job": int(address.rpartition("/")[2])})
    assert job["error"] is None
    assert lab.request("POST", path, data=form).url == address
    return job


def test_import_pair_and_delete(lab):
    preview = lab.request("POST", "/upload", files={"file": ("clicked.csv", samples.as_csv(samples.rows(20)))})
    form = dict(parse_qsl(urlsplit(preview.url).query)) | {"action": "import"}
    assert the_one_job(lab, "/upload/preview", form)["state"] == "done"
    pairs = {"name": "clicked-pairs", "rule": "last-sentence", "key": "k"}
    assert the_one_job(lab, "/datasets/clicked/pairs", pairs)["state"] == "done"
    assert lab.sql("select examples from lab.datasets where dataset like 'clicked%%'") == [(20,), (20,)]

    experiment = lab.submit(samples.spec("clicked", samples.TFIDF, controls=False))
    for path in (f"/experiments/{experiment}/delete", "/datasets/clicked/delete"):
        assert [answer.status_code for answer in click_twice(lab, path, {})] == [200, 200]
    assert not lab.sql("select from lab.datasets where dataset = 'clicked'")
    assert "deleted since" in lab.request("POST", "/upload/preview", data=form).text


def test_a_form_is_a_new_request_once_its_dataset_is_deleted_or_its_fields_change(lab):
    form = {"name": "made-twice", "q": "select 'Why not?' as text", "key": "k"}
    first = the_one_job(lab, "/derive", form)
    lab.api("DELETE", "/datasets/made-twice")
    again, changed = (the_one_job(lab, "/derive", form | {"name": name}) for name in ("made-twice", "made-anew"))
    assert len({first["job"], again["job"], changed["job"]}) == 3
