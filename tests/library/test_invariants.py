"""What must hold of any forecast, whatever its unit, step or size."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meltemi_models.basics.periods import DAY, HOUR, MINUTE, Grid, step_of
from meltemi_models.data.history import History
from meltemi_models.data.outages import Outage
from meltemi_models.data.series import Series
from meltemi_models.forecasts.daily import daily_figures
from meltemi_models.forecasts.forecast import MASSES
from meltemi_models.forecasts.resampling import resampled
from meltemi_models.issuing import issue
from meltemi_models.synthetic import SITES, synthetic
from support.plants import LOAD, NOW, WIND, scaled, tomorrow, trained

STEPS = st.sampled_from(["PT5M", "PT15M", "PT30M", "PT1H", "PT4H", "P1D"])
SEEDS = st.integers(0, 2**16)
MEGAWATT_HOURS = {"MW": 1, "kW": 1e-3, "MWh": 1, "kWh": 1e-3}


@settings(max_examples=60)
@given(
    STEPS, STEPS, st.sampled_from(list(MEGAWATT_HOURS)), st.sampled_from([5, 10, 15, 60]), SEEDS,
    st.sampled_from(["2026-03-29", "2026-06-17", "2026-10-25"]),
)  # fmt: skip
def test_a_days_energy_is_the_same_at_every_step_and_in_every_unit(step, shown, unit, minutes, seed, date):
    site = LOAD.changed(resolution=step, unit=unit)
    start = site.clock.parse(date)
    day = site.delivery_day(site.market.days.number(start))
    times = np.arange(start - 2 * DAY, day.end + DAY, minutes * MINUTE)
    megawatts = np.random.default_rng(seed).uniform(80, 120, len(times))
    expected = megawatts[(times >= start) & (times < day.end)].sum() * minutes / 60
    sent = megawatts / MEGAWATT_HOURS[unit] * (minutes / 60 if site.is_amount else 1)
    history = History.known_at(day.end + DAY, site, {"load": Series(times, sent)})

    read = issue(None, history, site.grid.covering(start, history.now + DAY)).forecast.during(day)
    period = Grid(site.clock, step_of(shown)).covering(day.start, day.end)
    made = resampled(read, period, summed=site.is_amount)
    hours = 1 if site.is_amount else np.diff(period.edges) / HOUR
    assert (made.value * hours).sum() * MEGAWATT_HOURS[unit] == pytest.approx(expected)
    [figures] = daily_figures(site, read, made)
    assert figures.energy * MEGAWATT_HOURS[unit] == pytest.approx(expected)


@settings(max_examples=3)
@pytest.mark.parametrize("kind", ["load", "wind", "aquifer", "inflow"])
@given(st.floats(-3, 3), SEEDS)
def test_scaling_the_readings_scales_the_forecast(kind, exponent, seed):
    site, factor = LOAD if kind == "load" else SITES[kind], 10**exponent
    history = synthetic(site, NOW, 30 if site.step < DAY else 1200, seed)
    larger = replace(
        scaled(history, factor, 9999), site=site.changed(capacity=site.capacity and site.capacity * factor)
    )
    plain, other = (tomorrow(each, trained(each)) for each in (history, larger))
    assert other.status == plain.status
    spread = np.ptp(plain.forecast.quantiles)
    np.testing.assert_allclose(other.forecast.quantiles / factor, plain.forecast.quantiles, atol=0.02 * spread)


@settings(max_examples=25)
@given(st.floats(0.05, 1), st.floats(1, 30), st.integers(0, 23), SEEDS)
def test_the_value_is_the_mean_of_its_own_distribution_under_any_limit(available, cap, hour, seed):
    start = NOW + (12 + hour) * HOUR + 20 * MINUTE
    outage = Outage(start, start + 9 * HOUR, 0, capacity=cap, available=available)
    made = tomorrow(replace(synthetic(WIND, NOW, 40, seed), outages=[outage]), None).forecast
    assert (np.abs(made.value - made.quantiles @ MASSES) <= 0.03 * np.ptp(made.quantiles, axis=1) + 0.1).all()


@pytest.mark.parametrize("kind", ["load", "wind", "aquifer", "inflow"])
def test_the_value_of_each_default_model_is_the_mean_of_its_own_distribution(kind):
    history = synthetic(SITES[kind], NOW, 30 if SITES[kind].step < DAY else 1200)
    made = tomorrow(history, trained(history)).forecast
    assert (np.abs(made.value - made.quantiles @ MASSES) <= 0.03 * np.ptp(made.quantiles, axis=1)).all()
