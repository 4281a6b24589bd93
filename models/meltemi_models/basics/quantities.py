"""The physical quantities that inputs can be: their units and ranges, and how they combine and fail."""

from dataclasses import dataclass
from typing import Literal

from meltemi_models.basics.periods import DAY, HOUR

Combination = Literal["mean", "sum", "least", "greatest", "direction"]
Extent = Literal["spacing", "moment", "held"]


@dataclass(frozen=True)
class Cleaning:
    """Which faults can be told in a series of the quantity."""

    stuck_seconds: int | None = None
    """If it never holds still: the least time that a stuck sensor must last."""
    rests_at: Literal["bounds", "floor"] | None = None
    """Where it does hold still: in a calm and at full output, or in a well that has drained."""
    smooth: bool = False
    """Whether a spike is a fault. Gusts, showers and floods are real ones."""
    dead_at_zero: bool = False
    shifts: Literal["level", "datum", "factor"] | None = None
    """How a lasting departure shows: in the level of whole days, or as one jump by a difference or by a factor."""


@dataclass(frozen=True)
class Quantity:
    """`extent` is the time that a value speaks for: its series' spacing, its own interval, or until the next value."""

    name: str
    unit: str | None = None
    low: float = -1e12
    high: float = 1e12
    combination: Combination = "mean"
    extent: Extent = "spacing"
    cleaning: Cleaning = Cleaning()


OTHER = Quantity("other")
# Of a plant that has a capacity. Only these very names have that meaning.
LIMITS = {name: Quantity(name, extent="held") for name in ("available", "setpoint")}
QUANTITIES = {
    quantity.name: quantity
    for quantity in (
        Quantity("temperature_min", "degC", -90, 60, "least"),
        Quantity("temperature_max", "degC", -90, 60, "greatest"),
        Quantity("temperature", "degC", -90, 60, cleaning=Cleaning(stuck_seconds=DAY, smooth=True)),
        Quantity("humidity", "percent", 0, 110),
        Quantity("cloud_cover", "percent", 0, 105),
        Quantity("pressure", "hPa", 450, 1100, cleaning=Cleaning(smooth=True)),
        Quantity("radiation", "W/m**2", -20, 1600),
        Quantity("wind_speed", "m/s", 0, 90, cleaning=Cleaning(stuck_seconds=6 * HOUR)),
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
