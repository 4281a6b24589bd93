"""Answers in another unit than the asset's: a multiple of it, or energy for power and volume for flow."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from meltemi.problems import Invalid
from meltemi.reader.units import converted, measure_of, time_power
from meltemi_models.basics.arrays import Floats
from meltemi_models.basics.periods import Period
from meltemi_models.forecasts.totals import energy_of
from meltemi_models.site import Site

# Conversions are rounded to ten decimals, which would spoil a small factor.
_PROBE = 1e12


@dataclass(frozen=True)
class OutputConversion:
    """Values are multiplied by the factor, and by their interval's seconds to the power of `time`."""

    unit: str
    is_amount: bool
    factor: float = 1
    time: int = 0

    @staticmethod
    def of(site: Site, unit: str | None) -> "OutputConversion":
        if (found := OutputConversion.if_any(site, unit)) is None:
            raise not_convertible(site, unit)
        return found

    @staticmethod
    def if_any(site: Site, unit: str | None) -> "OutputConversion | None":
        own = OutputConversion(site.unit, site.is_amount)
        return own if unit is None else own.to(unit)

    def to(self, unit: str) -> "OutputConversion | None":
        """From this one's unit to another."""
        return (
            OutputConversion(unit, self.is_amount) if unit == self.unit else _between(self.unit, unit, self.is_amount)
        )

    def for_totals(self, site: Site, own: str) -> tuple[str, float]:
        """The unit of a total that suits this one, and the factor from the asset's `own` unit of totals."""
        wanted = self.unit if self.is_amount else energy_of(self.unit)
        onward = OutputConversion(own, is_amount=True).to(wanted) if wanted and self.unit != site.unit else None
        return (onward.unit, onward.factor) if onward else (own, 1)

    def factors(self, period: Period) -> Floats:
        return np.asarray(self.factor * np.diff(period.edges).astype(float) ** self.time)


def not_convertible(site: Site, unit: str | None) -> Invalid:
    return Invalid.field("unit", f"{site.unit} cannot be converted to {unit!r}")


@lru_cache(maxsize=256)
def _between(own: str, wanted: str, is_amount: bool) -> OutputConversion | None:
    power = time_power(own, wanted) if measure_of(own) and measure_of(wanted) else None
    if power is None or power not in (0, -1 if is_amount else 1):
        return None
    zero, probe = converted(np.array([0, _PROBE]), own, wanted, lambda: np.ones(2, np.int64))
    return None if zero else OutputConversion(wanted, is_amount != bool(power), float(probe) / _PROBE, power)
