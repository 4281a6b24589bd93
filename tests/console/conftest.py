import pytest

from support.processes import ADMIN_KEY, Installation

MORNING = 1_792_818_000  # 08:00 in Athens on 2026-10-24, the day before the autumn clock change


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    with Installation(tmp_path_factory.mktemp("console")) as installation:
        installation.set_clock(MORNING)
        yield installation


@pytest.fixture(scope="session")
def api(service):
    return service.serve()


@pytest.fixture
def visit(api, page):
    """Opens a path in the browser, after signing in by keyboard. No page may have had a script error."""

    def opened(path="/", key=ADMIN_KEY):
        page.goto(f"{api.base_url}{path}")
        if "/login" in page.url:
            page.get_by_label("Key").fill(key)
            with page.expect_navigation():
                page.keyboard.press("Enter")
        return page

    yield opened
    assert page.faults == []
