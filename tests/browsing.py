"""A signed-in Chromium, which keeps a list of all that went wrong on its pages."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def browser():
    expect.set_options(timeout=180_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-quic", "--disable-gpu"])


def open_page(chromium, lab, faults, **options):
    page = chromium.new_context(base_url=lab.url, **options).new_page()
    page.set_default_timeout(180_000)
    origins = (f"{lab.url}/", f"blob:{lab.url}/", "data:")
    page.on("request", lambda request: request.url.startswith(origins) or faults.append(request.url))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", faults.append)
    page.goto(f"/login?token={lab.token}")
    return page


def press(page, name):
    page.get_by_role("button", name=name, exact=True).or_(page.get_by_role("link", name=name, exact=True)).first.click()


def downloaded(page, name):
    with page.expect_download() as waiting:
        press(page, name)
    return waiting.value.path().read_bytes()
