"""Load as the effects of calendar and weather, and the residuals that they leave."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from meltemi_models.basics.arrays import Floats
from meltemi_models.basics.periods import DAY, Period
from meltemi_models.features.calendar import Calendar
from meltemi_models.kinds.load.days import Days
from meltemi_models.kinds.load.effects import Effects
from meltemi_models.site import Site

# The days that the moving averages of the weather need to settle.
WARM_UP_DAYS = 21


@dataclass(frozen=True)
class Decomposition:
    """Rows are days from `first`. `load` [day, slot] ends today, and `effects` [day, member, slot] may run on."""

    site: Site
    first: int
    load: Floats
    effects: Floats

    @staticmethod
    def of_training(site: Site, fits: Sequence[Effects], training: Days) -> "Decomposition":
        return Decomposition(site, training.first, training.load, _by_day([each.in_sample for each in fits]))

    def continued(self, days: Days, effects: Sequence[Floats], today: int, count: int) -> "Decomposition":
        """The last `count` days up to today, given newer days and their effects. Those begin with a warm-up.

        The days that the training saw come from it, since their effects there are the honest, left-out ones.
        """
        first = max(self.first if today >= self.first else days.first, today + 1 - count)
        seam = max(min(self.first + len(self.load) - 1, today), days.first + WARM_UP_DAYS - 1, first)

        def joined(old: Floats, new: Floats) -> Floats:
            kept = old[first - self.first : seam - self.first]
            gap = np.full((seam - first - len(kept), *new.shape[1:]), np.nan, np.float32)
            return np.concatenate([kept, gap, new[seam - days.first :]], dtype=np.float32)

        load = joined(self.load, days.load)[: today + 1 - first]
        return Decomposition(self.site, first, load, joined(self.effects, _by_day(effects)))

    def last(self, count: int) -> "Decomposition":
        dropped = max(len(self.load) - count, 0)
        return Decomposition(self.site, self.first + dropped, self.load[dropped:], self.effects[dropped:])

    @property
    def residuals(self) -> Floats:
        return self.load[:, None] - self.effects[: len(self.load)]

    def explained(self, period: Period) -> Floats:
        """By the calendar and the weather alone, for intervals up to today."""
        days, seconds = np.divmod(period.wall, DAY)
        rows = days - self.first
        return np.where(
            rows >= 0, np.nan_to_num(self.effects[np.maximum(rows, 0), 0, seconds // self.site.step]), np.nan
        )

    def calendar(self, ahead: int) -> Calendar:
        """Up to so many days after today."""
        return Calendar.of(self.first, self.first + len(self.load) + ahead, self.site.country, self.site.subdivision)


def _by_day(effects: Sequence[Floats]) -> Floats:
    return (np.concatenate(effects) if len(effects) > 1 else effects[0]).swapaxes(0, 1)
