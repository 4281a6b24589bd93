"""The load model as it stands at one moment: the residuals known by then, and the quantiles that follow."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.features.calendar import Calendar
from meltemi_models.features.filters import ewma
from meltemi_models.forecasts.forecast import LEVELS
from meltemi_models.kinds.load.days import Days
from meltemi_models.kinds.load.effects import Effects
from meltemi_models.kinds.load.ensemble import around, blended
from meltemi_models.kinds.load.lag_features import LagFeatures
from meltemi_models.kinds.load.lags import LagRegression
from meltemi_models.site import Site

LAG_DAYS, WARM_UP_DAYS = 1200, 21
# The lags are fitted at every forecast, so a finer step looks at fewer days.
MAX_LAG_CELLS = 36_000
FARTHEST_FITTED_DAY = 49
# For the flexible fit and for the stiff one.
LAG_REGRESSIONS = (LagRegression(penalty=20, half_life_days=500), LagRegression(penalty=2, half_life_days=200))
MEASURED_WEATHER_WIDENING = 0.3


@dataclass
class Origin:
    """`days` runs from a warm-up before the end of `training` to the last day to forecast.

    Load is known up to `slot` of `today`. Rows here are days, from the first that the lags look at.
    """

    members: list[Effects]
    today: int
    slot: int

    def fit(self, site: Site, training: Days, days: Days) -> Self:
        members, today = self.members, self.today
        oldest = training.first if today >= training.first else days.first
        first = max(oldest, today - min(LAG_DAYS, MAX_LAG_CELLS // days.slots))
        # The days that the training saw come from it, since their effects there are the honest, left-out ones.
        seam = max(days.first + WARM_UP_DAYS - 1, first)

        def joined(old: Floats, new: Floats) -> Floats:
            kept = old[..., first - training.first : seam - training.first, :]
            gap = np.full((*new.shape[:-2], seam - first - kept.shape[-2], new.shape[-1]), np.nan, np.float32)
            return np.concatenate([kept, gap, new[..., seam - days.first :, :]], axis=-2)

        self.known, self.first_lead = today - first + 1, days.first - today
        self.calendar = Calendar.of(first, days.stop, site.country, site.subdivision)
        effects = np.concatenate([joined(each.in_sample, each.predict(site, days)) for each in members])
        load = joined(training.load, days.load)[: self.known]
        self.lags = [LagFeatures(self.slot, self.calendar.off).fit(load - each[: self.known]) for each in effects]
        self.effects = np.nan_to_num(effects)

        # Errors in the training flatter the model: the more so the fewer its days, and if its weather was measured.
        self.widening = 0.95 + 2.2 / members[0].days ** 0.5
        if members[0].leading is not None:
            has_forecast = joined(training.has_forecast[:, None] * 1.0, days.has_forecast[:, None] * 1.0)[: self.known]
            self.widening *= 1 + MEASURED_WEATHER_WIDENING * (1 - np.nan_to_num(has_forecast[-30:]).mean())
        return self

    def explained(self, days_ago: Ints, slots: Ints) -> Floats:
        """By the calendar and the weather alone."""
        return np.where(days_ago < self.known, self.effects[0, np.maximum(self.known - 1 - days_ago, 0), slots], np.nan)

    def quantiles(self, cells: Ints) -> Floats:
        """For cells of `days`."""
        leads, slots = np.divmod(cells, self.effects.shape[-1])
        leads += self.first_lead
        # A day beyond the farthest that can be fitted takes the lags of the last such day on its weekday.
        farthest = min(FARTHEST_FITTED_DAY, max(self.known // 3, 7))
        fitted = np.where(leads > farthest, farthest - (farthest - leads) % 7, leads)
        quantiles, coming = np.empty((len(cells), len(LEVELS))), self.effects[:, self.known - 1 :]
        for ahead in np.unique(fitted).tolist():
            lead, slot = leads[fitted == ahead], slots[fitted == ahead]
            rules = [LAG_REGRESSIONS[n % 2].fit_predict(each, ahead) for n, each in enumerate(self.lags)]
            expected, errors = np.array(rules).swapaxes(0, 1)
            expected += self.effects[:, ahead : ahead + self.known]
            median, offsets, shares = blended(
                expected, errors, self._error_predictors(ahead), ahead, guess=self.lags[0].scale
            )
            median = median[slot] + shares @ (coming[:, lead, slot] - coming[:, ahead, slot])
            # The seasonal columns have taken in some of past years' weather, which matters more the further ahead.
            growth = self.widening * ((lead + 1) / (ahead + 1)) ** 0.25 * np.interp(ahead, [1, 14], [1, 1.17])
            quantiles[fitted == ahead] = median[:, None] + growth[:, None] * offsets[slot]
        return quantiles

    def _error_predictors(self, ahead: int) -> list[Floats]:
        """What may foretell a large error: strong effects, unsettled last hours, and days off."""
        target, flexible = slice(ahead, ahead + self.known), self.lags[0]
        date = self.calendar.month_and_day
        festive = (self.calendar.holiday | (date >= 1223) | (date <= 103))[:, None] * 1.0
        # What the flexible fit adds to the stiff one is mostly the weather's effect.
        extra = self.effects[0] - self.effects[1]
        extra = extra - extra.mean(axis=0)
        moves = (
            extra[target],
            (extra - ewma(extra, 3))[target],
            flexible.latest - flexible.anchor,
            flexible.innovations["3h"],
        )
        days_off = (self.calendar.off[target, None] * 1.0, festive[target], festive[: self.known])
        return [extra[target], *(np.sqrt(around(np.abs(move))) for move in moves), *days_off]
