"""Weekdays, public holidays and the days around them."""

from dataclasses import dataclass

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, Mask
from meltemi_models.basics.holidays import public_holidays
from meltemi_models.basics.periods import DAY, date_of, month_starts, months_of, weekdays


@dataclass(frozen=True)
class Calendar:
    """Facts about consecutive local days."""

    days: Ints
    names: list[str]
    holiday: Mask
    weekend: Mask

    @staticmethod
    def of(first: int, stop: int, country: str | None, subdivision: str | None) -> "Calendar":
        named: dict[int, str] = {}
        weekend = frozenset({5, 6})
        if country:
            for year in range(date_of(first).year, date_of(stop).year + 1):
                found, weekend = public_holidays(country, subdivision, year)
                named |= found
        days = np.arange(first, stop)
        names = [named.get(day, "") for day in range(first, stop)]
        return Calendar(days, names, np.array([bool(name) for name in names]), np.isin(weekdays(days), list(weekend)))

    @property
    def off(self) -> Mask:
        return self.holiday | self.weekend

    @property
    def month_and_day(self) -> Ints:
        """1224 is the 24th of December."""
        months = months_of(self.days * DAY)
        return (months % 12 + 1) * 100 + self.days - month_starts(months) // DAY + 1


def harmonics(angle: Floats, count: int) -> list[Floats]:
    """Sines and cosines of an angle and its multiples."""
    return [wave(n * angle) for n in range(1, count + 1) for wave in (np.sin, np.cos)]


def named_harmonics(cycle: str, angle: Floats, count: int) -> dict[str, Floats]:
    names = (f"{cycle} {wave} {n}" for n in range(1, count + 1) for wave in ("sine", "cosine"))
    return dict(zip(names, harmonics(angle, count), strict=True))
