"""Loads that are intermittent, broken or changed."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from meltemi_models.basics.periods import DAY, HOUR, weekdays
from meltemi_models.data.cleaning import Flag
from meltemi_models.data.outages import Outage
from meltemi_models.data.series import Series
from meltemi_models.issuing import issue
from meltemi_models.synthetic import SITES, synthetic
from support.plants import (
    LOAD,
    NOW,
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

RANDOM = np.random.default_rng(0)


@cache
def town():
    return synthetic(LOAD, NOW, 150)


@cache
def model(days_ago, method="auto"):
    return trained(town(), days_ago, method)


def usual(days_ago=6, method="auto"):
    return tomorrow(town(), model(days_ago, method))


def shaped(profile, site=LOAD, days=90):
    """A load that is a function of the local hour and the weekday."""

    def load(values, times):
        wall = site.clock.wall(times)
        noise = 1 + 0.02 * np.random.default_rng(1).standard_normal(len(values))
        return profile(wall % DAY / HOUR, weekdays(wall // DAY)) * noise

    return altered(synthetic(site, NOW, days), "load", load)


@pytest.mark.parametrize(
    ("site", "profile", "energy", "peak"),
    [
        (SITES["load"], lambda hour, _: np.where((hour >= 2) & (hour < 4), 50, 0.5), 111, 50),
        (LOAD, lambda hour, _: np.where(hour == 8, 200, 100), 2500, 200),
        (LOAD, lambda hour, day: np.where((hour == 8) & (day == 3), 400, 100), 2700, 400),
        (LOAD, lambda hour, _: np.where(hour == 13, 10, 100), 2310, 100),
        (LOAD, lambda _, day: np.where(day >= 5, 8, 100), 2400, 100),
    ],
)
def test_what_recurs_is_real_and_is_forecast(site, profile, energy, peak):
    history = shaped(profile, site)
    made = tomorrow(history, trained(history))
    assert (made.status, np.count_nonzero(history.flags("load"))) == ("ok", 0)
    assert made.forecast.value.mean() * 24 == pytest.approx(energy, rel=0.05)
    assert made.forecast.value.max() == pytest.approx(peak, rel=0.2)


@pytest.mark.parametrize("share", [0.02, 0.1, 0.4])
def test_a_pump_that_runs_at_random_is_real_and_never_negative(share):
    def pump(hour, _):
        return np.repeat(np.random.default_rng(2).random(len(hour)) < share, 3)[: len(hour)] * 80.0

    history = shaped(pump)
    made = tomorrow(history, trained(history))
    assert (made.status, np.count_nonzero(history.flags("load")), made.forecast.quantiles.min()) == ("ok", 0, 0)
    assert made.forecast.value.mean() == pytest.approx(80 * share, abs=3 + 30 * share)
    assert made.forecast.quantiles.max() < 110


@pytest.mark.parametrize("days", [0.1, 0.4, 2, 9])
@pytest.mark.parametrize("factor", [0, 0.001, 0.1, 4, 10, 1000])
def test_a_large_step_keeps_the_old_level_and_degrades(factor, days):
    made = tomorrow(scaled(town(), factor, days), model(9))
    assert made.status == "degraded"
    assert made.forecast.value.mean() == pytest.approx(usual().forecast.value.mean(), rel=0.06)
    if days >= 2:
        assert ("about zero" if factor == 0 else f"about {factor}" if factor != 4 else "times") in notes(made)


def test_a_dead_meter_with_noise_is_dead_and_its_recovery_is_believed():
    def dead(until):
        return altered(town(), "load", lambda values, _: RANDOM.normal(0, 0.02, len(values)), NOW - 3 * DAY, until)

    assert dead(NOW).flags("load")[-74:].tolist() == [0] * 2 + [Flag.DEAD] * 72
    assert dead(NOW - 5 * HOUR).flags("load")[-74:].tolist() == [0] * 2 + [Flag.DEAD] * 67 + [0] * 5
    assert [tomorrow(dead(until), model(6)).status for until in (NOW, NOW - 5 * HOUR)] == ["degraded", "ok"]


@pytest.mark.parametrize("days_ago", [0, 5, 28])
@pytest.mark.parametrize(("factor", "days"), [(0, 11), (0, 25), (0.1, 11), (1000, 25)])
def test_a_large_step_is_believed_once_it_has_lasted_ten_days(factor, days, days_ago):
    history = scaled(town(), factor, days)
    made = tomorrow(history, trained(history, days_ago))
    assert made.forecast.value.mean() == pytest.approx(factor * usual().forecast.value.mean(), rel=0.1, abs=0.01)


def test_a_plant_that_starts_again_after_a_long_stop_is_believed_at_once():
    history = scaled(town(), 0, 27, until=NOW - 2 * DAY)
    for days_ago in (0, 5, 28):
        made = tomorrow(history, trained(history, days_ago))
        assert made.forecast.value.mean() == pytest.approx(usual().forecast.value.mean(), rel=0.15)


@pytest.mark.parametrize("method", ["auto", "anfis", "baseline"])
@pytest.mark.parametrize(("factor", "days"), [(0.8, 1.5), (1.4, 3), (2.5, 2), (0.4, 5)])
def test_a_step_of_up_to_three_times_is_followed_within_two_days(factor, days, method):
    made, before = tomorrow(scaled(town(), factor, days), model(6, method)), usual(method=method)
    followed = (made.forecast.value.mean() / before.forecast.value.mean() - 1) / (factor - 1)
    assert followed == pytest.approx(1, abs=0.1 if method == "auto" else 0.35)
    assert "level_changed" in codes(made)


def test_a_step_that_is_hours_old_widens_the_bands_and_degrades():
    made = tomorrow(scaled(town(), 1.4, 0.25), model(6))
    assert (made.status, codes(made)) == ("degraded", {"level_changed"})
    assert band(made) > 3 * band(usual())


def test_a_running_total_degrades_even_with_a_stray_zero():
    def total(values, _):
        return np.cumsum(values) * (np.arange(len(values)) != len(values) - 20)

    history = altered(town(), "load", total)
    made = tomorrow(history, trained(history))
    assert (made.status, "running total" in notes(made)) == ("degraded", True)


def test_a_temperature_far_outside_the_record_is_named_and_widens_the_bands():
    made = tomorrow(with_weather(town(), lambda values: values + 25, NOW), model(6))
    assert (made.status, codes(made), "temperature" in notes(made)) == ("degraded", {"unfamiliar_input"}, True)
    assert band(made) > 2 * band(usual())


def test_an_outage_that_has_just_ended_is_forgotten():
    history = replace(scaled(town(), 0.3, 2), outages=[Outage(NOW - 2 * DAY, NOW, 0, capacity=150)])
    made = tomorrow(history, model(6))
    assert (made.status, codes(made)) == ("ok", set())
    assert made.forecast.value.mean() == pytest.approx(usual().forecast.value.mean(), rel=0.04)


def level_of(history):
    return tomorrow(history, trained(history, 2)).forecast.value.mean()


@cache
def open_level():
    return level_of(synthetic(LOAD, NOW, 450))


@pytest.mark.parametrize(("remaining", "tolerance"), [(0.45, 0.045), (0.1, 0.08)])
@pytest.mark.parametrize("days_in", [-0.5, 3.5, 14.5])
def test_a_declared_break_that_was_seen_twice_is_forecast(days_in, remaining, tolerance):
    site = LOAD.changed(inputs=["closed"])
    starts = NOW - (np.array([days_in, 200.5, 380.5]) * DAY).astype(int)

    def closed(times):
        return ((times[:, None] >= starts) & (times[:, None] < starts + 21 * DAY)).any(axis=1) * 1.0

    history = altered(
        synthetic(site, NOW, 450), "load", lambda load, times: load * (1 - (1 - remaining) * closed(times))
    )
    times, ahead = history.readings["load"].times, NOW + HOUR * np.arange(60)
    history = with_plan(with_readings(history, closed=Series(times, closed(times))), "closed", ahead, closed(ahead))
    assert level_of(history) / open_level() == pytest.approx(remaining, abs=tolerance)


def test_the_baseline_is_the_same_beside_any_model():
    first, *others = (
        issue(model(100, name), town(), tomorrow_of(LOAD)).baseline for name in ("auto", "arma", "baseline")
    )
    for other in others:
        np.testing.assert_array_equal(other.quantiles, first.quantiles)


def test_a_meter_that_is_wired_the_wrong_way_round_degrades():
    made = tomorrow(scaled(town(), -1, 3), model(6))
    assert (made.status, "opposite sign" in notes(made)) == ("degraded", True)


def test_a_stuck_meter_is_named_and_not_taken_for_a_late_feed():
    made = tomorrow(altered(town(), "load", lambda load, _: np.full(len(load), load[0]), NOW - 2 * DAY), model(6))
    assert (codes(made), "stuck" in notes(made)) == ({"suspect_readings"}, True)


@pytest.mark.parametrize("days", [2, 9])
def test_a_step_is_still_followed_after_a_retraining(days):
    history = scaled(town(), 2, days)
    assert tomorrow(history, trained(history)).forecast.value.mean() == pytest.approx(
        2 * usual().forecast.value.mean(), rel=0.04
    )


@pytest.mark.parametrize(("days_old", "factor", "followed"), [(22, 4, True), (22, 10, False), (150, 4, False)])
def test_a_plant_that_has_just_started_is_believed_sooner_when_it_grows(days_old, factor, followed):
    record = town().since(NOW - days_old * DAY)
    load = record.readings["load"]
    grown = np.where(load.times > NOW - 2 * DAY, factor, 1) * load.values
    history = replace(record, readings={**record.readings, "load": Series(load.times, grown)})
    method, period = trained(record, 4), LOAD.delivery_day(NOW // DAY + 1)
    before, after = (issue(method, each, period) for each in (record, history))
    assert after.forecast.value.mean() / before.forecast.value.mean() == pytest.approx(factor if followed else 1, 0.1)
    assert after.status == "degraded"
