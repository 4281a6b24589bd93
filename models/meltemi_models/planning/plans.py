"""Consumption, fuel and a plant's demand, each as a fuzzy number."""

from collections.abc import Iterator

import numpy as np
from scipy.special import stdtrit

from meltemi_models.basics.arrays import Floats
from meltemi_models.basics.errors import BadRequestError
from meltemi_models.planning.fuzzy import ALPHAS, Fuzzy

# The confidence of a statistical interval that counts as "just possible". It falls to nothing at full possibility.
WIDEST_CONFIDENCE = 0.95


def compounded(consumption: Fuzzy, percent_a_year: Fuzzy, years: int) -> Iterator[Fuzzy]:
    """Each coming year's consumption. Nothing is negative, so repeated products are exact."""
    factor = Fuzzy(1 + percent_a_year.low / 100, 1 + percent_a_year.high / 100)
    for _ in range(years):
        yield (consumption := consumption * factor)


def fuel_need(energy: Fuzzy, least_use: float, greatest_use: float) -> Fuzzy:
    """The interval of specific use narrows to its middle as possibility rises, which curves the product's sides."""
    middle = (least_use + greatest_use) / 2
    return energy * Fuzzy.trapezoid(least_use, middle, middle, greatest_use)


def plant_demand(output: Floats, consumption: Floats, peak: Floats, planned: Fuzzy) -> tuple[Fuzzy, Fuzzy]:
    """Consumption follows from output, and the peak from consumption, each as the past periods relate them."""
    expected = _along_line("output", output, consumption, planned)
    return expected, _along_line("consumption", consumption, peak, expected)


def _along_line(name: str, causes: Floats, effects: Floats, given: Fuzzy) -> Fuzzy:
    """The least-squares line, widened by its prediction interval. The band's extremes lie at each cut's ends."""
    count, centred = len(causes), causes - causes.mean()
    if centred.std() <= 1e-9 * max(np.abs(causes).max(), 1e-9):
        raise BadRequestError("past", f"{name} is the same in every period, so its effect cannot be told")
    slope = centred @ effects / (centred @ centred)
    scatter = np.sqrt(np.sum((effects - effects.mean() - slope * centred) ** 2) / (count - 2))
    ends = np.array([given.low, given.high]) - causes.mean()
    reach = stdtrit(count - 2, 0.5 + WIDEST_CONFIDENCE * (1 - ALPHAS) / 2)
    margin = reach * scatter * np.sqrt(1 + 1 / count + ends**2 / (centred @ centred))
    line = effects.mean() + slope * ends
    # Nothing is negative, and a band that was cut off below alone would push the centroid up.
    margin = np.minimum(margin, np.abs(line))
    return Fuzzy(np.maximum((line - margin).min(axis=0), 0), np.maximum((line + margin).max(axis=0), 0))
