"""Converting the unit that a header states into the one that the variable is kept in."""

import re
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from meltemi.problems import Invalid
from meltemi.reader.headers import Column
from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.basics.variables import variable
from meltemi_models.site import Site

if TYPE_CHECKING:
    from pint import UnitRegistry

_SPELLINGS = {
    "c": "degC", "degc": "degC", "°c": "degC", "celsius": "degC", "f": "degF", "degf": "degF", "°f": "degF",
    "fahrenheit": "degF", "k": "kelvin", "%": "percent", "°": "degree", "deg": "degree", "degrees": "degree",
    "kmh": "km/h", "kph": "km/h", "ms": "m/s", "mps": "m/s", "kt": "knot", "kts": "knot", "kn": "knot", "mb": "hPa",
    "hpa": "hPa", "kpa": "kPa", "pa": "Pa", "w": "W", "kw": "kW", "mw": "MW", "gw": "GW", "wh": "Wh", "kwh": "kWh",
    "mwh": "MWh", "gwh": "GWh", "twh": "TWh", "cfs": "ft**3/s", "cms": "m**3/s", "cumecs": "m**3/s", "masl": "m",
    "w/m2": "W/m**2",
}  # fmt: skip


@cache
def _registry() -> "UnitRegistry[Any]":
    from pint import UnitRegistry  # slow to load, and most files need no conversion

    return UnitRegistry()


def _spelled(unit: str) -> str:
    plain = unit.replace("º", "°").replace("²", "2").replace("³", "3").replace("^", "").replace("**", "")
    return _SPELLINGS.get(re.sub(r"[ _]", "", plain.casefold())) or re.sub(r"(?<=[a-z])([23])\b", r"**\1", plain)


def _parsed(unit: str) -> Any:
    """Pint evaluates what it is given, so only the plain shape of a unit reaches it."""
    if not re.fullmatch(r"[A-Za-z]{1,20}(\*\*[23])?( ?/ ?[A-Za-z]{1,20}(\*\*[23])?){0,2}", unit):
        return None
    try:
        return _registry().Unit(unit)
    except (AttributeError, TypeError, ValueError):
        return None


def unit_of(name: str, site: Site) -> str | None:
    return site.unit if name == site.target else variable(name).quantity.unit


def converted(values: Floats, column: Column, site: Site, lengths: Callable[[], Ints | None]) -> Floats | None:
    """The values in our unit, or None if the header's text is no unit. `lengths` gives each row's seconds."""
    ours = unit_of(column.name, site)
    if not column.unit or not ours or _spelled(column.unit).casefold() == _spelled(ours).casefold():
        return values
    theirs, wanted = _parsed(_spelled(column.unit)), _parsed(_spelled(ours))
    if theirs is None:
        return None
    if wanted is not None and theirs.is_compatible_with(wanted):
        return values if theirs == wanted else _tidy(_registry().Quantity(values, theirs).m_as(wanted))
    second = _registry().Unit("s")
    # Energy in an interval becomes mean power, and a rate of rain an amount.
    for power in (-1, 1) if wanted is not None else ():
        if (theirs * second**power).is_compatible_with(wanted):
            if (seconds := lengths()) is None:
                raise Invalid.field(
                    column.header, f"one row does not show how long its interval is; send {ours} instead"
                )
            return _tidy(
                values * seconds.astype(float) ** power * _registry().Quantity(1, theirs * second**power).m_as(wanted)
            )
    advice = f"convert it, or state the right unit with column={column.header}:{column.name} (UNIT)"
    raise Invalid.field(column.header, f"{column.unit} cannot be converted to {ours}; {advice}")


def _tidy(values: Floats) -> Floats:
    """Without the last digits that a conversion adds, so that 50 °F is 10 °C."""
    return np.round(values, 10, out=values)
