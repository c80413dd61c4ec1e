import re

from playwright.sync_api import expect

from tests import tutorial
from tests.labs import ROOT

PAGE = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")


def test_the_tutorial_leads_to_the_verdicts_that_it_quotes(page):
    pictures = [name for name, _ in tutorial.steps(page, "tutorial-jokes")]
    assert pictures == re.findall(r"images/tutorial-(\w+)\.png", PAGE)

    quoted = re.findall(r"^\| (.+) \| (.+) \| \*\*(.+)\*\* \|$", PAGE, re.MULTILINE)
    rows = tutorial.panel(page, "Claims").get_by_role("row")
    assert len(quoted) == rows.count() == 3
    for row, (claim, evidence, verdict) in zip(rows.all(), quoted, strict=True):
        expect(row).to_contain_text(claim)
        assert evidence in row.inner_text()
        assert re.sub(r"^\W+", "", row.get_by_role("cell").last.inner_text()).strip() == verdict
