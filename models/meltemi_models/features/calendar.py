"""Weekdays, public holidays and the days around them."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from meltemi_models.arrays import Floats, Ints, Mask
from meltemi_models.errors import BadRequestError
from meltemi_models.periods import DAY, date_of, day_number, month_starts, months_of, weekdays


@lru_cache(maxsize=4096)
def public_holidays(country: str, subdivision: str | None, year: int) -> tuple[dict[int, str], frozenset[int]]:
    """The name of each holiday by day number, and the weekdays of the weekend."""
    import holidays  # slow to import, and only assets with a country need it

    try:
        days = holidays.country_holidays(country, subdivision, years=year, language="en_US")
    except (NotImplementedError, TypeError):
        if subdivision:
            public_holidays(country, None, year)
            raise BadRequestError("subdivision", f"{subdivision!r} is not an ISO 3166-2 code in {country}") from None
        raise BadRequestError(
            "country", f"no holidays are known for {country!r}; use an ISO 3166 code, such as GR"
        ) from None
    return {day_number(day): name for day, name in days.items()}, frozenset(days.weekend)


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
