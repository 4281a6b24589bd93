"""Whether something odd is what the asset does all the time. What recurs is real."""

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, Mask, in_runs, runs_of
from meltemi_models.basics.periods import DAY, HOUR, WEEK, YEAR, Clock
from meltemi_models.data.series import Series, usual_gap

# A fault does not strike more of the rows than this, one or two at a time.
MAX_FAULTY_SHARE = 0.04


def habitual_count(series: Series) -> int:
    """How many times a thing must happen to be a habit: about once a week."""
    return int(np.ceil(max(3, 0.12 * (np.count_nonzero(np.diff(series.times // DAY)) + 1))))


def unless_habitual(series: Series, odd: Mask, local: Clock) -> Mask:
    """Without the runs of odd rows that come at the same time of the day, week or year, or often at the same level."""
    if not odd.any():
        return odd
    firsts, stops = runs_of(odd)
    totals = np.cumsum([0, *(series.values[odd] - np.median(series.values[~odd] if not odd.all() else 0))])
    lengths = stops - firsts
    sizes = np.diff(totals[np.cumsum([0, *lengths])]) / lengths
    often, short = habitual_count(series), lengths < 3
    real = _by_the_clock(local.wall(series.times[firsts]), sizes, usual_gap(series.times[-200:]))
    # A machine that switches on and off draws the same each time, and a glitch seldom gives the same twice.
    real |= _count_within(sizes, sizes, 1.05) >= max(often, len(sizes) / 2)
    real |= _count_within(sizes, sizes[~short], 2) >= often
    real |= (
        short & (short.sum() >= max(often, MAX_FAULTY_SHARE * len(series))) & (_count_within(sizes, sizes, 3) >= often)
    )
    return in_runs(firsts[~real], stops[~real], len(series))


def _by_the_clock(wall: Ints, sizes: Floats, spacing: int) -> Mask:
    """Whether there is a like one at that time on two of the three days, weeks or years either side."""
    slack = max(spacing, HOUR // 2) if spacing < DAY else spacing // 2
    order, echoes = np.argsort(wall, kind="stable"), np.zeros(len(wall))
    for cycle in (cycle for cycle in (DAY, WEEK, YEAR) if 2 * spacing < cycle <= 400 * max(spacing, HOUR)):
        for then in (wall + turns * cycle for turns in (-3, -2, -1, 1, 2, 3)):
            other = order.take(wall[order].searchsorted(then - slack), mode="clip")
            is_alike = np.abs(sizes[other] - sizes) < np.minimum(np.abs(sizes[other]), np.abs(sizes)) * 0.7
            echoes += (np.abs(wall[other] - then) <= slack) & is_alike
    return echoes >= 2


def _count_within(sizes: Floats, others: Floats, factor: float) -> Ints:
    low, high = np.sort([sizes / factor, sizes * factor], axis=0)
    ranked = np.sort(others)
    return np.asarray(ranked.searchsorted(high, side="right") - ranked.searchsorted(low))
