"""Snow and soil: how rain becomes recharge. Arrays are [day, weather year, parameter set]."""

from dataclasses import dataclass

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
    """Many guesses at the ground above a well, run side by side. A column of `draws` is one guess."""

    draws: Floats

    @staticmethod
    def sample(count: int, seed: int) -> "Soils":
        from scipy.stats import qmc  # slow to import, and only a fit needs it

        return Soils(qmc.Sobol(7, rng=seed).random(count).T)

    def __getitem__(self, chosen: Ints) -> "Soils":
        return Soils(self.draws[:, chosen])

    def run(self, rain: Floats, evaporation: Floats, temperature: Floats | None, fill: Floats, pack: Floats) -> Fluxes:
        """From the soil's share of its capacity and the snow's water in mm, as they stood the day before."""
        snow_below, melt_above, stress_point = -3 + 5 * self.draws[0], -2 + 5 * self.draws[1], 0.2 + 0.8 * self.draws[2]
        melt_rate, capacity, crop_factor, exponent = (
            low * (high / low) ** draw
            for (low, high), draw in zip(((1, 8), (10, 600), (0.5, 2), (1, 12)), self.draws[3:], strict=True)
        )
        water = rain[..., None] + np.zeros_like(capacity)
        before, pack = np.broadcast_to(pack, water[:1].shape), np.zeros_like(water)
        if temperature is not None:
            degrees = temperature[..., None]
            gain = water * np.clip((snow_below + 1 - degrees) / 2, 0, 1) - melt_rate * np.maximum(
                degrees - melt_above, 0
            )
            total = before + np.cumsum(gain, axis=0)
            pack = total - np.minimum(np.minimum.accumulate(total, axis=0), 0)
            water = np.maximum(water - np.diff(pack, axis=0, prepend=before), 0)

        # The loop works in shares of the soil's capacity, to keep each day to a few operations.
        wetting, demand = water / capacity, np.maximum(evaporation, 0)[..., None] * (crop_factor / capacity)
        start = np.broadcast_to(fill, wetting[:1].shape)
        wet, fill = np.empty_like(wetting), np.empty_like(wetting)
        share, stressed = start[0], np.minimum(demand / stress_point, 1)
        for day in range(len(wetting)):
            full = np.minimum(share + wetting[day] * (1 - share**exponent), 1, out=wet[day])
            share = np.subtract(full, np.minimum(demand[day], stressed[day] * full), out=fill[day])
        kept = wet - np.concatenate([start, fill[:-1]])
        return Fluxes(water, water - kept * capacity, (demand - (wet - fill)) * capacity, fill, pack)
