"""Wind farms in storms, under limits, and with broken meters and feeds."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from meltemi_models.basics.periods import DAY, HOUR
from meltemi_models.data.cleaning import Flag
from meltemi_models.data.outages import Outage
from meltemi_models.data.series import Series
from meltemi_models.data.weather_runs import Runs
from meltemi_models.forecasts.forecast import MASSES
from meltemi_models.synthetic import synthetic
from support.plants import (
    NOW,
    WIND,
    altered,
    band,
    codes,
    notes,
    scaled,
    tomorrow,
    tomorrow_of,
    trained,
    with_plan,
    with_readings,
    with_weather,
)  # fmt: skip

DAY_AHEAD = tomorrow_of(WIND)


def blowing(history, speed):
    return with_weather(history, lambda table: table * speed / np.hypot(*table.T)[:, None], DAY_AHEAD.start)


@cache
def farm():
    """It has no anemometer, and a fair wind tomorrow."""
    return blowing(with_readings(synthetic(WIND, NOW, 120), wind_speed=None), 11)


@cache
def model():
    return trained(farm(), 6)


@cache
def usual():
    return tomorrow(farm(), model())


def test_turbines_cut_out_in_a_storm_that_they_have_never_seen():
    made = tomorrow(blowing(farm(), 32), model())
    assert (made.status, codes(made)) == ("degraded", {"unfamiliar_input", "cut_out"})
    assert made.forecast.value.max() < 1
    assert 8 < tomorrow(blowing(farm(), 25), model()).forecast.value.mean() < 18


def test_the_cut_out_is_the_setting_unless_the_farms_own_storms_say_otherwise():
    sturdy = replace(farm(), site=WIND.changed(cut_out_speed=40))
    assert tomorrow(blowing(sturdy, 30), trained(sturdy)).forecast.value.min() > 20
    start = NOW - 40 * DAY
    rows = (farm().runs.times >= start) & (farm().runs.times < start + DAY)
    storm = replace(farm(), runs=replace(farm().runs, values=np.where(rows[:, None], 31 / 2**0.5, farm().runs.values)))
    rode_it_out = altered(storm, "power", lambda *_: 29, start, start + DAY)
    assert tomorrow(blowing(rode_it_out, 28), trained(rode_it_out)).forecast.value.min() > 20


def test_availability_scales_the_distribution_and_a_cap_cuts_it():
    def during(**limit):
        return tomorrow(replace(farm(), outages=[Outage(DAY_AHEAD.start, DAY_AHEAD.end, 0, **limit)]), model())

    half, capped = during(available=0.5), during(capacity=20)
    np.testing.assert_allclose(half.forecast.quantiles, usual().forecast.quantiles / 2)
    np.testing.assert_allclose(capped.forecast.quantiles, np.minimum(usual().forecast.quantiles, 20))
    for made in (half, capped):
        np.testing.assert_allclose(made.forecast.value, made.forecast.quantiles @ MASSES)
        np.testing.assert_allclose(made.forecast.extras["potential"], usual().forecast.value)
        assert (made.status, codes(made)) == ("ok", {"limited"})


def test_a_plan_holds_from_row_to_row_and_its_last_row_for_one_of_its_steps():
    history = with_plan(farm(), "setpoint", NOW - 3 * DAY + HOUR * np.arange(2), [1, 1])
    history = with_plan(history, "setpoint", DAY_AHEAD.start + 4 * HOUR * np.arange(1, 4), [2, 30, 3])
    made = tomorrow(history, model()).forecast
    limits = np.repeat([np.inf, 2, np.inf, 3, np.inf, np.inf], 4)
    np.testing.assert_allclose(made.value, np.minimum(usual().forecast.value, limits), rtol=0.01)
    assert (np.isfinite(made.extras["potential"]) == np.isfinite(limits)).all()


@pytest.mark.parametrize(("name", "free", "held"), [("setpoint", 30, 12), ("available", 1, 0.4)])
def test_the_model_learns_the_potential_and_only_a_plan_limits_the_future(name, free, held):
    times = farm().readings["power"].times
    limit = np.where((NOW - times - 1) // DAY % 3 == 0, held, free) * 1.0
    apply = np.minimum if name == "setpoint" else np.multiply
    history = with_readings(
        altered(farm(), "power", lambda power, _: apply(power, limit)), **{name: Series(times, limit)}
    )
    made = tomorrow(history, method := trained(history))
    assert made.forecast.value.mean() == pytest.approx(usual().forecast.value.mean(), rel=0.06)
    assert (made.status, codes(made)) == ("ok", {"limit_unplanned"})
    planned = tomorrow(with_plan(history, name, DAY_AHEAD.starts, [held] * 24), method)
    np.testing.assert_allclose(planned.forecast.quantiles, apply(made.forecast.quantiles, held))
    np.testing.assert_allclose(planned.forecast.value, planned.forecast.quantiles @ MASSES)
    assert codes(planned) == {"limited"}


def test_an_outage_that_has_just_ended_is_forgotten():
    made = tomorrow(replace(scaled(farm(), 0, 3), outages=[Outage(NOW - 3 * DAY, NOW, 0, capacity=0)]), model())
    assert (made.status, codes(made)) == ("ok", set())
    assert made.forecast.value.mean() == pytest.approx(usual().forecast.value.mean(), rel=0.05)


@pytest.mark.parametrize("days", [3, 14])
def test_a_dead_meter_is_told_from_the_forecast_wind_and_is_not_learnt(days):
    history = scaled(farm(), 0, days)
    made = tomorrow(history, trained(history))
    assert set(history.flags("power")[-24 * days :]) == {Flag.STANDSTILL}
    assert (made.status, codes(made)) == ("degraded", {"standstill"})
    assert made.forecast.value.mean() == pytest.approx(usual().forecast.value.mean(), rel=0.15)


@pytest.mark.parametrize("days_ago", [0, 12])
def test_a_farm_that_has_outgrown_its_capacity_says_so(days_ago):
    history = scaled(farm(), 2, 10)
    made = tomorrow(history, trained(history, days_ago))
    assert (made.status, "capacity" in notes(made)) == ("degraded", True)


@pytest.mark.parametrize(("days", "days_ago"), [(-0.5, 6), (3, 6), (20, 0), (50, 0)])
def test_a_feed_that_changes_to_kilometres_an_hour_is_named(days, days_ago):
    history = with_weather(blowing(farm(), 4), lambda table: 3.6 * table, NOW - days * DAY)
    made = (
        tomorrow(history, trained(history, days_ago))
        if days > 0
        else tomorrow(with_weather(farm(), lambda table: 3.6 * table, NOW), model())
    )
    assert (made.status, "wind_" in notes(made)) == ("degraded", True)
    assert days < 0 or band(made) > 5


@pytest.mark.parametrize(("days", "days_ago"), [(2, 6), (50, 60), (50, 0)])
def test_a_wind_that_moves_to_another_height_carries_on(days, days_ago):
    runs = farm().runs
    later = (runs.issued >= NOW - days * DAY)[:, None]
    table = np.hstack([np.where(later, np.nan, runs.values), np.where(later, 1.026 * runs.values, np.nan)])
    history = replace(farm(), runs=replace(runs, values=table, names=(*runs.names, "wind_u_120m", "wind_v_120m")))
    made = tomorrow(history, trained(history, days_ago))
    assert (made.status, made.forecast.value.mean()) == ("ok", pytest.approx(usual().forecast.value.mean(), rel=0.08))


def test_a_calm_does_not_end_a_standstill():
    history = altered(
        scaled(synthetic(WIND, NOW, 60), 0, 3), "wind_speed", lambda speed, _: 0.1 * speed, NOW - 5 * HOUR
    )
    assert "standstill" in codes(tomorrow(replace(history, runs=Runs()), None))
