"""From a whole column of stamps to instants: day or month first, and clock changes."""

import numpy as np

from meltemi.problems import Fault, Invalid
from meltemi.reader.long_arrays import Growing, slices
from meltemi.reader.stamps import LOCAL, UNREADABLE, UTC, Stamps
from meltemi_models.basics.arrays import Ints, Mask
from meltemi_models.basics.periods import DAY, HOUR, MONTH, Clock, Duration
from meltemi_models.data.series import usual_gap

# In place of the days by which a date moves if its month comes first: it can be read in one order only.
_ONLY_DAY_FIRST, _ONLY_MONTH_FIRST = 1000, 1001


class StampColumn:
    """The stamps of all chunks, held compactly until the order of day and month is known."""

    def __init__(self) -> None:
        self._seconds, self._moves, self._kinds = Growing(np.int64), Growing(np.int16), Growing(np.int8)

    def add(self, stamps: Stamps) -> None:
        by_day, by_month = stamps.day_first != UNREADABLE, stamps.month_first != UNREADABLE
        moves = (stamps.month_first - stamps.day_first) // DAY
        moves[by_day & ~by_month], moves[by_month & ~by_day] = _ONLY_DAY_FIRST, _ONLY_MONTH_FIRST
        self._seconds.add(np.where(by_day, stamps.day_first, stamps.month_first))
        self._moves.add(moves)
        self._kinds.add(stamps.kinds)

    def settle(self, dayfirst: bool | None, rows: Ints, field: str) -> tuple[Ints, Ints, Mask]:
        """Seconds and their kinds, in the order that the option or the file settles, and which contradict it."""
        seconds, moves, kinds = self._seconds.take(), self._moves.take(), self._kinds.take()
        if dayfirst is None and moves.any():
            dayfirst = _ONLY_DAY_FIRST in moves
            if dayfirst == (_ONLY_MONTH_FIRST in moves):
                cause = (
                    "dates with the day first and with the month first are mixed"
                    if dayfirst
                    else "day and month could be either way round"
                )
                message = f"{cause}; settle it with the option dayfirst=true or dayfirst=false"
                fault = Fault(row=int(rows[(moves != 0).argmax()]), field=field, message=message)
                answers = {"true": "The day comes first", "false": "The month comes first"}
                raise Invalid.doubt(fault, f"In {field}, {cause}. Which comes first?", "dayfirst", answers)
        if dayfirst is False:
            for part in slices(len(seconds)):
                seconds[part] += np.where(moves[part] < _ONLY_DAY_FIRST, moves[part], 0).astype(np.int64) * DAY
        contrary = moves == (_ONLY_MONTH_FIRST if dayfirst else _ONLY_DAY_FIRST)
        seconds[contrary] = UNREADABLE
        return seconds, kinds, contrary


def put_on_clock(seconds: Ints, kinds: Ints, local: Clock, runs: Ints | None, *, at_end: bool) -> tuple[Ints, Ints]:
    """Turns local times into instants, in place. Gives the places of those that never existed or stay ambiguous.

    Row order tells the two passes of a repeated hour apart, within each of the `runs`.
    """
    near_changes, trend = [], 0
    for part in slices(len(seconds)):
        places = part.start + np.flatnonzero((kinds[part] != UTC) & (seconds[part] != UNREADABLE))
        if len(places):
            wall = seconds[places]
            near = (_is_doubtful(local, wall) | (at_end and _is_doubtful(local, wall - 1))) & (kinds[places] == LOCAL)
            near_changes.append(np.stack([places[near], wall[near]]))
            trend += np.sign(np.diff(wall)).sum()
            seconds[places] = local.first_instant(wall)
    places, wall = np.hstack([np.empty((2, 0), np.int64), *near_changes])[:, :: -1 if trend < 0 else 1]
    if not len(places):
        return places, places
    # An interval that ends as the clocks change may be labelled by the old clock: 03:00 in spring, 04:00 in autumn.
    real = local.wall(seconds[places]) == wall
    by_old_clock = (local.wall(seconds[places] - 1) == wall - 1) & ~np.isin(seconds[places], seconds[places[real]])
    skipped = places[~real & ~(at_end & by_old_clock)]
    places, wall = places[real], wall[real]
    nights = np.column_stack([(wall + 12 * HOUR) // DAY, np.zeros_like(wall) if runs is None else runs[places]])
    labels = np.unique(nights, axis=0, return_inverse=True)[1]
    order = np.argsort(labels, kind="stable")
    ambiguous = np.zeros(len(places), bool)
    for night in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
        old_clock = int((~_is_doubtful(local, wall[night])).sum() == 2 and _is_repeated(local, wall[night] - 1).any())
        twice = night[_is_repeated(local, wall[night] - old_clock)]
        if len(twice) and (second := _second_pass(wall[twice])) is not None:
            first, last = local.passes(wall[twice] - old_clock)
            seconds[places[twice]] = np.where(second, last, first) + old_clock
        else:
            ambiguous[twice] = True
    return np.sort(skipped), np.sort(places[ambiguous])


def _is_doubtful(local: Clock, wall: Ints) -> Mask:
    return np.asarray(np.not_equal(*local.passes(wall)))


def _is_repeated(local: Clock, wall: Ints) -> Mask:
    first, last = local.passes(wall)
    return np.asarray((first != last) & (local.wall(first) == wall))


def _second_pass(wall: Ints) -> Mask | None:
    """Either the clock steps back once, or a sorted file lists each time twice in a row."""
    stepped_back = np.diff(wall, prepend=wall[0] - 1) <= 0
    if stepped_back.sum() == 1:
        return np.cumsum(stepped_back) > 0
    return stepped_back if np.array_equal(wall[::2], wall[1::2]) else None


def usual_spacing(instants: Ints) -> Duration | None:
    """The median gap between distinct times, as a step of the calendar if it is a day or more."""
    if not (gap := usual_gap(instants)):
        return None
    if gap >= 28 * DAY - HOUR:
        return Duration(months=round(gap / MONTH))
    return Duration(days=round(gap / DAY)) if gap >= DAY - HOUR else Duration(seconds=gap)
