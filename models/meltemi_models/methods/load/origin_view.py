"""What was known of load and weather at some origin, when a later day was to be forecast."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, coalesce, forward_fill, mean_of_known, ratio
from meltemi_models.basics.periods import weekdays
from meltemi_models.features.calendar import Calendar

USUAL_DAYS = 21
WORKING, FIRST_OF_WEEKEND, REST = range(3)


@dataclass(frozen=True)
class DayTable:
    """Load and weather as [day, slot], where a cell is a place in the flattened table. Only load has gaps.

    The calendar runs a day longer.
    """

    load: Floats
    weather: Mapping[str, Floats]
    temperature: Floats
    calendar: Calendar

    @property
    def slots(self) -> int:
        return int(self.load.shape[1])

    @cached_property
    def day_types(self) -> Ints:
        """A holiday counts as a Sunday."""
        days = self.calendar
        is_first_of_weekend = days.weekend & np.roll(days.weekend, -1) & ~days.holiday
        return np.where(is_first_of_weekend, FIRST_OF_WEEKEND, REST * days.off)[:-1]

    @cached_property
    def usual(self) -> Floats:
        """[day type, day, slot]: the mean load on days of that type, in the three weeks that end with that day."""
        any_day = forward_fill(_trailing_mean(self.load))
        any_day = np.nan_to_num(coalesce(any_day, mean_of_known(any_day, axis=1)[:, None]))
        types = self.day_types[:, None]
        means = (
            _trailing_mean(np.where(types == each, self.load, np.nan)) for each in (WORKING, FIRST_OF_WEEKEND, REST)
        )
        return np.array([coalesce(mean, any_day) for mean in means])

    @cached_property
    def usual_temperature(self) -> Floats:
        return _trailing_mean(self.temperature)


def _trailing_mean(values: Floats) -> Floats:
    totals = np.cumsum([np.nan_to_num(values), np.isfinite(values)], axis=1, dtype=float)
    totals[:, USUAL_DAYS:] = totals[:, USUAL_DAYS:] - totals[:, :-USUAL_DAYS]
    return ratio(totals[0], totals[1])


@dataclass(frozen=True)
class OriginView:
    """Each row is a day to forecast, with its origin: the last cell of `load` that it may see.

    In a long forecast `load` continues with earlier answers, and the anchor stays at the last real reading so that
    the usual load cannot drift with them. Days, origins and anchors are columns, and the rest is [row, slot].
    """

    table: DayTable
    days: Ints
    origins: Ints
    anchors: Ints
    load: Floats
    shift: int = 0

    @staticmethod
    def of(table: DayTable, days: Ints, origins: Ints) -> "OriginView":
        return OriginView(table, days[:, None], origins[:, None], origins[:, None], table.load)

    def earlier(self, slots: int) -> "OriginView":
        """The same origins, looking at cells that many slots before."""
        return replace(self, shift=self.shift + slots)

    @cached_property
    def cells(self) -> Ints:
        return self.days * self.table.slots + np.arange(self.table.slots) - self.shift

    def last(self, days: int) -> Ints:
        """The latest known cells that lie a multiple of some days before: 1 for the last day, 7 for the last week."""
        stride = days * self.table.slots
        return np.asarray(self.cells - stride * np.maximum(-((self.origins - self.cells) // stride), 1))

    def usual_at(self, cells: Ints) -> Floats:
        days, slots = np.divmod(np.maximum(cells, 0), self.table.slots)
        return np.asarray(self.table.usual[self.table.day_types[days], self._last_days_known(slots), slots])

    @cached_property
    def usual(self) -> Floats:
        return self.usual_at(self.cells)

    def departure_at(self, cells: Ints) -> Floats:
        """Load less the usual load. A gap, and anything past the origin, counts as usual."""
        load = np.where(cells <= self.origins, self.load.take(cells, mode="clip"), np.nan)
        return np.asarray(np.nan_to_num(load - self.usual_at(cells)))

    def temperature_at(self, cells: Ints) -> Floats:
        return self.table.temperature.take(cells, mode="clip")

    @property
    def usual_temperature(self) -> Floats:
        """The mean at each slot over the weeks that the usual load comes from."""
        slots = self.cells % self.table.slots
        return self.table.usual_temperature[self._last_days_known(slots), slots]

    def _last_days_known(self, slots: Ints) -> Ints:
        return np.maximum((self.anchors - slots) // self.table.slots, 0)

    def nearness(self, hours: float) -> Floats:
        """1 at the origin, fading over about this time."""
        return np.asarray(np.exp(-np.maximum(self.cells - self.origins, 0) * 24 / self.table.slots / hours))

    @property
    def actual(self) -> Floats:
        """What is to be learnt, and no input."""
        return self.table.load.take(self.cells)

    @property
    def hour_angle(self) -> Floats:
        return 2 * np.pi * (self.cells % self.table.slots) / self.table.slots

    @property
    def weekdays(self) -> Floats:
        """[row, weekday], as indicators. A holiday counts as the last day of the weekend."""
        calendar = self.table.calendar
        weekday = weekdays(calendar.days)
        last_of_weekend = weekday[np.argmax(calendar.weekend[:-1] & ~calendar.weekend[1:])]
        return np.eye(7)[np.where(calendar.holiday, last_of_weekend, weekday)[self.days[:, 0]]]


def day_mean(values: Floats) -> Floats:
    return np.asarray(values.mean(axis=1, keepdims=True))
