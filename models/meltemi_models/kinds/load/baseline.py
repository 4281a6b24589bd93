"""The baseline for load."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from meltemi_models.basics.arrays import forward_fill, interpolate_gaps, mean_by, spread
from meltemi_models.basics.periods import DAY, WEEK, YEAR, Period
from meltemi_models.data.history import History
from meltemi_models.forecasts.bands import error_quantiles
from meltemi_models.forecasts.forecast import MEDIAN, Forecast, Method


@dataclass
class SeasonalNaive(Method):
    """The latest load at the same time of the week, or of the year for a step of a week or more.

    Its bands are those of the same rule on recent weeks.
    """

    def fit(self, history: History) -> Self:
        return self

    def predict(self, history: History, period: Period) -> Forecast:
        step, span = history.site.step, history.span
        if step >= WEEK:
            past, future, season = span.numbers, period.numbers, round(YEAR / step)
        else:
            past, future = span.wall // step, period.wall // step
            season = WEEK // step if len(span) * step >= WEEK else DAY // step
        first = past.min() // season * season
        rounds = (past.max() - first) // season + 1
        table = mean_by(past - first, history.target, rounds * season).reshape(rounds, season)
        latest = forward_fill(table)
        value = interpolate_gaps(latest[-1])[future % season]
        offsets = error_quantiles(table[1:] - latest[:-1], guess=spread(history.target))
        seasons_ahead = np.maximum(future - past.max() - 1, 0) // season + 1
        growth = seasons_ahead ** (0.5 if step >= WEEK else 0.25)
        return Forecast(period, value, value[:, None] + growth[:, None] * (offsets - offsets[MEDIAN]))
