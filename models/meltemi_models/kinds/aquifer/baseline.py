"""The baseline for wells."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from meltemi_models.basics.arrays import Floats, forward_fill
from meltemi_models.basics.periods import DAY, YEAR, Period
from meltemi_models.data.history import History
from meltemi_models.forecasts.forecast import NORMAL, Forecast, Method
from meltemi_models.site import Site


def typical_change(values: Floats, leads: Floats) -> Floats:
    """The root mean square change over each lead, in rows. Past half the record it keeps growing, slowly."""
    tried = np.unique(np.geomspace(1, max(len(values) // 2, 1), 16).astype(int))
    filled = forward_fill(values)
    known = np.flatnonzero(np.isfinite(values))
    squares = [np.square(values[later] - filled[later - lag]) for lag in tried for later in [known[known >= lag]]]
    sizes = np.maximum.accumulate([np.sqrt(each.mean()) if each.size else 0.0 for each in squares])
    return np.asarray(np.interp(leads, tried, sizes) * np.maximum(leads / tried[-1], 1) ** 0.25)


@dataclass
class LastHead(Method):
    """The last head, with bands from how far heads have moved over each lead."""

    def fit(self, history: History) -> Self:
        return self

    def looks_back_to(self, site: Site, latest: int) -> int:
        return latest - (3 * YEAR if site.step >= DAY else 120 * DAY) - 20 * site.step

    def predict(self, history: History, period: Period) -> Forecast:
        value = np.full(len(period), history.target[-1])
        change = typical_change(history.target, period.numbers - history.span.stop + 1.0)
        return Forecast(period, value, value[:, None] + change[:, None] * NORMAL)
