"""The compiled loops that carry water through snow, soil and river. Import it late, since Numba loads slowly.

They share a file because Numba's cache notices a change only in the file of the function that it holds.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba
import numpy as np

from meltemi_models.basics.arrays import Floats

# The share of its capacity that a full soil loses downwards in a day.
PERCOLATION = 0.0098

Function = TypeVar("Function", bound=Callable[..., Any])


def _compiled(function: Function) -> Function:
    jit = partial(numba.njit, function, error_model="numpy", inline="always")
    try:
        return cast(Function, jit(cache=True))
    except RuntimeError:
        # No folder can be written to, as in a read-only container, so each process compiles for itself.
        return cast(Function, jit())


@_compiled
def _snow(
    pack: float, rain: float, degrees: float, snow_below: float, melt_above: float, melt_rate: float
) -> tuple[float, float]:
    """A degree-day snow pack after one step, and the water that reaches the ground."""
    snowfall = rain * min(max((snow_below + 1 - degrees) / 2, 0.0), 1.0)
    melt = min(melt_rate * max(degrees - melt_above, 0.0), pack + snowfall)
    return pack + snowfall - melt, rain - snowfall + melt


@_compiled
def _soil(
    fill: float, water: float, demand: float, capacity: float, shape: float, stress_point: float
) -> tuple[float, float, float]:
    """The bucket's filled share after one step, what passed through it, and the evaporation that it could not give."""
    wet = min(fill + water / capacity * (1 - fill**shape), 1.0) if water > 0 else fill
    taken = min(demand * min(wet / stress_point, 1.0), wet * capacity)
    return max(wet - taken / capacity, 0.0), max(water - (wet - fill) * capacity, 0.0), demand - taken


@_compiled
def recharge(weather: Floats, soils: Floats, start: Floats) -> Floats:
    """Daily [water, recharge, unmet, fill, pack][day, year, soil], from weather [day, year, rain, evaporation, °C].

    `start` is [fill, pack][year, soil].
    """
    days, years, _ = weather.shape
    fluxes = np.empty((5, days, years, len(soils)))
    fills, packs = start[0].copy(), start[1].copy()
    for day in range(days):
        for year in range(years):
            rain, evaporation, degrees = weather[day, year]
            for n in range(len(soils)):
                snow_below, melt_above, stress_point, melt_rate, capacity, crop_factor, shape = soils[n]
                pack, water = _snow(packs[year, n], rain, degrees, snow_below, melt_above, melt_rate)
                demand = crop_factor * max(evaporation, 0.0)
                fill, passed, unmet = _soil(fills[year, n], water, demand, capacity, shape, stress_point)
                fills[year, n], packs[year, n] = fill, pack
                for place, flux in enumerate((water, passed, unmet, fill, pack)):
                    fluxes[place, day, year, n] = flux
    return fluxes


@_compiled
def runoff(weather: Floats, step_days: float, soils: Floats, routings: Floats, stores: Floats, full: bool) -> Floats:
    """[flow in mm a day, and if `full`: fill, snow, water][year, catchment, step].

    The `stores` [year, catchment, store] are left as they stand after the last step.
    """
    steps, years, _ = weather.shape
    outputs = np.empty((4 if full else 1, years, len(soils), steps))
    for year in range(years):
        for n in range(len(soils)):
            snow_below, melt_above, stress_point, melt_rate, capacity, crop_factor, shape = soils[n]
            band_spread, lag_days, direct_share, slow_share, slow_days, routing_size, exchange = routings[n]
            fill, low, middle, high, first_lag, second_lag, routed, slow = stores[year, n]
            lagging, draining = 1 - np.exp(-step_days / lag_days), 1 - np.exp(-step_days / slow_days)
            melt = melt_rate * step_days
            for step in range(steps):
                rain, evaporation, degrees = weather[step, year]
                low, from_low = _snow(low, rain, degrees + band_spread, snow_below, melt_above, melt)
                middle, from_middle = _snow(middle, rain, degrees, snow_below, melt_above, melt)
                high, from_high = _snow(high, rain, degrees - band_spread, snow_below, melt_above, melt)
                water, demand = (from_low + from_middle + from_high) / 3, crop_factor * max(evaporation, 0.0)
                intercepted = min(water, demand)
                fill, passed, _ = _soil(fill, water - intercepted, demand - intercepted, capacity, shape, stress_point)
                percolated = PERCOLATION * step_days * fill**5
                fill -= percolated

                halfway = lagging * (first_lag + passed)
                arrived = lagging * (second_lag + halfway)
                first_lag, second_lag = first_lag + passed - halfway, second_lag + halfway - arrived

                stored = (1 - direct_share) * arrived + percolated * capacity
                slow += slow_share * stored
                gained = exchange * step_days * min(routed / routing_size, 1.0) ** 3
                routed = max(routed + (1 - slow_share) * stored + gained * routing_size, 0.0)
                quick = routed * (1 - 1 / np.sqrt(np.sqrt(1 + step_days * (routed / routing_size) ** 4)))
                base = draining * slow
                routed, slow = routed - quick, slow - base

                outputs[0, year, n, step] = (quick + base + direct_share * arrived) / step_days
                if full:
                    outputs[1, year, n, step] = fill
                    outputs[2, year, n, step] = (low + middle + high) / 3
                    outputs[3, year, n, step] = water / step_days
            stores[year, n] = (fill, low, middle, high, first_lag, second_lag, routed, slow)
    return outputs
