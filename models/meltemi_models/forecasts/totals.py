"""What the values of a period add up to: an energy or a volume."""

import re
from dataclasses import dataclass

import numpy as np

from meltemi_models.basics.arrays import Floats
from meltemi_models.basics.errors import BadRequestError
from meltemi_models.basics.periods import DAY, HOUR, MINUTE, MONTH, WEEK, YEAR, Period
from meltemi_models.forecasts.forecast import QUANTILES
from meltemi_models.site import Site

_SECONDS = {
    "s|sec|second": 1, "min|minute": MINUTE, "h|hr|hour": HOUR, "d|day": DAY, "wk|week": WEEK, "mo|month": MONTH,
    "a|y|yr|year": YEAR,
}  # fmt: skip
_ABBREVIATED = {
    "cfs": "ft3/s", "cusecs?": "ft3/s", "cms": "m3/s", "cumecs?": "m3/s", "cmh": "m3/h", "lps": "l/s",
    "gpm": "gal/min", "mgd": "Mgal/d", "mld": "Ml/d",
}  # fmt: skip
_RATE = re.compile(r"(.+?) ?(?:/| per ) ?(\w+)|(.+?)[ .·]([a-z]+)(?:\^?-1|⁻¹)", re.IGNORECASE)
_POWER = re.compile(r"([kMGT]?(?:W|VAr?))(?:e|ac|dc|p)?", re.IGNORECASE)


@dataclass(frozen=True)
class Total:
    unit: str
    value: float
    quantiles: Floats

    def document(self) -> dict[str, str | float]:
        numbers = zip(("value", *QUANTILES), (self.value, *self.quantiles), strict=True)
        return {"unit": self.unit, **{name: float(f"{number:.7g}") for name, number in numbers}}


def adds_up(site: Site) -> bool:
    """Whether its forecasts have a total over time, which a level has not."""
    target = site.traits.target
    return site.traits.has_forecasts and not (target and target.extent == "moment")


def energy_of(power: str) -> str | None:
    """
    >>> [energy_of(each) for each in ("MW", "kVA", "MWac", "m")]
    ['MWh', 'kVAh', 'MWh', None]
    """
    match = _POWER.fullmatch(power.strip())
    return match and f"{match[1]}h"


def integral(site: Site, period: Period) -> tuple[str, Floats]:
    """The unit of a total, and the factor by which each interval's value counts in it."""
    if not adds_up(site):
        raise BadRequestError("total", f"a {site.target} is a level, which does not add up over time")
    if site.is_amount:
        return site.unit, np.ones(len(period))
    unit, seconds = _amount_and_seconds(site.unit.strip(), site.step)
    lengths, step = np.diff(period.edges), period.grid.step
    if step.months and seconds >= MONTH:
        # So much a month is meant of February too.
        return unit, np.full(len(period), step.months / round(seconds / MONTH))
    return unit, lengths / seconds


def _amount_and_seconds(unit: str, step: int) -> tuple[str, int]:
    """
    >>> [_amount_and_seconds(each, HOUR) for each in ("MW", "m³/s", "cfs", "m3 s-1", "pu")]
    [('MWh', 3600), ('m³', 1), ('ft3', 1), ('m3', 1), ('pu h', 3600)]
    """
    unit = next((long for short, long in _ABBREVIATED.items() if re.fullmatch(short, unit.casefold())), unit)
    if energy := energy_of(unit):
        return energy, HOUR
    if rate := _RATE.fullmatch(unit):
        amount, time = filter(None, rate.groups())
        for names, seconds in _SECONDS.items():
            if re.fullmatch(names, time.casefold()):
                return amount, seconds
    return (f"{unit} h", HOUR) if step < DAY else (f"{unit} d", DAY)
