"""The default model for load."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from meltemi_models.basics.arrays import interpolate_gaps, mean_of_known
from meltemi_models.basics.periods import DAY, MINUTE, Period
from meltemi_models.basics.variables import variable
from meltemi_models.data.history import History
from meltemi_models.data.series import Series
from meltemi_models.forecasts.forecast import NORMAL, Forecast, Method, Seed
from meltemi_models.kinds.load.daily_cycle import DailyCycle
from meltemi_models.kinds.load.days import UNUSED
from meltemi_models.kinds.load.trend_season import TrendSeason
from meltemi_models.site import Site

FINEST, FINEST_SECONDS = "PT15M", 15 * MINUTE


@dataclass
class LoadAuto(Method):
    """Picks the model that suits the asset's step. Finer steps than a quarter-hour are drawn through quarter-hours."""

    seed: Seed = 0

    def fit(self, history: History) -> Self:
        self.model: Method = TrendSeason() if history.site.step > DAY else DailyCycle()
        self.weather = self.model.fit(
            history.resampled(FINEST) if history.site.step < FINEST_SECONDS else history
        ).weather
        return self

    def looks_back_to(self, site: Site, latest: int) -> int:
        return self.model.looks_back_to(site, latest)

    def takes(self, site: Site, name: str) -> bool:
        return site.step <= DAY and site.is_input(name) and variable(name).quantity.name not in UNUSED

    def uses(self, name: str) -> bool:
        return self.model.uses(name)

    def predict(self, history: History, period: Period) -> Forecast:
        if history.site.step >= FINEST_SECONDS:
            return self.model.predict(history, period)
        coarse, span = history.resampled(FINEST), history.span
        quarters = coarse.site.grid.covering(period.start, period.end + FINEST_SECONDS)
        first = max(quarters.first - 1, coarse.span.stop)
        made = self.model.predict(coarse, quarters.between(first, max(quarters.stop, first + 1)))
        # Energy is split among the parts of a quarter-hour.
        share = history.site.step / FINEST_SECONDS if history.site.is_amount else 1
        columns = share * np.vstack([made.value, made.quantiles.T])
        line = np.column_stack([np.interp(period.middles, made.period.middles, each) for each in columns])
        # The quarter-hours hide some movement, and know less than the last reading does of the next minutes.
        hidden = history.target - share * np.interp(span.middles, coarse.span.middles, interpolate_gaps(coarse.target))
        nearness = np.exp((span.end - period.middles) / FINEST_SECONDS)
        value = line[:, 0] + nearness * (history.target[-1] - line[:, 0])
        offsets = line[:, 1:] - line[:, :1]
        offsets = np.sign(offsets) * np.sqrt(
            (1 - nearness[:, None] ** 2) * offsets**2 + NORMAL**2 * mean_of_known(hidden**2)
        )
        explained = made.explained and Series(made.explained.times, share * made.explained.values)
        return replace(made, period=period, value=value, quantiles=value[:, None] + offsets, explained=explained)
