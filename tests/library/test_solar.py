"""Solar plants: the sun's path, what is and is not a fault, and forecasts of plants of every build."""

import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pvlib
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meltemi_models.basics.periods import DAY, HOUR, YEAR
from meltemi_models.data.cleaning import Flag
from meltemi_models.data.mistakes import likely_mistakes
from meltemi_models.data.outages import Outage
from meltemi_models.data.series import Series
from meltemi_models.data.sun import Sun
from meltemi_models.data.weather_runs import Runs
from meltemi_models.issuing import issue
from meltemi_models.kinds.solar.panel import Panel, Sky
from meltemi_models.scores import Outcomes, score
from meltemi_models.synthetic import SITES, synthetic
from support.plants import NOW, altered, codes, notes, scaled, tomorrow, trained, with_plan, with_readings, with_weather

SOLAR = SITES["solar"]
MIDNIGHT = NOW - 12 * HOUR


@cache
def plant(days=60, **changes):
    return synthetic(SOLAR.changed(**changes), NOW, days)


@cache
def model():
    return trained(plant())


@cache
def sunny(mount="fixed"):
    """Under a clear sky, so that what the plant will give is known."""
    times, runs = plant().readings["power"].times, plant().runs
    period = SOLAR.grid.covering(times[0], runs.times[-1] + 1)
    sun = Sun.over(SOLAR, period)
    share = Panel(30, 180, 0.9, mount).unclipped(Sky(sun, sun.clear, np.full(len(period), 10.0)).light())
    columns = {"radiation": sun.clear[SOLAR.grid.number(runs.times) - period.first], "temperature": runs.times * 0 + 10}
    history = replace(plant(), runs=Runs.merge([(runs.issued, runs.times, columns)]))
    return with_readings(history, power=Series(times, 60 * share[: len(times)]))


@cache
def sunny_model():
    return trained(sunny(), days_ago=8)


def yesterday(history):
    return history.readings["power"].between(MIDNIGHT - DAY, MIDNIGHT).values


def flags_of(history):
    return {Flag(flag) for flag in history.flags("power")} - {Flag.NONE}


def elevation(site, instants):
    times = pd.to_datetime(instants, unit="s", utc=True)
    return pvlib.solarposition.spa_python(times, site.latitude, site.longitude).elevation.to_numpy()


@settings(max_examples=30)
@given(st.floats(-90, 90), st.floats(-180, 180), st.integers(NOW - 30 * YEAR, NOW + 30 * YEAR))
def test_the_sun_is_where_the_almanac_has_it(latitude, longitude, moment):
    site = SOLAR.changed(latitude=latitude, longitude=longitude, resolution="PT15M")
    period = site.grid.covering(moment, moment + DAY)
    np.testing.assert_allclose(90 - Sun.over(site, period).zenith[:, 0], elevation(site, period.middles), atol=0.5)


def test_a_solar_asset_needs_its_place():
    with pytest.raises(ValueError, match="longitude"):
        SOLAR.changed(longitude=None)


def test_the_service_starts_without_pvlib():
    check = "import sys, meltemi.server; sys.exit('pvlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


@pytest.mark.parametrize("has_weather", [True, False])
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"unit": "kWh", "resolution": "PT15M", "capacity": 250},
        {"latitude": -33.9, "longitude": 151.2, "timezone": "Australia/Sydney"},
        {"latitude": 69.7, "longitude": 19.0},
        {"latitude": -77.8, "longitude": 166.7},
    ],
    ids=["Athens", "energy", "southern", "midnight sun", "polar night"],
)
def test_output_is_zero_at_night_and_never_above_capacity(changes, has_weather):
    history = plant(20, **changes) if has_weather else replace(plant(20, **changes), runs=Runs())
    site, made = history.site, tomorrow(history, trained(history))
    assert made.status == "ok", notes(made)
    for forecast in (made.forecast, made.baseline):
        heights = elevation(site, forecast.period.edges)
        table = np.column_stack([forecast.value, forecast.quantiles])
        assert not table[np.maximum(heights[1:], heights[:-1]) < -0.5].any()
        assert (forecast.value[np.minimum(heights[1:], heights[:-1]) > 5] > 0).all()
        assert 0 <= table.min() <= table.max() <= site.capacity


def test_nights_and_clipping_are_no_faults():
    clipped = altered(plant(), "power", lambda values, _: np.where(values > 0, np.minimum(values, 35), -0.05))
    assert flags_of(clipped) == set()
    made = tomorrow(clipped, trained(clipped))
    assert made.status == "ok"
    assert made.forecast.quantiles.max() == pytest.approx(35)


def test_a_meter_that_is_dead_by_day_is_told_and_not_followed():
    dead = scaled(plant(), 0, days=3)
    assert flags_of(dead) == {Flag.STANDSTILL}
    made = tomorrow(dead, model())
    assert (made.status, codes(made)) == ("degraded", {"standstill"})
    assert made.forecast.value.sum() == pytest.approx(tomorrow(plant(), model()).forecast.value.sum(), rel=0.1)
    assert not made.forecast.quantiles[:4].any()


def test_a_meter_that_sticks_at_noon_is_no_clipping():
    stuck = altered(plant(), "power", lambda values, _: values[0], NOW - 5 * DAY, NOW - 4 * DAY)
    assert flags_of(stuck) == {Flag.STUCK}
    assert np.count_nonzero(stuck.flags("power")) == 23


def test_a_logger_that_sleeps_at_night_is_not_stale():
    power = plant().readings["power"]
    history = with_readings(plant(), power=power[power.values > 0]).at(MIDNIGHT + 6 * HOUR)
    assert tomorrow(history, model()).status == "ok"
    assert "stale_readings" in codes(tomorrow(replace(history, now=NOW), model()))


def test_readings_on_the_wrong_clock_are_told():
    power = plant().readings["power"]
    made = tomorrow(with_readings(plant(), power=Series(power.times - 5 * HOUR, power.values)), None)
    assert "comes at night" in notes(made)


def test_availability_scales_the_output_and_a_setpoint_caps_it():
    free = tomorrow(plant(), model()).forecast
    halved = tomorrow(replace(plant(), outages=[Outage(NOW, NOW + 2 * DAY, 0, available=0.5)]), model()).forecast
    np.testing.assert_allclose(halved.value, free.value / 2)
    np.testing.assert_allclose(halved.ceiling, free.ceiling / 2)
    capped = tomorrow(with_plan(plant(), "setpoint", [NOW, NOW + DAY], [20, 20]), model()).forecast
    assert capped.quantiles.max() == capped.ceiling.max() == 20
    np.testing.assert_allclose(capped.extras["potential"], free.value)


def test_bands_are_judged_by_daylight():
    forecast = tomorrow(plant(), model()).forecast
    outcomes = Outcomes.of(forecast, NOW, 1.1 * forecast.quantiles[:, -1], forecast.value)
    assert score(outcomes, SOLAR)["coverage80"] == 0


def test_the_panel_is_learnt_unless_it_is_given():
    built = plant(tilt=40, azimuth=230)
    learnt = trained(replace(built, site=SOLAR)).details()["panel"]
    assert (learnt["tilt"], learnt["azimuth"]) == (pytest.approx(40, abs=6), pytest.approx(230, abs=8))
    told = trained(replace(built, site=SOLAR.changed(tilt=35, azimuth=220))).details()["panel"]
    assert (told["tilt"], told["azimuth"]) == (35, 220)


@pytest.mark.parametrize("mount", ["east-west", "tracking"])
def test_other_mounts_are_told_from_a_fixed_one(mount):
    method = trained(sunny(mount))
    assert method.details()["panel"]["mount"] == mount
    np.testing.assert_allclose(tomorrow(sunny(mount), method).forecast.value, yesterday(sunny(mount)), atol=2)


@pytest.mark.parametrize(("factor", "days"), [(0.6, 5), (0.2, 3)])
def test_a_part_that_has_failed_is_followed_within_days(factor, days):
    made = tomorrow(scaled(sunny(), factor, days), sunny_model())
    assert (made.status, codes(made)) == ("degraded", {"level_changed"})
    assert made.forecast.quantiles[:, 5].sum() == pytest.approx(factor * yesterday(sunny()).sum(), rel=0.06)


def test_a_plant_that_has_grown_within_its_capacity_is_followed():
    grown = scaled(sunny(), 0.5, days=99, until=NOW - 4 * DAY)
    made = tomorrow(grown, trained(grown, days_ago=6))
    assert made.forecast.quantiles[:, 5].sum() == pytest.approx(yesterday(sunny()).sum(), rel=0.08)


def test_snow_is_no_fault_and_lies_until_a_thaw():
    frozen = with_weather(scaled(sunny(), 0, days=3), lambda table: table * [1, -0.5], since=NOW - 5 * DAY)
    thawing = with_weather(frozen, lambda table: table * [1, -2], since=NOW)
    assert flags_of(frozen) == set()
    lying, melting = (tomorrow(each, sunny_model()) for each in (frozen, thawing))
    assert "as under snow" in notes(lying)
    assert not lying.forecast.quantiles[:, 5].any()
    assert melting.forecast.quantiles[:, 5].sum() == pytest.approx(yesterday(sunny()).sum(), rel=0.1)


def test_a_dip_to_one_value_is_curtailment_and_no_stuck_meter():
    held = altered(sunny(), "power", lambda values, _: 20, NOW - DAY - HOUR, NOW - DAY + 3 * HOUR)
    assert flags_of(held) == {Flag.CURTAILED}


def test_the_last_reading_moves_the_next_hours_and_not_tomorrow():
    clouded, period = scaled(plant(), 0.3, days=1 / 24), SOLAR.grid.covering(NOW, NOW + 2 * DAY)
    usual, dull = (issue(model(), each, period).forecast.value for each in (plant(), clouded))
    assert dull[0] < 0.85 * usual[0]
    assert dull[24] == pytest.approx(usual[24], rel=0.05)


def test_a_days_energy_is_whole_though_the_logger_slept():
    power, daily = plant().readings["power"], SOLAR.changed(resolution="P1D", unit="MWh", capacity=24 * 60)
    history = replace(with_readings(plant(), power=power[power.values > 0]), site=daily)
    assert history.target[-1] == pytest.approx(yesterday(plant()).sum(), rel=1e-3)


def test_radiation_that_turns_into_kilowatts_is_told():
    made = tomorrow(with_weather(plant(), lambda table: table * [0.001, 1], since=NOW), model())
    assert "It must be in W/m²" in notes(made)


def test_times_that_mark_the_ends_of_hours_are_told():
    power = plant().readings["power"]
    [mistake] = likely_mistakes(with_readings(plant(), power=Series(power.times + HOUR, power.values)))
    assert "later than the sun's" in mistake.message
    assert not list(likely_mistakes(plant(tilt=60, azimuth=270)))


def test_the_nights_of_lost_days_are_no_readings():
    power, lost = plant().readings["power"], SOLAR.grid.covering(NOW - 9 * DAY, NOW - 6 * DAY)
    history = with_readings(plant(), power=power[(power.times < lost.start) | (power.times >= lost.end)])
    assert np.isnan(history.measured("power", lost)).all()
