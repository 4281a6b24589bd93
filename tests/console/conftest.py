import pytest

from support.processes import ADMIN_KEY, Installation


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Installation(tmp_path_factory.mktemp("console")) as installation:
        yield installation


@pytest.fixture(scope="module")
def api(service):
    return service.serve()


@pytest.fixture
def visit(api, page):
    """Opens a path in the browser, after signing in by keyboard. No page may have had a script error."""

    def opened(path="/", key=ADMIN_KEY):
        page.goto(f"{api.base_url}{path}")
        if "/login" in page.url:
            page.get_by_label("Key").press_sequentially(key)
            with page.expect_navigation():
                page.keyboard.press("Enter")
        return page

    yield opened
    assert page.faults == []
