"""Snow and soil: how rain becomes recharge. Arrays are [day, weather year, parameter set].

A degree-day snow pack feeds a soil bucket. Of the water W that reaches a bucket with the filled share s, the share
s ** shape passes through as recharge, and the bucket loses crop_factor * E * min(s / stress_point, 1) to evaporation.
"""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import NamedTuple

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints

# °C, where no temperature is known.
NEVER_FREEZING = 99.0


class Prior(NamedTuple):
    """The values that a parameter may take, spread evenly or evenly in logarithms."""

    low: float
    high: float
    logarithmic: bool = False

    def at(self, places: Floats) -> Floats:
        """
        >>> Prior(1, 100, logarithmic=True).at(np.array([0, 0.5])).tolist()
        [1.0, 10.0]
        """
        low, high = self.low, self.high
        return np.asarray(low * (high / low) ** places if self.logarithmic else low + (high - low) * places)


def parameters_at(priors: Mapping[str, Prior], places: Floats) -> dict[str, Floats]:
    """From places [set, parameter] between 0 and 1."""
    return {name: each.at(own) for (name, each), own in zip(priors.items(), places.T, strict=True)}


class Fluxes(NamedTuple):
    water: Floats
    recharge: Floats
    unmet: Floats
    fill: Floats
    pack: Floats


@dataclass(frozen=True)
class Soils:
    """Many guesses at the ground, run side by side."""

    snow_below: Floats
    """°C at which half of the precipitation is snow."""
    melt_above: Floats
    """°C."""
    stress_point: Floats
    """The filled share under which plants take less than they could."""
    melt_rate: Floats
    """mm a day for each degree."""
    capacity: Floats
    """mm."""
    crop_factor: Floats
    shape: Floats

    @staticmethod
    def sample(priors: Mapping[str, Prior], count: int, seed: int) -> "Soils":
        from scipy.stats import qmc  # slow to import, and only a fit needs it

        return Soils(**parameters_at(priors, qmc.Sobol(len(priors), rng=seed).random(count)))

    @property
    def table(self) -> Floats:
        """[set, parameter]."""
        return np.column_stack(astuple(self))

    def __getitem__(self, chosen: Ints) -> "Soils":
        return Soils(*self.table[chosen].T)

    def run(self, rain: Floats, evaporation: Floats, temperature: Floats | None, fill: Floats, pack: Floats) -> Fluxes:
        """From the soil's share of its capacity and the snow's water in mm, as they stood the day before."""
        from meltemi_models.features.stores import recharge

        degrees = NEVER_FREEZING if temperature is None else temperature
        weather = np.stack(np.broadcast_arrays(rain, evaporation, degrees), axis=-1, dtype=float)
        start = np.empty((2, weather.shape[1], len(self.capacity)))
        start[0], start[1] = fill, pack
        return Fluxes(*recharge(weather, self.table, start))
