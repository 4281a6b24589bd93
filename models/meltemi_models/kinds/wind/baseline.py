"""The baseline for wind."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from meltemi_models.basics.periods import Period
from meltemi_models.basics.variables import variable
from meltemi_models.data.history import History
from meltemi_models.data.winds import winds_of
from meltemi_models.forecasts.forecast import LEVELS, Forecast, Method

BINS, MIN_PER_BIN = 10, 12


@dataclass
class PowerCurve(Method):
    """Recent power at a similar forecast speed or, where no speed is forecast, at any speed."""

    def fit(self, history: History) -> Self:
        return self

    def uses(self, name: str) -> bool:
        return variable(name).quantity.name in ("wind_speed", "wind_u", "wind_v")

    def predict(self, history: History, period: Period) -> Forecast:
        site, span = history.site, history.span
        share = history.target / site.capacity_at(span.starts)
        table = np.tile([np.nanmean(share), *np.nanquantile(share, LEVELS)], (len(period), 1))
        past, future = (winds_of(history.forecast_inputs(each)) for each in (span, period))
        for place in [place for place in future if place in past][:1]:
            speed, ahead = past[place].speed, future[place].speed
            rows = np.flatnonzero(np.isfinite(speed + share))
            if bins := min(BINS, len(rows) // MIN_PER_BIN):
                binned = rows[np.argsort(speed[rows], kind="stable")][len(rows) % bins :].reshape(bins, -1)
                curves = np.vstack([share[binned].mean(axis=1), np.quantile(share[binned], LEVELS, axis=1)])
                given, middles = np.isfinite(ahead), speed[binned].mean(axis=1)
                table[given] = np.column_stack([np.interp(ahead[given], middles, curve) for curve in curves])
        table *= site.capacity_at(period.starts)[:, None]
        return Forecast(period, table[:, 0], table[:, 1:])
