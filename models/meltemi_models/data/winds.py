"""The wind that an asset's inputs describe, whether as speed and direction or as components."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from meltemi_models.basics.arrays import Floats, coalesce
from meltemi_models.basics.variables import variable

HUB_HEIGHT, SHEAR_EXPONENT = 100, 1 / 7
# Further apart than this, two heights say different things about the air.
MAX_HEIGHT_RATIO = 1.7

Place = tuple[str, int]
"""A label and a height. The asset's own place has no label, and a wind of no stated height is taken to be at 10 m."""


@dataclass(frozen=True)
class Wind:
    """`east` and `north` are the components of the flow. They are gaps where only the speed is known."""

    speed: Floats
    east: Floats
    north: Floats

    @property
    def parts(self) -> tuple[Floats, Floats, Floats]:
        return self.speed, self.east, self.north

    def times(self, factor: float) -> "Wind":
        return self if factor == 1 else Wind(self.speed * factor, self.east * factor, self.north * factor)


def place_of(name: str) -> Place | None:
    """Of a variable that describes a wind."""
    parsed = variable(name)
    return (parsed.label, parsed.height or 10) if parsed.quantity.name.startswith("wind_") else None


def winds_of(inputs: Mapping[str, Floats]) -> dict[Place, Wind]:
    """Every place's wind. The first is the main one: the asset's own, at the height nearest to a hub's."""
    parts: dict[Place, dict[str, Floats]] = {}
    for name, values in inputs.items():
        if at := place_of(name):
            parts.setdefault(at, {})[variable(name).quantity.name] = values
    winds = {}
    for place in sorted(parts, key=lambda place: (place[0], abs(place[1] - 105))):
        given = parts[place]
        missing = np.full_like(next(iter(given.values())), np.nan)
        directions = [
            each["wind_direction"] for at, each in parts.items() if at[0] == place[0] and "wind_direction" in each
        ]
        bearing = np.radians(given.get("wind_direction", directions[0] if directions else missing))
        east, north = given.get("wind_u", missing), given.get("wind_v", missing)
        speed = coalesce(given.get("wind_speed", missing), np.hypot(east, north))
        if np.isfinite(speed).any():
            # A direction says where the wind comes from.
            winds[place] = Wind(
                speed, coalesce(east, -speed * np.sin(bearing)), coalesce(north, -speed * np.cos(bearing))
            )
    return {place: wind_at(winds, place) or wind for place, wind in winds.items()}


def stands_in(other: Place, place: Place) -> bool:
    return other[0] == place[0] and 1 / MAX_HEIGHT_RATIO <= other[1] / place[1] <= MAX_HEIGHT_RATIO


def wind_at(winds: Mapping[Place, Wind], place: Place) -> Wind | None:
    """With its gaps filled from heights near it, so that a feed which moves to another height carries on."""
    wind = None
    for other in sorted((each for each in winds if stands_in(each, place)), key=lambda each: abs(each[1] - place[1])):
        near = winds[other].times((place[1] / other[1]) ** SHEAR_EXPONENT)
        wind = near if wind is None else Wind(*map(coalesce, wind.parts, near.parts))
    return wind


def hub_speed(inputs: Mapping[str, Floats], count: int) -> Floats:
    """From the nearest wind that is known. A speed of no stated height is taken to be at the hub already."""
    speed: Floats = np.full(count, np.nan)
    stated = {variable(name).height for name in inputs}
    for (_, height), wind in winds_of(inputs).items():
        speed = coalesce(speed, wind.speed * ((HUB_HEIGHT / height) ** SHEAR_EXPONENT if height in stated else 1))
    return speed
