import re

import psycopg
import pytest
import requests

from humor_core.lab.store import console, logins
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


def test_a_signed_in_form_needs_its_csrf_token(lab):
    browser = requests.Session()
    assert browser.get(f"{lab.url}/login", params={"token": lab.token}).url == f"{lab.url}/"
    refused = browser.post(f"{lab.url}/recipes/demo")
    assert (refused.status_code, "CSRF" in refused.text) == (400, True)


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
