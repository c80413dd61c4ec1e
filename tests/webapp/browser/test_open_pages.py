"""Pages that stay open while their query, their session or the lab itself changes."""

import pytest
from playwright.sync_api import expect

from tests import browsing


@pytest.fixture
def page(chromium, lab):
    """These tests cause refusals, which the browser logs as errors."""
    page = browsing.open_page(chromium, lab, [])
    yield page
    page.context.close()


def test_export_link_and_save_take_the_query_as_it_was_edited(page):
    page.goto("/sql?q=select 1 as n")
    page.fill("#q", "select 2 as n")
    page.get_by_role("button", name="Export all rows").click()
    with page.expect_download() as waiting:
        page.get_by_role("button", name="JSON Lines").click()
    assert waiting.value.path().read_bytes() == b'{"n": 2}\n'
    saved = page.eval_on_selector("[type=hidden][name=q]", "field => new FormData(field.form).get('q')")
    assert saved == "select 2 as n"
    page.get_by_role("link", name="Link to this query").click()
    expect(page.locator("#answer td")).to_have_text("2")


def test_an_open_page_says_while_the_lab_is_out_of_reach(page):
    warning = page.get_by_text("The lab is out of reach")
    expect(warning).to_be_hidden()
    page.context.set_offline(True)
    expect(warning).to_be_visible()
    page.context.set_offline(False)
    expect(warning).to_be_hidden()


def test_what_a_stale_tab_sends_goes_through_after_a_new_sign_in(page, lab):
    page.goto("/sql?q=select 'Typed' as text%0A-- on two lines")
    page.get_by_text("Save as a dataset").click()
    page.fill("#name", 'stale "tab"')
    other = page.context.new_page()
    other.goto("/datasets")
    other.get_by_role("button", name="Sign out").click()
    other.wait_for_url("**/login")
    page.get_by_role("button", name="Save").click()
    for token in ("mistyped", lab.token):
        page.fill("#token", token)
        with page.expect_navigation():
            page.get_by_role("button", name="Sign in").click()
    expect(page.locator("h1")).to_contain_text("done")
    assert lab.sql("select text from lab.examples where dataset = %s", 'stale "tab"') == [("Typed",)]
