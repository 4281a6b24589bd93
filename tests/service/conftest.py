import pytest

from meltemi_models.synthetic import SITES, synthetic
from support.processes import Installation

NOW = 1_792_818_000  # 08:00 in Athens on 2026-10-24, the day before the autumn clock change


@pytest.fixture(scope="session")
def service(tmp_path_factory, new_database):
    with Installation(tmp_path_factory.mktemp("service"), new_database()) as installation:
        installation.set_clock(NOW)
        yield installation


@pytest.fixture(scope="session")
def api(service):
    return service.serve()


@pytest.fixture
def asset(api):
    """The path of a new quarter-hourly load asset in Athens, with no data."""
    return api.new_asset(SITES["load"])


@pytest.fixture
def history():
    return synthetic(SITES["load"], NOW, 40)


@pytest.fixture
def fed(api, asset, history):
    """The same, with 40 days of readings and weather."""
    api.push(asset, history)
    return asset


@pytest.fixture
def farm(api):
    """The path of a new hourly wind farm with 40 days of data, and no model."""
    path = api.new_asset(SITES["wind"])
    api.push(path, synthetic(SITES["wind"], NOW, 40))
    return path
