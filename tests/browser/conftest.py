import pytest

from support.jupyter import Lab, chromium


@pytest.fixture(scope="session")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def lab(browser, tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("lab"))
    yield lab
    lab.close()


@pytest.fixture
def show(notebook):
    """`Notebook.show`, for the `notebook` of the test's own file."""
    notebook.page.locator(".jp-CodeCell .jp-InputPrompt").first.click()
    yield notebook.show
    assert notebook.faults == []
