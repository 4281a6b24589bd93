"""The baseline for rivers."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from meltemi_models.basics.periods import DAY, MONTH, YEAR, Period
from meltemi_models.data.history import History
from meltemi_models.forecasts.forecast import LEVELS, Forecast, Method
from meltemi_models.site import Site


@dataclass
class Climatology(Method):
    """The mean and quantiles of past flows at the same time of year, or at the nearest times that have any."""

    def fit(self, history: History) -> Self:
        return self

    def looks_back_to(self, site: Site, latest: int) -> int:
        return latest - (100 * YEAR if site.step >= MONTH else 15 * YEAR if site.step >= DAY else 60 * DAY)

    def predict(self, history: History, period: Period) -> Forecast:
        known = np.isfinite(history.target)
        flows = history.target[known]
        seasons = max(min(round(YEAR / history.site.step), 24), 1)
        past, future = (middles % YEAR * seasons // YEAR for middles in (history.span.middles[known], period.middles))
        table = np.zeros((seasons, 1 + len(LEVELS)))
        for season in np.unique(future):
            distance = np.minimum((past - season) % seasons, (season - past) % seasons)
            sample = flows[distance <= np.sort(distance)[min(3, len(flows)) - 1]]
            table[season] = [sample.mean(), *np.quantile(sample, LEVELS, method="weibull")]
        return Forecast(period, table[future, 0], table[future, 1:])
