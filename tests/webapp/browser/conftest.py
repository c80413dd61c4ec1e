import pytest

from tests import browsing


@pytest.fixture(scope="package")
def chromium():
    """One for the tests of this folder. No other may run meanwhile, since Playwright holds the event loop."""
    if not browsing.CHROMIUM:
        pytest.skip("there is no chromium on PATH")
    with browsing.browser() as browser:
        yield browser


@pytest.fixture
def faults():
    """The page's console errors, and its requests to other origins. Any that a test leaves here fails it."""
    return []


@pytest.fixture
def page(chromium, lab, faults):
    page = browsing.open_page(chromium, lab, faults)
    yield page
    page.context.close()
    assert faults == []
