"""What is particular to each kind's default model."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest

from meltemi_models.basics.periods import DAY, HOUR
from meltemi_models.catalog import make_method
from meltemi_models.data.series import Series
from meltemi_models.data.weather_runs import Runs
from meltemi_models.forecasts.scenarios import with_scenario
from meltemi_models.issuing import issue
from meltemi_models.kinds.load.lags import LagRule
from meltemi_models.synthetic import DRAWDOWN, SITES, synthetic

NOW = 1_784_000_000
NO_TIMES = np.empty(0, np.int64)


def fitted(history):
    return make_method("auto", history.site).fit(history)


def day_ahead_errors(method, history, days_back):
    site, errors = history.site, []
    for day in NOW // DAY - np.array(days_back):
        period = site.delivery_day(day)
        forecast = issue(method, history.at(site.market.gate_of(day)), period).forecast
        errors.append(np.abs(forecast.value - history.target_in(period)).mean())
    return np.array(errors)


def with_values(history, name, change):
    series = history.readings[name]
    return replace(history, readings={**history.readings, name: Series(series.times, change(series))})


def test_load_follows_a_break_in_level_within_days_and_without_a_retrain():
    history = synthetic(SITES["load"].changed(resolution="PT1H"), NOW, 450)
    broken = with_values(history, "load", lambda load: load.values * np.where(load.times > NOW - 12 * DAY, 0.75, 1))
    method = fitted(history.at(NOW - 30 * DAY))
    errors, usual = (day_ahead_errors(method, each, range(8, 0, -1)).mean() for each in (broken, history))
    assert errors - usual < 0.1 * 0.25 * history.target[-300:].mean()


def test_a_weather_variable_that_disappears_costs_only_its_own_information():
    history = synthetic(SITES["load"].changed(resolution="PT1H"), NOW, 200)
    runs = history.runs
    cloudy = replace(
        history, runs=runs.plus(runs.issued, runs.times, {"cloud_cover": 50 + 40 * np.sin(runs.times / 77_777)})
    )
    period = history.site.delivery_day(NOW // DAY + 1)
    lost, never_had = (issue(fitted(each), history, period) for each in (cloudy, history))
    np.testing.assert_allclose(lost.forecast.quantiles, never_had.forecast.quantiles, rtol=1e-4)
    assert (lost.status, never_had.status) == ("degraded", "ok")
    assert "cloud_cover" in lost.forecast.notes[0]


@pytest.mark.parametrize("kind", ["load", "wind"])
def test_the_next_interval_beats_persistence_with_a_band_that_holds(kind):
    history = synthetic(SITES[kind].changed(resolution="PT1H"), NOW, 200)
    method, span = fitted(history.at(NOW - 50 * DAY)), history.span
    ours, persistence, held = [], [], []
    for back in range(1, 1100, 11):
        period = span.between(span.stop - back, span.stop - back + 1)
        actual, before = history.target[-back], history.target[-back - 1]
        forecast = issue(method, history.at(period.start), period).forecast
        ours.append(forecast.value[0] - actual)
        held.append(forecast.quantiles[0, 1] <= actual <= forecast.quantiles[0, -2])
        persistence.append(before - actual)
    assert np.nanmean(np.square(ours)) < np.nanmean(np.square(persistence))
    assert np.mean(held) == pytest.approx(0.8, abs=0.1)


@pytest.mark.parametrize("kind", ["load", "wind"])
def test_without_old_forecasts_a_model_learns_from_measured_weather_and_says_so(kind):
    history = synthetic(SITES[kind].changed(resolution="PT1H"), NOW, 150)
    past = history.at(NOW - 25 * DAY)
    measured, blind = (
        fitted(replace(past, runs=Runs())),
        fitted(replace(past, runs=Runs(), readings={past.site.target: past.readings[past.site.target]})),
    )
    assert (measured.weather, fitted(past).weather) == ("measured", "forecast")
    with_weather, without = (day_ahead_errors(method, history, range(20, 0, -1)).mean() for method in (measured, blind))
    assert with_weather < 0.8 * without


def test_wind_learns_power_over_the_capacity_then_in_force():
    grown = SITES["wind"].changed(
        capacity=[{"from": "2020-01-01", "value": 10}, {"from": SITES["wind"].clock.text(NOW), "value": 30}]
    )
    period = grown.delivery_day(NOW // DAY + 1)
    histories = [synthetic(site, NOW, 60) for site in (grown, SITES["wind"])]
    small_past, large_past = (issue(fitted(each), each, period).forecast.value for each in histories)
    np.testing.assert_allclose(small_past, large_past, atol=1)


def test_wind_as_speed_and_direction_is_the_same_as_wind_in_components():
    history = synthetic(SITES["wind"], NOW, 60)
    runs, (east, north) = history.runs, history.runs.values.T
    polar = {
        "wind_speed_100m": np.hypot(east, north),
        "wind_direction_100m": np.degrees(np.arctan2(-east, -north)) % 360,
    }
    period, method = history.site.delivery_day(NOW // DAY + 1), fitted(history)
    other = replace(history, runs=Runs.merge([(runs.issued, runs.times, polar)]))
    np.testing.assert_allclose(*(issue(method, each, period).forecast.value for each in (history, other)), atol=0.05)


@pytest.mark.parametrize("seed", range(4))
def test_a_pumped_well_recovers_its_known_drawdown_and_more_pumping_never_raises_it(seed):
    history = synthetic(SITES["aquifer"], NOW, 12 * 365, seed)
    past = history.with_measured_weather().at(NOW - 2 * 365 * DAY)
    method, period = fitted(past), history.site.grid.covering(past.now + HOUR, NOW - 2 * DAY)
    less, same, more = (
        issue(method, with_scenario(past, method, NO_TIMES, {}, {"pumping": scale}), period).forecast
        for scale in (0, 1, 1.5)
    )
    for higher, lower in ((less, same), (same, more)):
        assert (higher.value >= lower.value).all()
        assert (higher.quantiles >= lower.quantiles - 1e-9).all()
    true_effect = DRAWDOWN * history.readings["pumping"].values[-365:].mean()
    assert 0.6 < (less.value - same.value)[-365:].mean() / true_effect < 1.3


def test_a_well_s_bands_widen_where_its_weather_is_unknown():
    history = synthetic(SITES["aquifer"], NOW, 8 * 365)
    known, unknown = (each.at(NOW - 200 * DAY) for each in (history.with_measured_weather(), history))
    method, period = fitted(unknown), history.site.grid.covering(NOW - 100 * DAY, NOW - 2 * DAY)
    narrow, wide = (issue(method, each, period).forecast for each in (known, unknown))
    assert np.ptp(wide.quantiles, axis=1).mean() > 1.5 * np.ptp(narrow.quantiles, axis=1).mean()
    assert "follow past years" in wide.notes[0]


def test_load_that_turns_negative_is_followed_without_a_retrain():
    history = synthetic(SITES["load"].changed(resolution="PT1H"), NOW, 100)
    net = with_values(history, "load", lambda load: load.values - 450 * (load.times > NOW - 15 * DAY))
    assert day_ahead_errors(fitted(history.at(NOW - 20 * DAY)), net, range(4, 0, -1)).mean() < 45


def test_pumping_that_hardly_varied_gets_no_wild_effect():
    history = synthetic(SITES["aquifer"], NOW, 6 * 365)
    steady = with_values(history, "pumping", lambda pumping: 8000 + pumping.values / 1000)
    method, period = fitted(steady), history.site.grid.covering(NOW, NOW + 365 * DAY)
    stopped, usual = (
        issue(method, with_scenario(steady, method, NO_TIMES, {}, {"pumping": scale}), period) for scale in (0, 1)
    )
    assert np.abs(stopped.forecast.value - usual.forecast.value).max() < np.ptp(history.target)


def test_a_load_s_stored_lag_rules_equal_those_learnt_at_the_forecast():
    history = synthetic(SITES["load"].changed(resolution="PT1H"), NOW, 120)
    method = fitted(history.at(NOW - 3 * DAY))
    forgetful = deepcopy(method)
    forgetful.model.rules.clear()
    for moment in NOW - HOUR * np.arange(0, 24, 5):
        period = history.site.grid.covering(moment, moment + 30 * HOUR)
        stored, learnt = (issue(each, history.at(moment), period).forecast for each in (method, forgetful))
        np.testing.assert_array_equal(stored.quantiles, learnt.quantiles)


@pytest.mark.parametrize("market", ["Europe/Athens", "Europe/Berlin"])
def test_a_load_s_routine_forecast_learns_no_lag_rule_at_any_hour(market, monkeypatch):
    site = SITES["load"].changed(resolution="PT1H", timezone="Europe/Athens", market_timezone=market)
    history = synthetic(site, NOW, 120)
    method = fitted(history.at(NOW - 3 * DAY))
    monkeypatch.delattr(LagRule, "learnt")
    for moment in NOW - HOUR * np.arange(24):
        period = site.grid.covering(moment, site.delivery_day(site.market.days.number(moment) + 1).end)
        assert not issue(method, history.at(moment - HOUR), period).fell_back


def test_tomorrow_s_load_is_the_same_however_many_days_are_asked_for():
    history = synthetic(SITES["load"].changed(resolution="PT1H"), NOW, 200)
    method, tomorrow = fitted(history), history.site.delivery_day(NOW // DAY + 1)
    week = tomorrow.between(tomorrow.first, tomorrow.first + 7 * 24)
    alone, among = (issue(method, history, period).forecast.during(tomorrow) for period in (tomorrow, week))
    np.testing.assert_allclose(alone.quantiles, among.quantiles, rtol=1e-4)


def test_a_load_of_three_weeks_gains_from_the_second_opinion():
    alone, joined = [], []
    for seed in range(3):
        history = synthetic(SITES["load"].changed(resolution="PT1H"), NOW, 28, seed)
        method = fitted(history.at(NOW - 8 * DAY))
        joined.append(day_ahead_errors(method, history, range(7, 0, -1)))
        method.model.recent_weeks = None
        alone.append(day_ahead_errors(method, history, range(7, 0, -1)))
    assert np.mean(joined) < np.mean(alone)
