"""The experiment form in a real browser. Any console error, and any request to another origin, fails the test."""

import re

import openpyxl
from playwright.sync_api import expect

from tests import browsing, samples


def settled(page):
    expect(page.locator("#spec-form[aria-busy=true]")).to_have_count(0)


def press(page, name):
    browsing.press(page, name)
    settled(page)


def add(page, method):
    """Returns the new system's card."""
    page.get_by_label("Another system").select_option(method)
    press(page, "Add the system")
    return page.locator(f"[id='{page.evaluate('document.activeElement.parentElement.id')}']")


def choose(within, label, value):
    within.get_by_label(label, exact=True).select_option(value)
    settled(within.page)


def test_from_a_spreadsheet_with_a_title_to_a_latex_table(page, tmp_path):
    book = openpyxl.Workbook()
    lines = [[row["text"], ["no", "yes"][row["label"]]] for row in samples.rows(120, seed=11)]
    for row in [["Lines that I collected in the spring"], [], ["Line", "Funny"], *lines]:
        book.active.append(row)
    book.save(tmp_path / "spring.xlsx")
    page.goto("/upload")
    page.set_input_files("#file", tmp_path / "spring.xlsx")
    press(page, "Upload and preview")
    press(page, "Import")
    expect(page.locator("main")).to_contain_text("120 examples; 60 jokes")
    press(page, "Open the dataset")
    press(page, "New experiment")

    svm = add(page, "svm")
    choose(svm, "Feature 2", "")
    choose(svm, "Feature 1", "letters")
    choose(svm, "Sweep: option 1", "C")
    svm.get_by_label("Sweep: values 1").fill("0.1, 10")
    bert = add(page, "bert")
    for label, value in {"Name": "small BERT", "Model": samples.SMALL_BERT, "Epochs": "1"}.items():
        bert.get_by_label(label, exact=True).fill(value)
    page.get_by_label("A fixed test set").check()
    settled(page)
    stack = add(page, "stack")
    expect(stack.get_by_label("Member 4")).to_have_value("small BERT")
    press(page, "Claim that a system beats others")
    claim = page.get_by_role("group", name="Claim 1")
    claim.get_by_label("Majority").check()
    claim.get_by_label("TF-IDF").uncheck()
    press(page, "Claim that a feature is higher in jokes")
    page.get_by_role("group", name="Claim 2").get_by_label("In your words").fill("Jokes are longer")
    page.get_by_label("Name of the experiment").fill("spring")
    expect(page.locator("#summary")).to_contain_text("5 systems and 4 controls")
    expect(page.locator("#toml")).to_be_hidden()
    press(page, "Queue the experiment")

    expect(page.locator("h1")).to_contain_text(re.compile("spring.*done", re.DOTALL))
    for text in ("stack beats Majority", "Jokes are longer"):
        expect(page.get_by_role("row", name=text)).to_contain_text(re.compile("supported|contradicted"))
    press(page, "Export")
    press(page, "A table for a paper…")
    with page.expect_download() as waiting:
        press(page, "Download")
    table = waiting.value.path().read_text()
    for row in ("TF-IDF", "svm (C=0.1)", "svm (C=10)", "small BERT", "stack"):
        assert re.search(rf"^\s*{re.escape(row)} & .*\d\.\d\d", table, re.MULTILINE), table
    assert "\\toprule" in table


def test_enter_does_not_queue_and_the_toml_and_the_fields_follow_each_other(page, texts):
    page.goto(f"/experiments/new?dataset={texts}")
    name, toml = page.get_by_label("Name of the experiment"), page.locator("#toml")
    name.fill("entered")
    name.press("Enter")
    expect(toml).to_have_value(re.compile('name = "entered"'))
    expect(name).to_be_focused()
    page.get_by_text("The same spec as TOML").click()
    toml.fill(toml.input_value() + "C = 4  # typed\n")
    toml.blur()
    expect(page.get_by_label("Cost of an error, C")).to_have_value("4")
    expect(toml).to_have_value(re.compile("# typed"))
    toml.fill("[broken")
    toml.blur()
    press(page, "Discard it, and use the fields")
    expect(toml).to_have_value(re.compile('name = "entered"'))


def test_typing_is_not_disturbed_by_a_late_answer(page, texts):
    page.goto(f"/experiments/new?dataset={texts}")
    held = []
    page.route("**/experiments/new", lambda route: held.append(route), times=1)
    with page.expect_request("**/experiments/new"):
        page.get_by_label("Cross-validation").check()
    page.get_by_label("Another system").select_option("boosting")
    page.get_by_label("Name of the experiment").fill("half ty")
    held[0].continue_()
    expect(page.get_by_label("Folds", exact=True)).to_be_visible()
    page.keyboard.type("ped")
    expect(page.get_by_label("Name of the experiment")).to_have_value("half typed")
    expect(page.get_by_label("Another system")).to_have_value("boosting")


def test_a_new_sign_in_keeps_what_was_typed(page, lab, texts, faults):
    page.goto(f"/experiments/new?dataset={texts}")
    add(page, "bert").get_by_label("Epochs", exact=True).fill("7")
    page.context.clear_cookies()
    page.get_by_label("Epochs", exact=True).blur()
    page.get_by_label("Token").fill(lab.token)
    press(page, "Sign in")
    expect(page.get_by_label("Epochs", exact=True)).to_have_value("7")
    faults[:] = [fault for fault in faults if "401" not in str(fault)]


def test_back_brings_the_form_back_and_queue_after_a_cancel_makes_a_new_run(page, texts, tmp_path):
    page.goto(f"/experiments/new?dataset={texts}")
    svm = add(page, "svm")
    choose(svm, "Feature 2", "")
    choose(svm, "Feature 1", "letters")
    svm.get_by_text("Settings of letters").click()
    svm.get_by_label("Gate").fill(str(tmp_path / "log"))
    addresses = []
    for _ in range(2):
        press(page, "Queue the experiment")
        press(page, "Cancel")
        expect(page.locator("h1")).to_contain_text("cancelled")
        addresses.append(page.url)
        while "/new" not in page.url:
            page.go_back()
        expect(page.get_by_label("Gate")).to_have_value(str(tmp_path / "log"))
    assert addresses[0] != addresses[1]


def test_no_click_is_lost_while_the_form_refreshes(page, texts):
    page.goto(f"/experiments/new?dataset={texts}")
    add(page, "linear")
    held = []
    page.route("**/experiments/new", lambda route: held.append(route), times=3)
    browsing.press(page, "Remove TF-IDF")
    browsing.press(page, "Duplicate linear")
    page.get_by_label("Another system").select_option("boosting")
    browsing.press(page, "Add the system")
    page.get_by_label("Another system").select_option("ridge")
    press(page, "Add the system")
    methods = re.findall(r'method = "(\w+)"', page.locator("#toml").input_value())
    assert methods == ["linear", "linear", "boosting", "ridge"]
