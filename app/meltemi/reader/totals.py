"""A meter's running total, turned into what passed between its readings."""

import re

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, Mask
from meltemi_models.data.cleaning_rules import no_data

_TOTAL = re.compile(
    r"(?i)cumul|kumul|counter|register|running.total|totali[sz]er|meter.?reading|z.hlerstand|meterstand"
)
# A first step from zero that is so many times any other is a meter that had not answered yet.
IMPLAUSIBLE_START = 10


def looks_cumulative(header: str, values: Floats) -> bool:
    """Whether the header says so, and the values bear it out."""
    if not _TOTAL.search(header):
        return False
    steps = np.diff(values[np.isfinite(values) & (values != 0)])
    return len(steps) >= 2 and (steps > 0).any() and (steps >= 0).mean() >= 0.8


def increments(times: Ints, totals: Floats) -> tuple[Floats, int]:
    """What passed from each row to the next, and how many resets there were. The last row has nothing after it.

    Stray readings are bridged, so nothing is lost. What passed during a reset is not known, and is left empty.
    """
    known = np.flatnonzero(np.isfinite(totals))
    known = known[~no_data(totals[known])]
    known = known[~_strays(totals[known])]
    amounts = np.full(len(times), np.nan)
    if len(known) < 2:
        return amounts, 0
    steps = np.diff(totals[known])
    rates = np.where(steps < 0, np.nan, steps / np.diff(times[known]))
    amounts[known[0] : known[-1]] = np.repeat(rates, np.diff(known)) * np.diff(times[known[0] : known[-1] + 1])
    return np.round(amounts, 10), int((steps < 0).sum())


def _strays(totals: Floats) -> Mask:
    """Zeros, or one low reading, after which the total resumes; and zeros at either end that cannot be true."""
    real = np.flatnonzero(totals)
    if not len(real):
        return np.zeros(len(totals), bool)
    levels, zero = totals[real], totals == 0
    following = real.searchsorted(np.arange(len(totals)))
    others = np.diff(levels).max(initial=0)
    starts_high = len(levels) > 1 and levels[0] > IMPLAUSIBLE_START * others > 0
    resumes = np.concatenate([[starts_high], levels[1:] >= levels[:-1], [True]])
    stray: Mask = zero & resumes[following]
    stray[real[1:-1]] = (levels[1:-1] < levels[:-2]) & (levels[2:] >= levels[:-2]) & (np.diff(real)[:-1] == 1)
    return stray
