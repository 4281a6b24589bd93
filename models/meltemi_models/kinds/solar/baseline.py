"""The baseline for solar, which needs no readings to start from."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from scipy.special import betaincinv

from meltemi_models.basics.arrays import Floats, Ints, mean_by, ratio
from meltemi_models.basics.periods import DAY, HOUR, Period
from meltemi_models.data.history import History
from meltemi_models.data.series import from_rates
from meltemi_models.data.sun import Sun, is_of_the_sky
from meltemi_models.forecasts.forecast import LEVELS, Forecast, Method
from meltemi_models.kinds.solar.panel import Panel, Sky

# Output as a share of that under a clear sky is a beta distribution that reaches this far.
MAX_INDEX = 1.45
# Its mean where no sun is forecast and where a clear sky is, its mean without a forecast, and how narrow it is.
DULL_MEAN, CLEAR_MEAN, BLIND_MEAN = 0.2, 0.85, 0.6
CONCENTRATION, NEW_CONCENTRATION, BLIND_CONCENTRATION = 7, 4.5, 3
# The usual panel counts for as much as this many days of readings, and the plant's level for as many at each hour.
PRIOR_DAYS, HOUR_PRIOR_DAYS = 1, 4
# The usual spread of skies counts for as much as this many days of the plant's own.
BLIND_PRIOR_DAYS = 7
# Twilight gives this share of capacity that a panel under the sun alone would not.
TWILIGHT = 0.02
# The share of a clear sky's output that the brightest fifth of days give.
BRIGHT_DAYS = 0.9
_MEANS = np.linspace(0.02, 1.1, 28)


def full_output(history: History, period: Period) -> Floats:
    """The target in each interval if the plant ran at its capacity throughout."""
    return from_rates(history.site.capacity_at(period.starts), period, history.site)


def share_in(history: History, period: Period) -> Floats:
    return np.clip(history.target_in(period) / full_output(history, period), 0, 1)


@dataclass
class ScaledPanel(Method):
    """A usual panel under the forecast radiation, scaled to the recent readings at each hour of the day."""

    def fit(self, history: History) -> Self:
        return self

    def uses(self, name: str) -> bool:
        return is_of_the_sky(name)

    def predict(self, history: History, period: Period) -> Forecast:
        shares = scaled_shares(Panel.usual_at(history.site), history, period)
        return Forecast.of_quantiles(period, shares * full_output(history, period)[:, None])


@dataclass(frozen=True)
class Daylight:
    """The intervals of a period in which the sun is up, with a panel's output under a clear and the given sky."""

    rows: Ints
    middles: Ints
    clear: Floats
    expected: Floats

    @staticmethod
    def of(panel: Panel, history: History, period: Period) -> "Daylight":
        sun = Sun.over(history.site, period)
        rows = np.flatnonzero(sun.is_up)
        sky = Sky.of(sun, history.known_inputs(period, is_of_the_sky))[rows]
        clear, expected = (panel.unclipped(each.light()) for each in (sky.cleared(), sky))
        return Daylight(rows, period.middles[rows], clear + TWILIGHT, expected)

    def __getitem__(self, rows: Ints) -> "Daylight":
        return Daylight(self.rows[rows], self.middles[rows], self.clear[rows], self.expected[rows])

    @property
    def hours(self) -> Ints:
        return self.middles % DAY // HOUR

    @property
    def mean_index(self) -> Floats:
        """Forecasts of dull and of clear skies both overstate them."""
        return DULL_MEAN + (CLEAR_MEAN - DULL_MEAN) * np.minimum(self.expected / self.clear, 1.1)


def scaled_shares(panel: Panel, history: History, period: Period) -> Floats:
    """Quantiles of the share of capacity. With each day of readings they owe less to the usual."""
    ahead = Daylight.of(panel, history, period)
    level, blind, days = np.ones(len(ahead.rows)), _index_quantiles(np.array([BLIND_MEAN]), BLIND_CONCENTRATION), 0.0
    if history.has_target:
        past, share = Daylight.of(panel, history, history.span), share_in(history, history.span)
        if len((past := past[np.flatnonzero(np.isfinite(share[past.rows]))]).rows):
            share, days = share[past.rows], _days_of_light(past, history.site.step)
            levels = _levels_by_hour(past, share, days, panel.ceiling)
            level = np.interp(ahead.middles % DAY / HOUR, np.arange(24) + 0.5, levels, period=24)
            clear = levels[past.hours] * past.clear
            own = np.quantile(share / clear, LEVELS, weights=clear, method="inverted_cdf")
            blind += (own - blind) * days / (days + BLIND_PRIOR_DAYS)
    means = ahead.mean_index
    known, new = (_index_quantiles(means, each) for each in (CONCENTRATION, NEW_CONCENTRATION))
    indices = np.where(np.isnan(means)[:, None], blind, known + (new - known) / (1 + days / BLIND_PRIOR_DAYS))
    shares = np.zeros((len(period), len(LEVELS)))
    shares[ahead.rows] = np.minimum(indices * (level * ahead.clear)[:, None], panel.ceiling)
    return shares


def _days_of_light(past: Daylight, step: int) -> float:
    """A day counts in full if a clear sky would have given three hours at capacity."""
    days = float(past.clear.sum() * step / (3 * HOUR))
    return min(days, len(np.unique(past.middles // DAY)))


def _levels_by_hour(past: Daylight, share: Floats, days: float, ceiling: float) -> Floats:
    """Output over the panel's, at each hour of the day."""
    expected = past.mean_index * past.clear
    if np.isfinite(expected).mean() < 0.5:
        # Without radiation, only the brightest days tell the plant from its climate.
        day = (past.middles - past.middles[0]) // DAY
        brightness = ratio(*(mean_by(day, each, day[-1] + 1) for each in (share, past.clear)))[day]
        is_bright = brightness >= np.quantile(brightness, 0.8)
        expected, days = np.where(is_bright, BRIGHT_DAYS * past.clear, np.nan), days / 3
    known = np.isfinite(expected)
    made, due = (np.bincount(past.hours[known], each[known], 24) for each in (share, np.minimum(expected, ceiling)))
    overall = (days * made.sum() / due.sum() + PRIOR_DAYS) / (days + PRIOR_DAYS)
    by_hour = np.nan_to_num(ratio(made, due), nan=overall)
    return np.asarray((days * by_hour + HOUR_PRIOR_DAYS * overall) / (days + HOUR_PRIOR_DAYS))


def _index_quantiles(means: Floats, concentration: float) -> Floats:
    return np.column_stack([np.interp(means, _MEANS, column) for column in _beta_table(concentration).T])


@cache
def _beta_table(concentration: float) -> Floats:
    middle = _MEANS[:, None] / MAX_INDEX
    return np.asarray(MAX_INDEX * betaincinv(concentration * middle, concentration * (1 - middle), LEVELS))
