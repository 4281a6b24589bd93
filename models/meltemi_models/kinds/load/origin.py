"""The load model as it stands at one moment: the residuals known by then, and the quantiles that follow."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, Mask, coalesce, mean_of_known
from meltemi_models.features.filters import age_weights, ewma
from meltemi_models.forecasts.forecast import LEVELS
from meltemi_models.kinds.load.decomposition import Decomposition
from meltemi_models.kinds.load.ensemble import bands, member_shares, strength
from meltemi_models.kinds.load.lag_features import LagFeatures
from meltemi_models.kinds.load.lags import hindcast, hourly_slots
from meltemi_models.kinds.load.recent_weeks import Opinion
from meltemi_models.kinds.load.rulebook import NearRule

FARTHEST_FITTED_DAY = 49
# A second opinion knows less of the next hours than the lags do.
OPINION_FROM_HOURS = 4
# With errors of so many days, the first slot's band is narrowed half as much as they say.
DAYS_TO_NARROW = 5


@dataclass
class Origin:
    """Load is known up to `slot` of its last day. Without a rule, one is learnt for each day that is asked for."""

    slot: int
    near: NearRule | None = None
    opinion: Opinion | None = None

    def fit(self, past: Decomposition) -> Self:
        near, self.today = self.near, past.load[-1]
        self.known, self.effects = len(past.load), np.nan_to_num(past.effects)
        self.calendar = past.calendar(len(past.effects) - self.known)
        self.lags = lags = LagFeatures(self.slot, self.calendar).fit(past.residuals, near.scale if near else None)
        date = self.calendar.month_and_day
        self.festive = (self.calendar.holiday | (date >= 1223) | (date <= 103))[:, None]
        # What the flexible fit adds to the stiff one is mostly the weather's effect.
        self.hourly = hourly = hourly_slots(lags.slots)
        extra = self.effects[:, 0, hourly] - self.effects[:, 1, hourly]
        self.extra = extra - extra[: self.known].mean(axis=0)
        self.strong, self.changing = strength(self.extra), strength(self.extra - ewma(self.extra, 3))
        off_anchor = lags.latest[:, 0, hourly] - lags.anchor[:, 0, hourly]
        self.unsettled = strength(off_anchor), np.sqrt(np.abs(lags.innovations["3h"][:, 0]))
        return self

    def quantiles(self, leads: Ints, slots: Ints, widening: float) -> Floats:
        """For slots of the days that lie so many after the origin's."""
        # A day beyond the farthest that can be fitted takes the lags of the last such day on its weekday.
        farthest = min(FARTHEST_FITTED_DAY, max(self.known // 3, 7))
        fitted = np.where(leads > farthest, farthest - (farthest - leads) % 7, leads)
        quantiles, coming = np.empty((len(leads), len(LEVELS))), self.effects[self.known - 1 :]
        for ahead in sorted(set(fitted.tolist())):
            lead, slot = leads[fitted == ahead], slots[fitted == ahead]
            median, offsets, shares = self._day(ahead)
            median = median[slot] + (coming[lead, :, slot] - coming[ahead, :, slot]) @ shares
            # The seasonal columns have taken in some of past years' weather, which matters more the further ahead.
            growth = widening * ((lead + 1) / (ahead + 1)) ** 0.25 * np.interp(ahead, [1, 14], [1, 1.17])
            quantiles[fitted == ahead] = median[:, None] + growth[:, None] * offsets[slot]
        return quantiles

    def _day(self, ahead: int) -> tuple[Floats, Floats, Floats]:
        """The median [slot], the quantiles' offsets from it [slot, level], and the share of each member."""
        lags, hourly, slots = self.lags, self.hourly, np.arange(self.lags.slots)
        made, effects = (
            hindcast(lags, ahead, self.near.rule if self.near else None),
            self.effects[ahead : ahead + self.known],
        )
        expected = effects[..., hourly] + lags.scale * (lags.anchor[..., hourly] + made.changes)
        predictors = [*self._error_predictors(ahead), strength(expected[:, 0] - expected[:, 1])]
        shares = member_shares(errors := lags.scale * made.errors)
        blended = shares @ errors
        sizes, shape = bands(blended, predictors, ahead, guess=float(lags.scale[0, 0]))
        median = shares @ (effects[-1] + lags.scale * (lags.anchor[-1] + made.latest))
        sizes = np.interp(slots, slots[hourly], sizes)
        if made.first_errors is not None:
            sizes *= self._first_narrowing(ahead, (lags.scale[:, 0] * made.first_errors) @ shares, blended)
        if self.opinion:
            hours = lags.leads_to(ahead) * 24 / lags.slots
            day = np.where(hours > 0, median, coalesce(self.today, median))
            trust = np.clip(hours / OPINION_FROM_HOURS, 0, 1)
            median = median + trust * self.opinion.shift(ahead, day, sizes)
        return median, sizes[:, None] * shape, shares

    def _first_narrowing(self, ahead: int, first_errors: Floats, errors: Floats) -> Floats:
        """Sizes are means over two hours, and the next slot is known better than that."""
        leads, slots_an_hour = self.lags.leads_to(ahead), self.lags.slots / 24
        is_near = (leads[self.hourly] > 0) & (leads[self.hourly] <= 2 * slots_an_hour)
        pairs = np.column_stack([np.abs(first_errors), mean_of_known(np.abs(errors[:, is_near]), axis=1)])
        weights = np.isfinite(pairs).all(axis=1) * age_weights(len(pairs), 60)
        first, near = weights @ np.nan_to_num(pairs) + 1e-9
        measured = weights.sum() / (weights.sum() + DAYS_TO_NARROW)
        return np.asarray(np.interp(leads, [1, 1 + slots_an_hour], [min(first / near, 1) ** measured, 1]))

    def _error_predictors(self, ahead: int) -> list[Floats | Mask]:
        """What may foretell a large error: strong effects, unsettled last hours, and days off."""
        target = slice(ahead, ahead + self.known)
        of_target = (self.extra, self.strong, self.changing, self.calendar.off[:, None], self.festive)
        return [*(each[target] for each in of_target), *self.unsettled, self.festive[: self.known]]
