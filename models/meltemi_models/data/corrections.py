"""Readings that were held for a time and then corrected, so that a backtest sees what a live forecast would have."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from meltemi_models.basics.arrays import Ints
from meltemi_models.data.history import History
from meltemi_models.data.series import Series


@dataclass(frozen=True)
class Replaced:
    """The values of one variable that one batch replaced."""

    name: str
    former: Series
    arrived_at: Ints
    replaced_at: int

    def undone(self, latest: Series, moment: int) -> Series:
        """With those values put back that were held at a moment."""
        if self.replaced_at <= moment or not len(stood := self.former[self.arrived_at <= moment]):
            return latest
        places = latest.times.searchsorted(stood.times).clip(max=len(latest) - 1)
        found, values = latest.times[places] == stood.times, latest.values.copy()
        values[places[found]] = stood.values[found]
        return Series(latest.times, values)


def held_at(history: History, moment: int, corrections: Iterable[Replaced]) -> History:
    """Cut back to a moment, and without the corrections that came after it."""
    known = history.at(moment)
    readings = dict(known.readings)
    for each in corrections:
        if each.name in readings:
            readings[each.name] = each.undone(readings[each.name], moment)
    return replace(known, readings=readings)
