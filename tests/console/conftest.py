import pytest

from meltemi_models.synthetic import SITES, synthetic
from support.processes import ADMIN_KEY, Installation, name_of

MORNING = 1_792_818_000  # 08:00 in Athens on 2026-10-24, the day before the autumn clock change


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    with Installation(tmp_path_factory.mktemp("console")) as installation:
        installation.set_clock(MORNING)
        yield installation


@pytest.fixture(scope="session")
def api(service):
    return service.serve()


@pytest.fixture(scope="session")
def trained(api, service):
    made = {}
    for kind, days in (("wind", 30), ("aquifer", 900)):
        made[kind] = api.new_asset(SITES[kind])
        api.push(made[kind], synthetic(SITES[kind], service.now, days))
        api.train(made[kind])
    members = {name_of(made["wind"]): 2}
    return made | {"portfolio": api.new_asset(SITES["wind"].changed(kind="portfolio"), members=members)}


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
