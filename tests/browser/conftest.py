import pytest

from tests.support import browser as support


# Playwright keeps an event loop running on this thread, which must be gone before other tests run.
@pytest.fixture(scope="module")
def browser():
    with support.chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with support.watched_page(browser) as page:
        yield page


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    with support.JupyterLab(tmp_path_factory.mktemp("lab")) as server:
        yield server
