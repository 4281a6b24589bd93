"""Snow and soil: how rain becomes recharge. Arrays are [day, weather year, parameter set].

A degree-day snow pack feeds a soil bucket. Of the water W that reaches a bucket with the filled share s, the share
s ** shape passes through as recharge, and the bucket loses crop_factor * E * min(s / stress_point, 1) to evaporation.
"""

from dataclasses import dataclass, fields

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints


@dataclass(frozen=True)
class Fluxes:
    water: Floats
    recharge: Floats
    unmet: Floats
    fill: Floats
    pack: Floats


@dataclass(frozen=True)
class Soils:
    """Many guesses at the ground above a well, run side by side."""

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
    def sample(count: int, seed: int) -> "Soils":
        from scipy.stats import qmc  # slow to import, and only a fit needs it

        draws = iter(qmc.Sobol(len(fields(Soils)), rng=seed).random(count).T)

        def uniform(low: float, high: float) -> Floats:
            return np.asarray(low + (high - low) * next(draws))

        def log_uniform(low: float, high: float) -> Floats:
            return np.asarray(low * (high / low) ** next(draws))

        return Soils(
            snow_below=uniform(-3, 2),
            melt_above=uniform(-2, 3),
            stress_point=uniform(0.2, 1),
            melt_rate=log_uniform(1, 8),
            capacity=log_uniform(10, 600),
            crop_factor=log_uniform(0.5, 2),
            shape=log_uniform(1, 12),
        )

    def __getitem__(self, chosen: Ints) -> "Soils":
        return Soils(*(getattr(self, each.name)[chosen] for each in fields(self)))

    def run(self, rain: Floats, evaporation: Floats, temperature: Floats | None, fill: Floats, pack: Floats) -> Fluxes:
        """From the soil's share of its capacity and the snow's water in mm, as they stood the day before."""
        capacity = self.capacity
        water = rain[..., None] + np.zeros_like(capacity)
        before, pack = np.broadcast_to(pack, water[:1].shape), np.zeros_like(water)
        if temperature is not None:
            degrees = temperature[..., None]
            snowfall = water * np.clip((self.snow_below + 1 - degrees) / 2, 0, 1)
            gain = snowfall - self.melt_rate * np.maximum(degrees - self.melt_above, 0)
            total = before + np.cumsum(gain, axis=0)
            pack = total - np.minimum(np.minimum.accumulate(total, axis=0), 0)
            water = np.maximum(water - np.diff(pack, axis=0, prepend=before), 0)

        # The loop works in shares of the soil's capacity, to keep each day to a few operations.
        wetting, demand = water / capacity, np.maximum(evaporation, 0)[..., None] * (self.crop_factor / capacity)
        start = np.broadcast_to(fill, wetting[:1].shape)
        wet, fill = np.empty_like(wetting), np.empty_like(wetting)
        share, stressed = start[0], np.minimum(demand / self.stress_point, 1)
        for day in range(len(wetting)):
            full = np.minimum(share + wetting[day] * (1 - share**self.shape), 1, out=wet[day])
            share = np.subtract(full, np.minimum(demand[day], stressed[day] * full), out=fill[day])
        kept = wet - np.concatenate([start, fill[:-1]])
        return Fluxes(water, water - kept * capacity, (demand - (wet - fill)) * capacity, fill, pack)
