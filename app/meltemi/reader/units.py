"""Units as files write them, and conversion between them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.basics.periods import DAY, MONTH
from meltemi_models.basics.variables import variable
from meltemi_models.site import Site

if TYPE_CHECKING:
    from pint import UnitRegistry

AS_IS, OF_CAPACITY, SHARE = "as is", "% of capacity", "fraction"
DAILY_RATE = "m3/d"
# Each is a pattern for the unit in lower case, without spaces and dots.
_SPELLINGS = {
    "degC": r"(°|deg(rees?)?|grad(en)?)?(c|cel[sc]ius|centigrade)", "kelvin": r"(°|deg(rees?)?)?(k|kelvin)",
    "degF": r"(°|deg(rees?)?)?(f|fahrenheit)", "percent": r"%(rh)?|pct|pro[cz]ent(en)?",
    "degree": r"°[nt]?|deg(rees?)?(true|north)?|grad(en)?", "km/h": r"kmh|kph|km/hr?", "m/s": r"ms|mps", "mph": "mph",
    "knot": r"kts?|kn", "hPa": r"mb|hpa", "kPa": "kpa", "Pa": "pa", "inHg": "inhg", "mmHg": "mmhg", "W": "w",
    "kW": r"kwe?", "MW": r"mw(e|ac|med|avg)?", "GW": "gw", "Wh": "wh", "kWh": "kwh", "MWh": "mwh", "GWh": "gwh",
    "TWh": "twh", "kVA": r"kvar?", "MVA": r"mvar?", "kVA*h": r"kvar?h", "W/m**2": "w/m2", "ft**3/s": "cfs",
    "m**3/s": r"cms|cumecs?", "m**3/h": r"cmh|m3/hr?", "l/s": "lps", "gallon/minute": "gpm", "megagallon/day": "mgd",
    "megaliter": "ml", "megaliter/day": r"ml/?d(ay)?", "hm**3": r"mcm|mm3|(mio|million)m3", "hour": r"uur|uren|hrs?",
    "acre_foot": r"af|ac(re)?-?f(ee|oo)?t", "mm": r"(kg|l)/m2", "okta": r"o[ck]tas?|eighths|octants|achtsten",
    "dimensionless": r"fraction|share|ratio|0-1",
}  # fmt: skip
_WORDS = [
    (r"\^|\*\*", ""), ("º", "°"), ("²", "2"), ("³", "3"), (" per ", "/"), (r"(?i)\bcubic (\w+)", r"\g<1>3"),
    (r"(?i)\bsquare (\w+)", r"\g<1>2"), (r"[ .]([a-z]+)(-1|⁻¹)", r"/\1"), (r"[ .]([a-z]+)[-⁻]2", r"/\g<1>2"),
    (r"(?i)^tenths (of )?(an? )?", "0.1 "), (r"^1/10 ?", "0.1 "), (r"(?i)^thousands? (of )?", "1000 "),
    (r"^10([36]) ", r"1e\1 "), (r"(?i)^(c?m|mm|ft) ?(h2o|wc)$", r"\1"),
]  # fmt: skip
_FACTOR = re.compile(r"(?:x ?)?(0[.,]0*1|10+|1e-?\d) ?(?=[^\d.,])")
_LEVEL = re.compile(
    r"(?i)([cm]?m|ft|feet|met(?:er|re)s?)(?:[ _.,+]+|(?=-|a\.?m?s\.?l|a?od|ahd|b[gmt]|nap|nn|ngf|ü))((?!x\b)\D.*)"
)
_BELOW = re.compile(r"(?i)below|\b(m|ft)?b\.?(g\.?[ls]|toc|mp|ls)\b|- ?mv\b|\bu(nter|\.) ?[gm][op]k?\b")
_GROUND = re.compile(r"(?i)^(?!.*above).*\b(mv|mp|maaiveld|gok|toc|ground|surface|casing)\b")


class UnknownLengthError(Exception):
    """A conversion between an amount and a rate needs to know how long the rows are."""


@dataclass(frozen=True)
class Measure:
    factor: float
    unit: Any


@cache
def _registry() -> "UnitRegistry[Any]":
    from pint import UnitRegistry  # slow to load, and most files need no conversion

    registry: UnitRegistry[Any] = UnitRegistry()
    registry.define("okta = 0.125")
    return registry


@lru_cache(maxsize=4096)
def _spelled(text: str) -> tuple[float, str]:
    """A factor, and the unit as pint writes it. A level's datum is dropped, unless it leaves up and down in doubt."""
    for pattern, replacement in _WORDS:
        text = re.sub(pattern, replacement, text.strip())
    factor = 1.0
    if match := _FACTOR.match(text):
        factor, text = float(match[1].replace(",", ".")), text[match.end() :]
    bare = re.sub(r"[ _.]", "", text.casefold())
    if known := next((ours for ours, pattern in _SPELLINGS.items() if re.fullmatch(pattern, bare)), None):
        return factor, known
    level = _LEVEL.fullmatch(text)
    if level and "/" not in text and (is_depth(text) or not _GROUND.match(level[2])):
        return factor, level[1].casefold()
    lowered = re.sub(r"[A-Za-z]{4,}|\b(?:M(?=3|/|$)|MM|CM|FT)|(?<=/)[A-Z]+", lambda word: word[0].casefold(), text)
    return factor, re.sub(r"(?<=[a-z])([23])\b", r"**\1", lowered)


@lru_cache(maxsize=4096)
def measure_of(text: str) -> Measure | None:
    """Pint evaluates what it is given, so only the plain shape of a unit reaches it."""
    factor, unit = _spelled(text)
    if not re.fullmatch(r"[A-Za-z_]{1,20}(\*\*[23])?( ?[/*] ?[A-Za-z]{1,20}(\*\*[23])?){0,2}", unit):
        return None
    try:
        return Measure(factor, _registry().Unit(unit))
    except (AttributeError, TypeError, ValueError):
        return None


def is_depth(unit: str) -> bool:
    return bool(_BELOW.search(unit))


def is_head(name: str, site: Site) -> bool:
    return site.traits.is_pumped and name == site.target


def unit_of(name: str, site: Site) -> str | None:
    """The unit that a variable is kept in. Pumping has that of its own record, which is not known here."""
    if site.traits.bounds == "capacity" and name in ("setpoint", "available"):
        return site.unit if name == "setpoint" else SHARE
    return site.unit if name == site.target else variable(name).quantity.unit


def _are_same(theirs: str, ours: str) -> bool:
    return theirs == AS_IS or _spelled(theirs) == _spelled(ours) or theirs.casefold() == ours.casefold()


def time_power(theirs: str, ours: str) -> int | None:
    """The power of time that turns one into the other: -1 from energy to power. None if nothing does."""
    if _are_same(theirs, ours):
        return 0
    source, wanted = measure_of(theirs), measure_of(ours)
    if source is None or wanted is None:
        return None
    ratio = dict(wanted.unit.dimensionality / source.unit.dimensionality)
    power = ratio.pop("[time]", 0)
    return int(power) if not ratio and power in (-1, 0, 1) else None


@np.errstate(over="ignore", invalid="ignore")
def converted(values: Floats, theirs: str, ours: str, lengths: Callable[[], Ints | None] = lambda: None) -> Floats:
    """The units must have a `time_power`. `lengths` gives each row's seconds."""
    if _are_same(theirs, ours):
        return values
    source, wanted, power = measure_of(theirs), measure_of(ours), time_power(theirs, ours)
    assert source and wanted and power is not None  # noqa: PT018
    amounts, unit = values * source.factor, source.unit
    if power:
        if (seconds := lengths()) is None:
            raise UnknownLengthError
        amounts, unit = amounts * seconds.astype(float) ** power, unit * _registry().Unit("s") ** power
    if "/ month" in str(source.unit) and (seconds := lengths()) is not None and seconds.min(initial=MONTH) > 27 * DAY:
        # Pint's month is a twelfth of a year, and the rows' months are those of the calendar.
        amounts *= _registry().Quantity(1, "month").m_as("s") * np.rint(seconds / MONTH) / seconds
    result: Floats = _registry().Quantity(amounts, unit).m_as(wanted.unit) / wanted.factor
    # Without the last digits that a conversion adds, so that 50 °F is 10 °C.
    return np.round(result, 10, out=result)
