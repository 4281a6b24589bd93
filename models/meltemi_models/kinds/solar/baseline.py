"""The baseline for solar, which needs no readings to start from."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from scipy.special import betaincinv

from meltemi_models.basics.arrays import Floats, Ints, mean_by, ratio
from meltemi_models.basics.periods import DAY, HOUR, Period
from meltemi_models.data.history import History
from meltemi_models.data.sun import is_of_the_sky
from meltemi_models.forecasts.forecast import LEVELS, Forecast, Method
from meltemi_models.kinds.solar.panel import Panel
from meltemi_models.kinds.solar.plant import Plant

# The index is output as a share of that under a clear sky. It has a beta distribution that reaches this far.
MAX_INDEX = 1.45
# Its mean where no sun is forecast, where a clear sky is, without a forecast, and on the brightest fifth of days.
DULL_MEAN, CLEAR_MEAN, BLIND_MEAN, BRIGHT_MEAN = 0.2, 0.85, 0.6, 0.9
# How narrow it is: at a known plant, at a new one, and without a forecast.
CONCENTRATION, NEW_CONCENTRATION, BLIND_CONCENTRATION = 7, 4.5, 3
# In days of readings, what the usual counts for: in the plant's level, in that of each hour, and in the spread.
LEVEL_PRIOR_DAYS, HOUR_PRIOR_DAYS, SPREAD_PRIOR_DAYS = 1, 4, 7
# Twilight gives this share of capacity that a panel under the sun alone would not.
TWILIGHT = 0.02
_MEANS = np.linspace(0.02, 1.1, 28)


@dataclass
class ScaledPanel(Method):
    """A usual panel under the forecast radiation, scaled to the recent readings at each hour of the day."""

    def fit(self, history: History) -> Self:
        return self

    def uses(self, name: str) -> bool:
        return is_of_the_sky(name)

    def predict(self, history: History, period: Period) -> Forecast:
        plant = Plant.through(period, history, Panel.usual_at(history.site))
        return plant.forecast(period, scaled_shares(plant, period.numbers - plant.period.first))


def scaled_shares(plant: Plant, rows: Ints) -> Floats:
    """Quantiles of the share of capacity in some rows. With each day of readings they owe less to the usual."""
    clear, middles = (plant.clear + TWILIGHT) * plant.sun.is_up, plant.period.middles
    means = mean_index(ratio(plant.expected, clear))
    blind, days = index_quantiles(np.array([BLIND_MEAN]), BLIND_CONCENTRATION), 0.0
    if len(read := np.flatnonzero(plant.is_read)):
        share = plant.share[read]
        # A day counts in full if a clear sky would have given three hours at capacity.
        days = min(clear[read].sum() * plant.history.site.step / (3 * HOUR), len(np.unique(middles[read] // DAY)))
        levels = _levels_by_hour(middles[read], share, clear[read], means[read], days, plant.ceiling)
        clear *= np.interp(middles % DAY / HOUR, np.arange(24) + 0.5, levels, period=24)
        own = np.quantile(share / clear[read], LEVELS, weights=clear[read], method="inverted_cdf")
        blind += (own - blind) * days / (days + SPREAD_PRIOR_DAYS)
    known, new = (index_quantiles(means[rows], each) for each in (CONCENTRATION, NEW_CONCENTRATION))
    indices = np.where(np.isnan(known), blind, known + (new - known) / (1 + days / SPREAD_PRIOR_DAYS))
    return np.asarray(np.minimum(indices * clear[rows, None], plant.ceiling))


def mean_index(forecast_index: Floats) -> Floats:
    """Forecasts of dull and of clear skies both overstate them."""
    return DULL_MEAN + (CLEAR_MEAN - DULL_MEAN) * np.minimum(forecast_index, 1.1)


def _levels_by_hour(times: Ints, share: Floats, clear: Floats, means: Floats, days: float, ceiling: float) -> Floats:
    """Output over the panel's, at each hour of the day."""
    if np.isfinite(means).mean() < 0.5:
        # Without radiation, only the brightest days tell the plant from its climate.
        day = (times - times[0]) // DAY
        brightness = ratio(*(mean_by(day, each, day[-1] + 1) for each in (share, clear)))[day]
        means, days = np.where(brightness >= np.quantile(brightness, 0.8), BRIGHT_MEAN, np.nan), days / 3
    known = np.isfinite(means)
    hours, expected = times[known] % DAY // HOUR, np.minimum(means * clear, ceiling)
    made, due = (np.bincount(hours, each[known], 24) for each in (share, expected))
    overall = (days * made.sum() / due.sum() + LEVEL_PRIOR_DAYS) / (days + LEVEL_PRIOR_DAYS)
    by_hour = np.nan_to_num(ratio(made, due), nan=overall)
    return np.asarray((days * by_hour + HOUR_PRIOR_DAYS * overall) / (days + HOUR_PRIOR_DAYS))


def index_quantiles(means: Floats, concentration: float) -> Floats:
    return np.column_stack([np.interp(means, _MEANS, column) for column in _beta_table(concentration).T])


@cache
def _beta_table(concentration: float) -> Floats:
    middle = _MEANS[:, None] / MAX_INDEX
    return np.asarray(MAX_INDEX * betaincinv(concentration * middle, concentration * (1 - middle), LEVELS))
