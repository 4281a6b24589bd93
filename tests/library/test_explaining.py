"""Explanations of made-up assets, whose causes are known."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from meltemi_models.basics.periods import DAY, HOUR
from meltemi_models.catalog import make_method
from meltemi_models.data.outages import Outage
from meltemi_models.explaining.causes import Basis
from meltemi_models.explaining.days import earlier_numbers, from_day_before, lag_of
from meltemi_models.explaining.explanation import Explanation, layers_of
from meltemi_models.explaining.issues import between_issues
from meltemi_models.explaining.wording import sentence
from meltemi_models.synthetic import SITES, synthetic
from meltemi_models.training import train

LOAD = SITES["load"].changed(resolution="PT1H")
FRIDAY = LOAD.clock.parse("2026-07-17T10:00")


@cache
def basis(kind, method="auto"):
    site = LOAD if kind == "load" else SITES[kind]
    history = synthetic(site, FRIDAY, 60 if site.step < DAY else 1500)
    return Basis(train(make_method(method, site), history.at(FRIDAY - 3 * DAY)).method, history)


def tomorrow(history):
    return history.site.delivery_day(history.site.market.days.number(history.now) + 1)


def warmer(history, degrees):
    times = tomorrow(history).starts
    run = {"temperature": history.forecast_inputs(tomorrow(history))["temperature"] + degrees}
    return replace(history, runs=history.runs.plus(np.full(len(times), history.now), times, run))


def against(new, old, period):
    layers, reference = layers_of(new.forecast(period)), layers_of(old.forecast(period))
    causes = between_issues(new, old.known, period, None if new.method is old.method else reference[-1])
    return Explanation.of(period, layers, reference, causes)


def on_the_day(explained):
    period = tomorrow(explained.history)
    made, causes = from_day_before(explained, period, lag_of(period))
    layers, earlier = layers_of(made), earlier_numbers(period, lag_of(period)) - made.period.first
    return Explanation.of(period, layers[:, period.rows_in(made.period)], layers[:, earlier], causes)


def causes_in(explanation):
    return {name for name, values in explanation.parts.items() if np.abs(values).max() > 1e-6}


@pytest.mark.parametrize(
    ("cause", "change"),
    [
        ("weather.temperature", lambda old: replace(old, known=warmer(old.known, 5))),
        ("readings", lambda old: replace(old, known=old.known.at(FRIDAY - 3 * HOUR))),
        ("model", lambda old: replace(old, method=None)),
        ("limits", lambda old: replace(old, known=replace(old.known, outages=[Outage(0, 2**31, 0, 250, None)]))),
    ],
)
def test_one_change_between_two_issues_is_all_put_down_to_its_cause(cause, change):
    old = basis("load")
    assert causes_in(against(change(old), old, tomorrow(old.known))) == {cause}


@pytest.mark.parametrize(
    ("kind", "method"),
    [("load", "auto"), ("load", "similar-day"), ("wind", "auto"), ("aquifer", "auto"), ("inflow", "auto")],
)
def test_several_changes_leave_nothing_unexplained(kind, method):
    new = basis(kind, method)
    old = Basis(None, new.known.at(FRIDAY - DAY))
    for explanation in (against(new, old, tomorrow(new.known)), on_the_day(new)):
        assert "other" not in causes_in(explanation)
        shown = explanation.rounded()
        np.testing.assert_allclose(shown.reference + sum(shown.parts.values()), shown.value, rtol=0, atol=1e-10)


def test_rain_that_has_fallen_on_a_well_is_weather():
    old = basis("aquifer")
    rain = old.known.readings["precipitation"]
    wet = replace(rain, values=rain.values + 30 * (rain.times > FRIDAY - 4 * DAY))
    new = replace(old, known=replace(old.known, readings={**old.known.readings, "precipitation": wet}))
    assert causes_in(against(new, old, tomorrow(old.known))) == {"weather.precipitation"}


def test_a_hot_saturday_is_lower_by_the_calendar_and_higher_by_the_weather():
    plain = basis("load")
    usual, hot = on_the_day(plain), on_the_day(replace(plain, known=warmer(plain.known, 3)))
    assert hot.means()["calendar"] == pytest.approx(-0.12 * hot.reference.mean(), rel=0.3)
    assert hot.means()["weather.temperature"] - usual.means()["weather.temperature"] == pytest.approx(
        (hot.value - usual.value).mean()
    )
    assert abs(hot.means()["readings"]) < 0.03 * hot.reference.mean()


def test_the_end_of_an_outage_is_put_down_to_limits():
    plain = basis("load")
    today = LOAD.delivery_day(LOAD.market.days.number(FRIDAY))
    load = plain.known.readings["load"]
    held = replace(load, values=np.where(load.times >= today.start, 100, load.values))
    outages = [Outage(today.start, today.end, 0, 100, None)]
    history = replace(plain.known, outages=outages, readings={**plain.known.readings, "load": held})
    explanation = on_the_day(replace(plain, known=history))
    assert explanation.reference == pytest.approx(100)
    assert explanation.parts["limits"] == pytest.approx(on_the_day(plain).reference - 100, rel=0.15)


def test_the_reference_is_the_same_clock_time_when_the_clocks_change():
    monday = LOAD.delivery_day(LOAD.market.days.number(LOAD.clock.parse("2026-10-26")))
    assert (LOAD.clock.wall(LOAD.grid.start(earlier_numbers(monday, lag_of(monday)))) == monday.wall - DAY).all()


def test_the_sentence_names_the_main_causes_and_what_works_against_them():
    period = tomorrow(basis("load").history)
    means = {"weather.wind_u_100m": -10, "weather.wind_v_100m": -10, "readings": 6, "model": 0.1}
    parts = {name: np.full(24, mean) for name, mean in means.items()}
    assert sentence(Explanation(period, np.full(24, 86.1), np.full(24, 100), parts), "MW", "the day before") == (
        "On average the forecast is 13.9 MW below the day before, mainly because of the wind (-20 MW), "
        "and despite recent readings (+6 MW)."
    )


def test_a_forecast_of_an_upstream_gauge_is_no_cause_since_only_its_readings_are_used():
    river = synthetic(SITES["inflow"].changed(resolution="P1D"), FRIDAY, 500)
    flow, coming = river.readings["inflow"], river.site.grid.covering(FRIDAY, FRIDAY + 5 * DAY).starts
    gauge = replace(flow, values=np.roll(flow.values, -1))
    runs = river.runs.plus(np.full(len(coming), FRIDAY), coming, {"streamflow": np.full(len(coming), 30.0)})
    river = replace(river, readings={**river.readings, "streamflow": gauge}, runs=runs)
    method = make_method("auto", river.site).fit(river)
    assert method.uses("streamflow")
    assert "weather.streamflow" not in on_the_day(Basis(method, river)).parts
