"""Sudden changes of a plant's output that last for days: snow, a failed inverter, or a new field of panels.

Learners that have seen none take them for the weather's errors, so they are followed apart.
"""

from dataclasses import dataclass

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, ratio
from meltemi_models.basics.periods import DAY, HOUR
from meltemi_models.basics.reasons import Reason
from meltemi_models.forecasts.forecast import LEVELS, MASSES
from meltemi_models.kinds.solar.plant import Plant

# A day tells of the plant if it should have given so long at capacity.
MIN_DUE_SECONDS = HOUR / 2
MIN_DAYS_BEFORE, MIN_DAYS, MAX_DAYS = 7, 3, 21
# In the logarithm: the least gap between the days of a change and nine in ten of those before it.
MIN_GAP = 0.05
# A run of clear days can pass for a smaller change than this, which is left to the tracking of weeks.
MIN_FACTOR = 1.4
# One day under this share shows that the panels are covered. Snow slides off over so many degree-days of thaw.
COVERED_SHARE, THAW_DEGREE_DAYS = 0.1, 5
# A change that has lasted so many days is as likely to end as to go on.
EVEN_ODDS_DAYS = 0.5


@dataclass(frozen=True)
class LevelChange:
    """From the row `first` on, for some days now, output has been `factor` times what it was."""

    first: int
    days: int
    factor: float

    @property
    def is_cover(self) -> bool:
        return self.factor < COVERED_SHARE

    def reason(self, plant: Plant) -> Reason:
        since = plant.history.site.clock.text(int(plant.period.starts[self.first]))
        size = "next to nothing, as under snow" if self.is_cover else f"{self.factor:.0%} of what such light gave"
        return Reason(
            "level_changed",
            f"Since {since} the output is {size}. The forecast follows that, and its bands allow for a return.",
            "Check the panels, the inverters and the meter. If the plant has grown, add a step to its capacity.",
        )

    def mixed(self, plant: Plant, rows: Ints, last: int, before: Floats, since: Floats) -> Floats:
        """The quantiles of a plant that is either as it was before the change, or as it has been since."""
        chance = np.full(len(rows), self.days / (self.days + EVEN_ODDS_DAYS))
        if self.is_cover:
            thaw = np.cumsum(np.maximum(plant.sky.air, 0)) * plant.history.site.step / DAY
            chance *= np.exp(-(thaw[rows] - thaw[last]) / THAW_DEGREE_DAYS)
        both = np.hstack([before, since])
        masses = np.hstack([np.outer(1 - chance, MASSES), np.outer(chance, MASSES)])
        order = both.argsort(axis=1)
        both, masses = (np.take_along_axis(each, order, axis=1) for each in (both, masses))
        below = masses.cumsum(axis=1) - masses / 2
        return np.array([np.interp(LEVELS, *each) for each in zip(below, both, strict=True)])


def recent_change(plant: Plant, last: int) -> LevelChange | None:
    """In whole days, counted back from the last reading."""
    step, expected = plant.history.site.step, np.minimum(plant.expected, plant.ceiling)
    rows = np.flatnonzero(plant.is_read & np.isfinite(expected))
    ages = (last - rows) * step // DAY
    made, due = (np.bincount(ages, each[rows]) for each in (plant.share, expected))
    telling = np.flatnonzero(due * step > MIN_DUE_SECONDS)
    made, due = made[telling], due[telling]
    if step > DAY or len(telling) <= MIN_DAYS_BEFORE or telling[0] > 2:
        return None
    if not (days := _days_changed(ratio(made, due))):
        return None
    factor = made[:days].sum() / due[:days].sum() / (made[days:].sum() / due[days:].sum())
    if 1 / MIN_FACTOR < factor < MIN_FACTOR:
        return None
    return LevelChange(int(rows[ages <= telling[days - 1]][0]), days, float(factor))


def _days_changed(performances: Floats) -> int:
    """How many of the days, which come newest first, stand apart from those before."""
    is_covered = performances < COVERED_SHARE * np.quantile(performances, 0.75)
    if is_covered[0]:
        return int(is_covered.argmin())
    logs, gaps = np.log(performances + 0.01), np.zeros(MAX_DAYS + 1)
    for days in range(MIN_DAYS, min(MAX_DAYS, len(logs) - MIN_DAYS_BEFORE) + 1):
        since, before = logs[:days], np.sort(logs[days:])
        low, high = before[len(before) // 10], before[-1 - len(before) // 10]
        # A spell of haze is as uneven as any weather, and a real change leaves every day beyond the earlier ones.
        gap = max(low - since.max(), since.min() - high) - since.std()
        gaps[days] = gap * np.sqrt(days) if gap > MIN_GAP else 0
    return int(gaps.argmax())
