from dataclasses import replace

import numpy as np
import pytest

from meltemi.forecasts.packing import as_kept, pack, unpack
from meltemi_models.forecasts.forecast import NORMAL, Forecast
from meltemi_models.synthetic import SITES

PERIOD = SITES["load"].grid.covering(0, 148 * 900)


def wandering(level, spread, seed=0, low=-np.inf, high=np.inf):
    random = np.random.default_rng(seed)
    middle = level + spread * random.normal(0, 0.3, len(PERIOD)).cumsum()
    quantiles = middle[:, None] + spread * random.uniform(0.5, 1, (len(PERIOD), 1)) * NORMAL
    bounds = np.tile([low, high], (len(PERIOD), 1))
    return replace(Forecast.of_quantiles(PERIOD, quantiles.clip(low, high)), bounds=bounds)


def read_back(forecast, baseline=None):
    baseline = forecast.value if baseline is None else baseline
    return unpack([pack(forecast, baseline)], [len(forecast.period)], len(forecast.extras))


@pytest.mark.parametrize(("level", "spread"), [(153.268, 0.05), (6e6, 2e5), (0, 1e-4), (-40, 3)])
def test_numbers_come_back_within_a_thousandth_of_their_band(level, spread):
    forecast, baseline = wandering(level, spread), wandering(level, 9 * spread, seed=1).value
    value, quantiles, plain, _ = read_back(as_kept(forecast, rounds_value=True), baseline)
    errors = np.column_stack([value - forecast.value, quantiles - forecast.quantiles, plain - baseline])
    assert (np.abs(errors).max(axis=1) <= np.ptp(forecast.quantiles, axis=1) / 1000).all()
    assert (np.diff(quantiles, axis=1) >= 0).all()


@pytest.mark.parametrize("capacity", [3.6, 2.05, 1234.567])
def test_a_quantile_is_on_a_bound_just_if_it_was(capacity):
    forecast = wandering(capacity / 2, capacity / 2, low=0, high=capacity)
    forecast.quantiles[0] = [0, 1e-9, *np.linspace(0.1, 0.9, 7) * capacity, capacity - 1e-6, capacity]
    quantiles = read_back(as_kept(forecast, rounds_value=True))[1]
    for bound in (0, capacity):
        np.testing.assert_array_equal(quantiles == bound, forecast.quantiles == bound)
    assert (quantiles.min(), quantiles.max()) == (0, capacity)


def test_what_is_served_unstored_is_what_would_be_read_back():
    potential = np.where(np.arange(len(PERIOD)) % 2, 7.5, np.nan)
    kept = as_kept(replace(wandering(10, 8, low=0, high=21.7), extras={"potential": potential}), rounds_value=True)
    np.testing.assert_equal(read_back(kept), (kept.value, kept.quantiles, kept.value, [potential]))


def test_forecasts_of_different_lengths_unpack_together_as_they_do_alone():
    forecasts = [wandering(50, 5, seed).during(PERIOD.between(0, length)) for seed, length in enumerate((148, 1, 96))]
    together = unpack([pack(each, each.value) for each in forecasts], [148, 1, 96], 0)[1]
    np.testing.assert_array_equal(together, np.concatenate([read_back(each)[1] for each in forecasts]))


def test_a_forecast_that_is_packed_again_stays_as_it_is():
    kept = as_kept(wandering(10, 8, low=0, high=21.7), rounds_value=True)
    np.testing.assert_equal(read_back(replace(kept, quantiles=read_back(kept)[1]))[:2], (kept.value, kept.quantiles))
