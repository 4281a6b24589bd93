"""The load model for steps of a week or more: a level, a damped trend and a yearly pattern."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, interpolate_gaps, mean_of_known
from meltemi_models.basics.periods import YEAR, Period
from meltemi_models.data.history import History
from meltemi_models.features.filters import ewma
from meltemi_models.forecasts.bands import factors, student_quantiles
from meltemi_models.forecasts.forecast import Forecast, Method
from meltemi_models.kinds.load.growth import damped, settled, yearly_growth
from meltemi_models.site import Site


@dataclass
class TrendSeason(Method):
    """Exponential smoothing, averaged over a quick and a slow memory of the level. It has nothing to fit."""

    def fit(self, history: History) -> Self:
        return self

    def looks_back_to(self, site: Site, latest: int) -> int:
        return latest - 40 * YEAR

    def predict(self, history: History, period: Period) -> Forecast:
        season, positive = round(YEAR / history.site.step), bool(np.nanmin(history.target) > 0)
        load = interpolate_gaps(np.log(history.target) if positive else history.target)[-len(settled(history)) :]
        rows, leads = np.arange(len(load)), period.numbers - history.span.stop + 1
        growth = yearly_growth(load, season) / season
        pattern = _pattern(load, season, growth[-1])
        adjusted = load - pattern[rows]
        level = np.mean([ewma(adjusted, life) + growth / (2 ** (1 / life) - 1) for life in (0.5, season / 2)], axis=0)

        def ahead(origins: Ints, lead: Ints) -> Floats:
            repeat = origins + lead - season * ((lead - 1) // season)
            trend = damped(growth[origins] * season, lead / season, logarithmic=positive)
            return np.asarray(level[origins] + trend + pattern[repeat])

        tried = np.arange(1, max(min(2 * season, len(load) // 3), 1) + 1)
        origins = rows[min(season, len(load) // 2) : -1][-10 * max(season, 3) :, None]
        errors = np.append(load, np.full(len(tried), np.nan))[origins + tried] - ahead(origins, tried)
        sizes = np.maximum.accumulate(np.sqrt(np.nan_to_num(mean_of_known(errors**2))))
        size = np.interp(leads, tried, sizes) * np.maximum(leads / tried[-1], 1) ** 0.7
        value, offsets = ahead(rows[-1:], leads)[:, None], size[:, None] * student_quantiles(len(origins))
        value, quantiles = (np.exp(value), np.exp(value) * factors(offsets)) if positive else (value, value + offsets)
        return Forecast(period, value[:, 0], quantiles)


def _pattern(load: Floats, season: int, growth: float) -> Floats:
    """For each row and a year beyond, the seasonal departure as earlier years showed it."""
    totals = np.concatenate([[0], np.cumsum(load)])
    departures = np.full(-(-len(load) // season) * season, np.nan)
    if len(load) >= season:
        years = (totals[season:] - totals[:-season]) / season
        # The first year has only its own mean to depart from.
        usual = np.concatenate([years[0] + growth * np.arange(1 - season, 0), years]) + growth * (season - 1) / 2
        departures[: len(load)] = load - usual
    learnt = np.nan_to_num(ewma(departures.reshape(-1, season), 3))
    return np.concatenate([learnt[0], learnt.ravel()])
