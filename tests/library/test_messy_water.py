"""Wells and rivers with new loggers, wrong units, dry spells and neighbours."""

from functools import cache

import numpy as np
import pytest

from meltemi_models.basics.periods import DAY, YEAR
from meltemi_models.catalog import make_method
from meltemi_models.data.series import Series
from meltemi_models.features.filters import linear_reservoir
from meltemi_models.forecasts.forecast import MEDIAN
from meltemi_models.forecasts.scenarios import with_scenario
from meltemi_models.issuing import issue
from meltemi_models.synthetic import DRAWDOWN, SITES, synthetic
from meltemi_models.training import train
from support.plants import NOW, WELL, altered, codes, notes, scaled, tomorrow, trained, with_plan, with_readings

SEASON = WELL.grid.covering(NOW + DAY, NOW + 91 * DAY)
RIVER = SITES["inflow"].changed(resolution="P1D")


@cache
def well():
    return synthetic(WELL, NOW, 2200)


@cache
def model():
    return trained(well(), 25)


@pytest.mark.parametrize(("days", "days_ago"), [(4, 25), (20, 25), (20, 0), (200, 0)])
@pytest.mark.parametrize("offset", [1, -1, -40])
def test_a_well_stays_on_its_new_datum(offset, days, days_ago):
    history = altered(well(), "head", lambda heads, _: heads + offset, NOW - days * DAY)
    made, before = issue(trained(history, days_ago), history, SEASON), issue(model(), well(), SEASON)
    is_believed = abs(offset) < 10 or days >= 10
    assert made.forecast.value[-1] - before.forecast.value[-1] == pytest.approx(offset * is_believed, abs=0.2)
    assert days > 30 or ("level_changed" in codes(made) if is_believed else made.status == "degraded")


@pytest.mark.parametrize(
    ("name", "change", "hint"),
    [("precipitation", lambda rain, _: rain / 1000, "metres"), ("head", lambda heads, _: 50 - heads, "depth")],
)
def test_what_the_quality_report_suspects_degrades_the_forecast(name, change, hint):
    history = altered(well(), name, change)
    made = tomorrow(history, trained(history))
    assert (made.status, hint in notes(made)) == ("degraded", True)


def test_monthly_rows_of_pumping_hold_in_a_scenario_as_in_a_stored_plan():
    months = np.array([WELL.clock.parse(f"2026-{month:02}-01") for month in range(7, 11)])
    period, rates = WELL.grid.covering(NOW + DAY, NOW + 160 * DAY), np.array([0.0, 100, 0, 50])
    supposed = with_scenario(well(), model(), months, {"pumping": rates}, {})
    stored = with_plan(well(), "pumping", months, rates)
    # Medians, since only a stored plan that is so unlike the record has its bands widened.
    forecasts = (issue(model(), each, period).forecast for each in (well(), supposed, stored))
    plain, *planned = (each.quantiles[:, MEDIAN] for each in forecasts)
    np.testing.assert_allclose(*planned)
    assert (planned[0] - plain).max() > 0.3


def test_bands_hold_the_pumping_of_a_neighbour_that_runs_irregularly():
    history, coverages = synthetic(WELL, NOW, 2900), []
    times = history.readings["head"].times
    for seed in range(3):
        rate = np.repeat(np.random.default_rng(seed).random(len(times)) < 0.4, 20)[: len(times)] * 1500.0
        lowered = altered(history, "head", lambda heads, _, rate=rate: heads - DRAWDOWN * linear_reservoir(rate, 10))
        known = with_readings(lowered, pumping_next=Series(times, rate))
        coverages.append(train(make_method("auto", WELL), known).validation.scores["coverage80"])
    assert np.mean(coverages) > 0.7


@pytest.mark.parametrize("factor", [0.001, 1000])
def test_a_river_in_the_wrong_unit_keeps_its_level_and_degrades(factor):
    river = synthetic(RIVER, NOW, 2000)
    method = trained(river, 10)
    made, before = tomorrow(scaled(river, factor, 4), method), tomorrow(river, method)
    assert (made.status, f"about {factor} times" in notes(made)) == ("degraded", True)
    assert made.forecast.value[0] == pytest.approx(before.forecast.value[0], rel=0.3)


def test_a_river_that_is_sometimes_dry_is_forecast_at_about_its_mean():
    def flow(values, times):
        is_winter = np.cos(2 * np.pi * (times % YEAR) / YEAR) > 0
        return values * is_winter * (np.random.default_rng(0).random(len(values)) > 0.15)

    history = altered(synthetic(RIVER, NOW, 20 * 365), "inflow", flow)
    winter = RIVER.grid.covering(*map(RIVER.clock.parse, ("2026-12-01", "2027-02-01")))
    past = history.target[
        np.isin(history.span.starts.astype("datetime64[s]").astype("datetime64[M]").astype(int) % 12, (11, 0))
    ]
    assert issue(trained(history), history, winter).forecast.value.mean() == pytest.approx(past.mean(), rel=0.15)


@pytest.mark.parametrize("days", [14, 60])
def test_a_young_well_beats_its_last_head(days):
    errors = []
    for start in NOW - DAY * np.arange(100, 1500, 100):
        history = well().since(start - days * DAY).with_measured_weather()
        month, then = WELL.grid.covering(start, start + 30 * DAY), history.at(start)
        forecast = train(make_method("auto", WELL), then).method.predict(then, month)
        errors.append(history.target_in(month) - [forecast.value, np.full(len(month), then.target[-1])])
    ours, last_head = np.sqrt(np.mean(np.square(errors), axis=(0, 2)))
    assert ours < 0.9 * last_head
