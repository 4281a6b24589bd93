"""The lag rules for today and tomorrow, which are learnt with the effects so that a forecast need not learn them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from meltemi_models.basics.arrays import Floats
from meltemi_models.basics.periods import DAY, HOUR
from meltemi_models.kinds.load.decomposition import Decomposition
from meltemi_models.kinds.load.lag_features import LagFeatures
from meltemi_models.kinds.load.lags import LagRule

# Rules are learnt for origins this far apart, and each serves those nearest to it.
ORIGINS_APART = 2 * HOUR
MAX_DAYS_AHEAD = 3
# The gate's forecast is the one that is acted on, so its rule learns from more days than the others.
GATE_DAYS, OTHER_DAYS = 1200, 500


@dataclass(frozen=True)
class NearRule:
    """One rule over the leads of a few days, and the unit in which it sees each member's residuals."""

    rule: LagRule
    scale: Floats


@dataclass
class Rulebook:
    """An origin is named by its last known slot."""

    def fit(self, training: Decomposition) -> Self:
        site, today = training.site, training.first + len(training.load) - 1
        at_gate = site.clock.wall(np.array([site.market.gate_of(today) - site.delay]))[0]
        self.gate = int(at_gate - site.step) % DAY // site.step
        apart = max(ORIGINS_APART // site.step, 1)
        self.origins = np.arange(self.gate % apart, DAY // site.step, apart)

        # Each covers the next delivery day, as it is for the latest forecast that may be made from it.
        ends = (self.origins + 1) * site.step
        issued = site.clock.first_instant(today * DAY + ends) + site.delay + ORIGINS_APART + HOUR
        delivered = site.market.days.start(site.market.days.number(issued) + 2) - 1
        last_days = np.minimum(site.clock.wall(delivered) // DAY - today, MAX_DAYS_AHEAD)
        self.days = {
            origin: range(end // DAY, last + 1)
            for origin, end, last in zip(self.origins.tolist(), ends.tolist(), last_days.tolist(), strict=True)
        }
        return self

    def nearest(self, slot: int) -> int:
        return int(self.origins[np.abs(self.origins - slot).argmin()])

    def rule(self, training: Decomposition, origin: int) -> NearRule:
        days, past = self.days[origin], training.last(GATE_DAYS if origin == self.gate else OTHER_DAYS)
        lags = LagFeatures(origin, past.calendar(days[-1])).fit(past.residuals)
        rules = [LagRule.learnt(lags, ahead, lags.transform(ahead), lags.target(ahead)) for ahead in days]
        return NearRule(LagRule.joined(rules), lags.scale)
