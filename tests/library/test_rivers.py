"""Rivers that answer to rain, snow and upstream gauges."""

import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from meltemi_models.basics.errors import BadRequestError
from meltemi_models.basics.periods import DAY, HOUR, year_angle
from meltemi_models.data.history import History
from meltemi_models.data.series import Series
from meltemi_models.data.weather_runs import Runs
from meltemi_models.features.filters import linear_reservoir
from meltemi_models.forecasts.scenarios import with_scenario
from meltemi_models.issuing import issue
from meltemi_models.kinds.inflow.auto import InflowAuto
from meltemi_models.site import Site
from meltemi_models.training import train
from support.plants import altered, codes, with_readings

DAILY = Site(kind="inflow", timezone="UTC", resolution="P1D", unit="m3/s", latitude=46)
NOW = DAILY.clock.parse("2026-03-01")
WEEKS = DAILY.grid.covering(NOW, NOW + 14 * DAY)


def flow_from(water, step):
    """20 m3/s for each mm a day, half through a store of two days and half through one of thirty."""
    return sum(10 * DAY / step * linear_reservoir(water, days * DAY / step) for days in (2, 30))


def river(site=DAILY, days=1500, coldest=8):
    period, random = site.grid.covering(NOW - days * DAY, NOW), np.random.default_rng(1)
    showers = random.exponential(8, days) * (random.random(days) < 0.35)
    rain = showers.repeat(DAY // site.step) * site.step / DAY
    degrees = coldest + 10 - 10 * np.cos(year_angle(period.middles) - 0.5) + random.normal(0, 1, len(period))
    pack, water = 0, np.empty(len(period))
    for n, (fallen, warmth) in enumerate(zip(rain, degrees, strict=True)):
        water[n] = min(pack + fallen, fallen + 3 * warmth) if warmth > 0 else 0
        pack += fallen - water[n]
    flow = (5 + flow_from(water, site.step)) * np.exp(random.normal(0, 0.01, len(period)))
    columns = {"inflow": flow, "precipitation": rain, "temperature": degrees}
    return History.known_at(NOW, site, {name: Series(period.starts, values) for name, values in columns.items()})


@cache
def fitted(**settings):
    return river(**settings), InflowAuto().fit(river(**settings))


def with_rain(history, rain):
    times = NOW + history.site.step * np.arange(len(rain))
    columns = {"precipitation": np.array(rain, float), "temperature": np.full(len(rain), 9.0)}
    return replace(history, runs=Runs().plus(np.full(len(rain), NOW), times, columns))


def test_forecast_rain_raises_the_river_by_most_of_what_it_would_bring():
    history, method = fitted()
    storm = np.array([0, 40, *[0] * 12])
    dry, wet = (method.predict(with_rain(history, rain), WEEKS) for rain in (0 * storm, storm))
    assert 0.55 < (wet.value - dry.value).sum() / flow_from(storm, DAY).sum() < 1.1
    assert (wet.value - dry.value).argmax() == 1
    assert not wet.reasons


def test_a_storm_in_a_scenario_counts_in_full():
    history, method = fitted()
    calm, storm = with_rain(history, np.zeros(14)), np.array([*[0] * 8, 40, *[0] * 5], float)
    supposed = with_scenario(calm, method, WEEKS.starts, {"precipitation": storm}, {})
    added = method.predict(supposed, WEEKS).value - method.predict(calm, WEEKS).value
    np.testing.assert_allclose(added, flow_from(storm, DAY), rtol=0.3, atol=3)


@pytest.mark.parametrize("forecast_days", [0, 5, 14])
def test_more_rain_never_lowers_the_volume(forecast_days):
    history, method = fitted(coldest=-8)
    random, season = np.random.default_rng(0), DAILY.grid.covering(NOW, NOW + 100 * DAY)
    history = with_rain(history, random.exponential(3, forecast_days))

    def volume(rows, scales):
        return method.predict(with_scenario(history, method, WEEKS.starts, rows, scales), season).value.sum()

    by_scale = [volume({}, {"precipitation": scale}) for scale in (0, 0.5, 1, 1.01, 2, 10)]
    rains = np.cumsum(random.exponential(5, (8, 14)) * (random.random((8, 14)) < 0.3), axis=0)
    assert min(np.diff(by_scale)) > 0
    assert min(np.diff([volume({"precipitation": rain}, {}) for rain in rains])) >= 0
    assert by_scale[2] == pytest.approx(method.predict(history, season).value.sum())


def test_the_snow_that_lies_today_shapes_the_spring():
    history, method = fitted(coldest=-8)
    spring, winter = DAILY.grid.covering(NOW, NOW + 120 * DAY), NOW - 45 * DAY
    snowy = altered(history, "precipitation", lambda rain, _: rain + 4, winter)
    usual, more = (method.predict(each, spring) for each in (history, snowy))
    assert (more.value - usual.value).sum() == pytest.approx(45 * 4 * 20, rel=0.3)
    assert (more.value - usual.value)[:10].sum() < 100
    assert [reason.code for reason in usual.reasons] == ["past_years_weather"]
    assert not usual.degraded


def test_a_river_that_is_used_to_a_rain_forecast_misses_it():
    history = river(days=200)
    rain = history.readings["precipitation"]
    history = replace(history, runs=Runs().plus(rain.times - DAY, rain.times, {"precipitation": rain.values}))
    trained = train(InflowAuto(), history)
    made = issue(trained.method, history, WEEKS)
    assert trained.details["inputs"] == ["precipitation", "temperature"]
    assert (made.status, "lacks_weather" in codes(made)) == ("degraded", True)


@pytest.mark.parametrize(("resolution", "unit", "factor"), [("PT1H", "m3/s", 1), ("PT15M", "m3", 900)])
def test_rain_raises_a_river_in_hours_and_in_quarter_hours(resolution, unit, factor):
    site = DAILY.changed(resolution=resolution, unit=unit)
    history = altered(river(site, days=120), "inflow", lambda flow, _: flow * factor)
    method, period = InflowAuto().fit(history), site.grid.covering(NOW, NOW + 2 * DAY)
    storm = np.where(period.starts >= NOW + DAY, 20 * site.step / DAY, 0)
    dry, wet = (method.predict(with_rain(history, rain), period) for rain in (0 * storm, storm))
    assert dry.value[0] == pytest.approx(history.target[-1], rel=0.05)
    assert 0.5 < (wet.value - dry.value)[-1] / factor / flow_from(storm, site.step)[-1] < 1.2


def test_a_wave_at_an_upstream_gauge_arrives_after_its_travel_time():
    site = DAILY.changed(resolution="PT1H")
    times = site.grid.covering(NOW - 100 * DAY, NOW).starts
    upstream = 50 * np.exp(1.5 * linear_reservoir(np.random.default_rng(0).normal(size=len(times) + 6), 20))
    upstream[-3:] *= 1.3
    readings = {"inflow": Series(times, 2 * upstream[:-6]), "streamflow_dam": Series(times, upstream[6:])}
    history, period = History.known_at(NOW, site, readings), site.grid.covering(NOW, NOW + 6 * HOUR)
    method = InflowAuto().fit(history)
    np.testing.assert_allclose(method.predict(history, period).value, 2 * upstream[-6:], rtol=0.06)

    silent = with_readings(history, streamflow_dam=readings["streamflow_dam"][:-24])
    assert method.predict(silent, period).degraded
    with pytest.raises(BadRequestError, match="uses no forecast of this variable"):
        with_scenario(history, method, times[:0], {}, {"streamflow_dam": 2})


def test_a_net_inflow_that_is_sometimes_negative_keeps_its_level():
    history = altered(river(days=300), "inflow", lambda flow, _: flow - 40)
    forecast = InflowAuto().fit(history).predict(with_rain(history, np.zeros(14)), WEEKS)
    rain = np.append(history.readings["precipitation"].values, 0)
    assert forecast.value[0] == pytest.approx(flow_from(rain, DAY)[-1] - 35, abs=8)


def test_a_monthly_river_takes_no_rain():
    assert not InflowAuto().takes(DAILY.changed(resolution="P1M"), "precipitation")
    assert InflowAuto().takes(DAILY, "precipitation_hill")


def test_the_stores_run_where_no_folder_can_hold_their_compiled_code():
    program = (
        "from numba.core.caching import CacheImpl; CacheImpl._locator_classes = []\n"
        "from meltemi_models.features.stores import _snow; print(_snow(10.0, 0.0, 2.0, 0.0, 0.0, 3.0))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "(4.0, 6.0)\n"
