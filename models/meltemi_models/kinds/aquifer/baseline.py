"""The baseline for wells."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from meltemi_models.basics.periods import DAY, YEAR, Period
from meltemi_models.basics.statistics import typical_change
from meltemi_models.data.history import History
from meltemi_models.forecasts.forecast import NORMAL, Forecast, Method
from meltemi_models.site import Site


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
