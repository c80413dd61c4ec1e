import re

import psycopg
import pytest
import requests

from humor_core.lab.store import console, logins, sign_ins
from tests import samples
from tests.labs import query
from webapp import access
from webapp.app import create_app


def test_each_route_refuses_a_request_without_the_token(lab):
    rules = [rule for rule in create_app().url_map.iter_rules() if rule.endpoint not in access.OPEN]
    assert len(rules) > 40
    assert set(access.OPEN) == {"home.health", "login", "static", "bootstrap.static", "plotly.static"}
    for rule in rules:
        path = re.sub(r"<.*?>", "1", re.sub(r"<any.*?>", "cancel", rule.rule))
        for method in rule.methods - {"OPTIONS"}:
            for headers in ({}, {"Authorization": "Bearer wrong"}):
                assert requests.request(method, lab.url + path, headers=headers).status_code == 401, (method, path)
    assert requests.get(f"{lab.url}/health").json() == {"status": "ok"}


def signed_in(lab):
    """A browser, and the CSRF token of its pages."""
    browser = requests.Session()
    browser.headers.update({"Origin": lab.url, "Accept": "text/html", "Referer": f"{lab.url}/datasets?page=2"})
    home = browser.get(f"{lab.url}/login", params={"token": lab.token})
    assert home.url == f"{lab.url}/"
    return browser, {"csrf_token": re.search(r'name="csrf_token" value="(.*?)"', home.text)[1]}


def test_signing_out_ends_a_copied_cookie_and_no_other_session(lab):
    (browser, csrf), (other, _) = signed_in(lab), signed_in(lab)
    copied = browser.cookies.get_dict()
    assert requests.get(lab.url, cookies=copied).ok
    browser.get(f"{lab.url}/login", params={"token": lab.token})
    browser.post(f"{lab.url}/logout", data=csrf)
    assert requests.get(lab.url, cookies=copied).status_code == 401
    assert other.get(lab.url).ok


def test_a_session_ends_after_its_lifetime(lab):
    browser, _ = signed_in(lab)
    lab.private(
        "update sign_ins set created_at = now() - %s where created_at = (select max(created_at) from sign_ins)",
        sign_ins.LIFETIME,
    )
    assert browser.get(lab.url).status_code == 401


@pytest.mark.parametrize("path", ["/recipes/demo", "/logout"])
def test_a_form_from_an_earlier_session_gets_the_sign_in_form(lab, path):
    (browser, _), (_, stale) = signed_in(lab), signed_in(lab)
    jobs = lab.sql("select count(*) from lab.jobs")
    for form in (stale, {}):
        refused = browser.post(lab.url + path, data=form)
        assert (refused.status_code, 'name="token"' in refused.text, "CSRF" in refused.text) == (401, True, False)
    assert lab.sql("select count(*) from lab.jobs") == jobs


def test_only_the_labs_own_form_with_no_file_is_carried_through_a_sign_in(lab):
    def answer(origin, **files):
        headers = {"Origin": origin, "Referer": f"{lab.url}/sql?q=1"}
        return requests.post(f"{lab.url}/derive", data={"name": "carried"}, files=files, headers=headers).text

    assert 'value="carried"' in answer(lab.url)
    for page in (answer("http://elsewhere.invalid"), answer("null"), answer(lab.url, file=("a.csv", "text"))):
        assert "carried" not in page
        assert 'action="/login?next=/sql?q%3D1"' in page


def test_only_a_script_is_told_of_the_bearer_header(lab):
    headers = {"Accept": "application/json", "Referer": f"{lab.url}/upload"}
    assert requests.post(f"{lab.url}/upload", headers=headers).json()["next"] == "/login?next=/upload"
    document = f"{lab.url}/api/v1/openapi.json"
    assert 'name="token"' in requests.get(document, headers={"Accept": "text/html,*/*"}).text
    assert "Bearer TOKEN" in requests.get(document).json()["error"]


def test_a_head_request_changes_nothing(lab):
    """Flask adds HEAD to each GET route, and it needs no CSRF token."""
    name = lab.upload(samples.rows(20, seed=22))
    experiment = lab.run(samples.spec(name, samples.TFIDF, folds=2, controls=False))["experiment"]
    counts = "select count(*) as experiments, (select count(*) from lab.datasets) as splits from lab.experiments"
    before = lab.sql(counts)
    actions = (f"/experiments/{experiment}/{action}" for action in ("rerun", "rename", "predict", "delete"))
    for path in (*actions, f"/datasets/{name}/delete", "/upload", "/studies"):
        assert lab.request("HEAD", path, allow_redirects=False).status_code == 200, path
    assert lab.sql(counts) == before


def test_signing_in_never_leads_to_another_site(lab):
    given = {"token": lab.token, "next": "//elsewhere.invalid/"}
    assert requests.get(f"{lab.url}/login", params=given, allow_redirects=False).headers["Location"] == "/"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("delete from lab.scores", "Only one SELECT"),
        ("with gone as (delete from lab.scores returning *) select * from gone", "data-modifying"),
        ("select 1 into copied", "INTO"),
        ("select * from store.logins", "permission denied"),
        ("select * from pg_authid", "permission denied"),
        ("select pg_read_file('PG_VERSION')", "permission denied"),
        ("select lo_import('PG_VERSION')", "permission denied"),
        ("select set_config('role', 'humor', false)", "permission denied"),
        ("select pg_advisory_lock(1)", "permission denied"),
        ("select pg_terminate_backend(pg_backend_pid())", "permission denied"),
        ("select 1; select 2", "multiple commands"),
        ("select set_config('statement_timeout', '0', false), pg_sleep(600)", "stopped after 2 s"),
    ],
)
def test_the_console_only_reads_the_views(lab, text, message):
    page = lab.request("GET", "/sql", params={"q": text}).text
    assert message in page
    assert 'id="answer"' not in page


def test_an_export_cannot_outlast_its_time_by_resetting_it(lab):
    text = "select set_config('statement_timeout', '0', false), pg_sleep(g / 2001) from generate_series(1, 9000) g"
    with pytest.raises(console.QueryError, match="stopped after 1 s"), console.run(text, "console", 1) as answer:
        list(answer.rows)


def test_the_printed_login_is_another_and_cannot_write(lab):
    assert lab.reader_url != logins.login_url("console")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        query(lab.reader_url, "delete from lab.curves", options="-c default_transaction_read_only=off")
