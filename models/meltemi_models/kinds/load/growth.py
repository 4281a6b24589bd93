"""How load grows from year to year, judged so that one odd year does not decide decades."""

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, interpolate_gaps
from meltemi_models.basics.periods import YEAR, Period
from meltemi_models.data.history import History
from meltemi_models.features.filters import ewma

HALF_LIFE_YEARS, LASTING_YEARS = 6, 20
# Fast growth ends soonest: log load never rises or falls by more than this.
MAX_CHANGE = 1.5
# A change of log load by less than this is never taken for a start-up.
MIN_START_UP = 0.15


def _usual(changes: Floats) -> tuple[float, float]:
    """The middle and the deviation, whatever a few of them do."""
    middle = float(np.median(changes))
    return middle, 1.48 * float(np.median(np.abs(changes - middle)))


def settled(history: History) -> Period:
    """The span of the load without a start-up: first rows far below what followed, as in a part year or a ramp."""
    span, load, season = history.span, interpolate_gaps(history.target), round(YEAR / history.site.step)
    if len(load) < season + 3 or load.min() <= 0:
        return span
    changes = np.log(load[season:] / load[:-season])
    early, late = np.split(changes, [len(changes) // 2])
    middle, deviation = _usual(late)
    starting = np.logical_and.accumulate(early - middle > max(5 * deviation, MIN_START_UP))
    return span.between(span.first + int(starting.sum()), span.stop)


def yearly_growth(load: Floats, season: int) -> Floats:
    """As each row knew it. Odd changes are cut back, and growth that could be chance is shrunk."""
    changes = load[season:] - load[:-season]
    if not len(changes):
        return np.zeros(len(load))
    middle, deviation = _usual(changes[-3 * HALF_LIFE_YEARS * season :])
    changes = np.clip(changes, middle - 3 * deviation, middle + 3 * deviation)
    mean = ewma(changes, HALF_LIFE_YEARS * season)
    chance = changes.var() / np.minimum(np.arange(len(changes)) + 1, 3 * HALF_LIFE_YEARS * season)
    return np.pad(mean**3 / (mean**2 + chance + 1e-300), (season, 0))


def damped(growth: Floats, years: Floats | Ints, *, logarithmic: bool) -> Floats:
    """The change after some years, at a yearly growth that fades."""
    lasting = MAX_CHANGE / np.maximum(np.abs(growth) * logarithmic, MAX_CHANGE / LASTING_YEARS)
    return np.asarray(growth * lasting * -np.expm1(-years / lasting))
