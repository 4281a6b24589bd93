"""How a plant has been doing against its panel. That follows soiling, snow, faults and growth between trainings."""

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints
from meltemi_models.basics.periods import DAY, HOUR
from meltemi_models.features.filters import ewma
from meltemi_models.forecasts.forecast import NORMAL
from meltemi_models.kinds.solar.plant import Plant

# Added to the mean output and the panel's, so that a dark week shows nothing.
DARK_SHARE = 0.002
PEAK_DAYS = 14
# The correlation of errors falls to 1/e in this time, at first fast and then slowly.
ERROR_MEMORY, MEMORY_POWER = 3 * HOUR, 0.8
# A reading tells of the sky once a clear one would give this share of capacity.
MIN_TELLING_SHARE = 0.1


def performance(plant: Plant, half_life_days: float) -> Floats:
    """Output over the panel's, up to each row."""
    pairs = np.column_stack([plant.share, np.minimum(plant.expected, plant.ceiling)])
    pairs[np.isnan(pairs).any(axis=1)] = np.nan
    made, due = ewma(pairs, max(half_life_days * DAY / plant.history.site.step, half_life_days / 2)).T
    return np.asarray(np.nan_to_num((made + DARK_SHARE) / (due + DARK_SHARE), nan=1))


def peak(plant: Plant) -> Floats:
    """Output over a clear sky's in the best hours of the whole days before each row. It needs no forecast."""
    clear, day = np.minimum(plant.clear, plant.ceiling), plant.period.wall // DAY - plant.period.wall[0] // DAY
    highest, peaks = np.zeros(day[-1] + 1), np.ones(day[-1] + 1)
    np.maximum.at(highest, day, clear)
    rows = np.flatnonzero((clear > np.maximum(highest[day] / 2, 0.02)) & plant.is_read)
    index, firsts = plant.share[rows] / clear[rows], day[rows].searchsorted(np.arange(len(peaks)))
    for today in np.unique(day)[1:]:
        if len(lately := np.sort(index[firsts[max(today - PEAK_DAYS, 0)] : firsts[today]])):
            peaks[today:] = lately[len(lately) * 9 // 10]
    return np.asarray(peaks[day])


def given_the_last_reading(plant: Plant, last: int, own: Floats, rows: Ints, shares: Floats) -> Floats:
    """Quantiles of later rows, given where the last reading fell among its `own`. A normal copula ties them."""
    if plant.clear[last] < MIN_TELLING_SHARE:
        return shares
    # A reading at the ceiling ties with several quantiles, and takes the middle of them.
    place = np.mean([np.interp(plant.share[last] + nudge, own, NORMAL) for nudge in (-1e-4, 1e-4)])
    correlation = np.exp(-(((rows - last) * plant.history.site.step / ERROR_MEMORY) ** MEMORY_POWER))
    moved = shares.copy()
    for n in np.flatnonzero(correlation > 0.05):
        scores = correlation[n] * place + np.sqrt(1 - correlation[n] ** 2) * NORMAL
        moved[n] = np.interp(scores, NORMAL, shares[n])
    return moved
