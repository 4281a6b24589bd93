"""What a variable's name says: `quantity[_HEIGHTm][_label]`."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

Combination = Literal["mean", "sum", "least", "greatest", "direction"]
Extent = Literal["spacing", "moment", "held"]


@dataclass(frozen=True)
class Quantity:
    """`extent` is the time that a value speaks for: its series' spacing, its own interval, or until the next value."""

    name: str
    unit: str | None = None
    low: float = -1e12
    high: float = 1e12
    combination: Combination = "mean"
    extent: Extent = "spacing"


TARGETS = {"load": "load", "wind": "power", "aquifer": "head", "inflow": "inflow"}
OTHER = Quantity("other")
QUANTITIES = {
    quantity.name: quantity
    for quantity in (
        Quantity("temperature_min", "degC", -90, 60, "least"),
        Quantity("temperature_max", "degC", -90, 60, "greatest"),
        Quantity("temperature", "degC", -90, 60),
        Quantity("humidity", "percent", 0, 110),
        Quantity("cloud_cover", "percent", 0, 105),
        Quantity("pressure", "hPa", 450, 1100),
        Quantity("radiation", "W/m**2", -20, 1600),
        Quantity("wind_speed", "m/s", 0, 90),
        Quantity("wind_u", "m/s", -90, 90),
        Quantity("wind_v", "m/s", -90, 90),
        Quantity("wind_direction", "degree", -180, 360, "direction"),
        Quantity("river_stage", "m", -500, 6000),
        Quantity("streamflow", "m**3/s", 0, 400_000),
        Quantity("pumping", extent="held"),
        Quantity("precipitation", "mm", 0, 30_000, "sum"),
        Quantity("evaporation", "mm", -5, 6000, "sum"),
        Quantity("sunshine", "hour", 0, 5000, "sum"),
        Quantity("invalid_seconds", "second", 0, 32e6, "sum"),
    )
}
_TARGET_QUANTITIES = {
    name: Quantity(name, extent="moment" if name == "head" else "spacing") for name in TARGETS.values()
}
_NAME = re.compile(rf"({'|'.join(QUANTITIES)})(?:_([0-9]{{1,4}})m)?(?:_(.+))?")


@dataclass(frozen=True)
class Variable:
    quantity: Quantity
    height: int | None = None
    label: str = ""


@lru_cache(maxsize=4096)
def variable(name: str) -> Variable:
    """
    >>> parsed = variable("wind_u_100m_s3")
    >>> parsed.quantity.name, parsed.height, parsed.label
    ('wind_u', 100, 's3')
    """
    if match := _NAME.fullmatch(name):
        quantity, height, label = match.groups()
        return Variable(QUANTITIES[quantity], int(height) if height else None, label or "")
    return Variable(_TARGET_QUANTITIES.get(name, OTHER))
