"""From a whole column of stamps to instants: day or month first, clock changes, and labels at the end."""

import numpy as np

from meltemi.problems import Fault, Invalid
from meltemi.reader.stamps import BARE_DATE, LOCAL, UNREADABLE, Stamps
from meltemi_models.arrays import Ints, Mask
from meltemi_models.periods import DAY, HOUR, MONTH, Clock, Duration


def in_one_order(parts: list[Stamps], dayfirst: bool | None, rows: Ints, field: str) -> tuple[Ints, Ints]:
    """Seconds and offsets, with day and month in the order that the option or the whole file settles."""
    offsets = np.concatenate([np.empty(0, np.int32), *(part.offsets for part in parts)])
    by_day = np.concatenate([np.empty(0, np.int64), *(part.day_first for part in parts)])
    if dayfirst or all(part.day_first is part.month_first for part in parts):
        return by_day, offsets
    by_month = np.concatenate([part.month_first for part in parts])
    if dayfirst is None:
        differ = by_day != by_month
        only_day, only_month = ((differ & (other == UNREADABLE)).any() for other in (by_month, by_day))
        if only_day == only_month:
            cause = (
                "dates with the day first and with the month first are mixed"
                if only_day
                else "day and month could be either way round"
            )
            message = f"{cause}; settle it with the option dayfirst=true or dayfirst=false"
            raise Invalid.listing([Fault(row=int(rows[differ.argmax()]), field=field, message=message)])
        dayfirst = bool(only_day)
    return by_day if dayfirst else by_month, offsets


def on_clock(seconds: Ints, offsets: Ints, local: Clock, runs: Ints | None = None) -> tuple[Ints, Mask, Mask]:
    """Instants, which local times never existed, and which stay ambiguous.

    Row order tells the two passes of a repeated hour apart, within each of the `runs`.
    """
    on_wall = (offsets >= LOCAL) & (seconds != UNREADABLE)
    instants = seconds - np.where(offsets >= LOCAL, 0, offsets * (seconds != UNREADABLE))
    skipped, ambiguous = np.zeros((2, len(seconds)), bool)
    if not on_wall.any():
        return instants, skipped, ambiguous
    rows = np.flatnonzero(on_wall)
    wall = seconds[rows]
    first, last = local.passes(wall)
    instants[rows] = local.first_instant(wall)
    doubtful = (first != last) & (offsets[rows] != BARE_DATE)
    skipped[rows[doubtful]] = local.wall(first[doubtful]) != wall[doubtful]
    twice = np.flatnonzero(doubtful & ~skipped[rows])
    groups = np.column_stack([wall[twice] // DAY, np.zeros(len(twice), int) if runs is None else runs[rows[twice]]])
    labels = np.unique(groups, axis=0, return_inverse=True)[1]
    order = np.argsort(labels, kind="stable")
    direction = -1 if np.sign(np.diff(wall)).sum() < 0 else 1
    for group in np.split(twice[order], np.flatnonzero(np.diff(labels[order])) + 1) if len(twice) else ():
        group = group[::direction]
        second = _second_pass(wall[group])
        if second is None:
            ambiguous[rows[group]] = True
        else:
            instants[rows[group[second]]] = last[group[second]]
    return instants, skipped, ambiguous


def _second_pass(wall: Ints) -> Mask | None:
    """Either the clock steps back once, or a sorted file lists each time twice in a row."""
    stepped_back = np.diff(wall, prepend=wall[0] - 1) <= 0
    if stepped_back.sum() == 1:
        return np.cumsum(stepped_back) > 0
    return stepped_back if np.array_equal(wall[::2], wall[1::2]) else None


def usual_spacing(instants: Ints) -> Duration | None:
    """The median gap between distinct times, as a step of the calendar if it is a day or more."""
    gaps = np.diff(np.unique(instants))
    if not len(gaps):
        return None
    gap = int(np.sort(gaps)[(len(gaps) - 1) // 2])
    if gap >= 28 * DAY - HOUR:
        return Duration(months=round(gap / MONTH))
    return Duration(days=round(gap / DAY)) if gap >= DAY - HOUR else Duration(seconds=gap)
