"""Bands of sums, and the interval of a difference, against cases whose answer is known."""

import numpy as np
import pytest
from scipy.signal import lfilter

from meltemi_models.evaluation.rivals import compared
from meltemi_models.forecasts.daily import daily_figures
from meltemi_models.forecasts.forecast import NORMAL, Forecast
from meltemi_models.forecasts.joint_errors import NO_ERRORS, USUAL_CORRELATION, Errors, correlations
from meltemi_models.forecasts.portfolio import weighted_sum
from meltemi_models.scores import Outcomes
from meltemi_models.synthetic import SITES

SITE = SITES["wind"]
DAY = SITE.delivery_day(20_000)


def normal(mean, deviation):
    return Forecast(DAY, np.full(len(DAY), mean), np.tile(mean + deviation * NORMAL, (len(DAY), 1)))


def errors(values):
    hours = np.arange(len(values))
    return Errors(hours // 24, hours * 3600, values)


def lasting(random, count, memory):
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.standard_normal(count + 200))[200:]


@pytest.mark.parametrize(("correlation", "weight"), [(0, 1), (0.6, 1), (0.6, -1), (1, 1), (-0.5, 2)])
def test_a_sum_of_normal_forecasts_has_the_spread_of_the_formula(correlation, weight):
    total = weighted_sum(
        [normal(10, 3), normal(5, 4)], np.array([1, weight]), np.array([[1, correlation], [correlation, 1]])
    )
    deviation = np.sqrt(9 + 16 * weight**2 + 24 * weight * correlation)
    np.testing.assert_allclose(total.quantiles, normal(10 + 5 * weight, deviation).quantiles, atol=0.17 * deviation)


def test_correlations_are_measured_where_trials_are_shared_and_assumed_where_not():
    first, noise = np.random.default_rng(0).standard_normal((2, 24 * 200))
    found = correlations([errors(first), errors(-0.6 * first + 0.8 * noise), NO_ERRORS], SITE.grid)
    assert found[0] == pytest.approx([1, -0.6, USUAL_CORRELATION], abs=0.03)


@pytest.mark.parametrize("days", [12, 30, 200])
def test_two_forecasters_of_equal_skill_are_seldom_told_apart_and_a_better_one_is(days):
    random, hours, verdicts = np.random.default_rng(2), np.arange(24 * days), {1: [], 2.5: []}
    for _ in range(200):
        ours, theirs = (lasting(random, len(hours), 0.97) for _ in range(2))
        outcomes = Outcomes(hours, hours, np.zeros(len(hours)), ours, ours, ours[:, None])
        for scale, found in verdicts.items():
            found.append(compared(outcomes, scale * theirs, hours // 24)["better"])
    assert 0.9 <= verdicts[1].count(None) / 200 < 1
    assert verdicts[2.5].count("ours") / 200 > 0.35


@pytest.mark.parametrize(
    ("unit", "energy"), [("kW", (24, "kWh")), ("MWac", (24, "MWh")), ("MWh", (96, "MWh")), ("A", (None, None))]
)
def test_energy_follows_the_unit(unit, energy):
    site = SITES["load"].changed(unit=unit)
    flat = Forecast.of_quantiles(site.delivery_day(20_000), np.ones((96, 11)))
    (day,) = daily_figures(site, flat, flat)
    assert (day.energy, day.energy_unit) == pytest.approx(energy)
    assert daily_figures(site.changed(kind="aquifer"), flat, flat) == []
