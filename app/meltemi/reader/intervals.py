"""How long each row's interval is, for times that mark its end and for energy that must become power."""

import numpy as np

from meltemi.problems import Invalid
from meltemi.reader.instants import usual_spacing
from meltemi.reader.long_arrays import slices
from meltemi_models.basics.arrays import Ints
from meltemi_models.basics.periods import DAY, HOUR, MINUTE, Clock, Duration, month_starts, months_of

# So many equal gaps in a row are a step of the meter, not missing rows.
STEADY_GAPS = 12
ROWS_JUDGED = 1_000_000


def one_spacing(times: Ints, local: Clock) -> Duration | None:
    """Refuses a file whose step changes, since one length would be wrong for part of it."""
    spacing = usual_spacing(times[:ROWS_JUDGED])
    if not (spacing and spacing.seconds):
        return spacing
    for part in slices(len(times)):
        ordered = np.sort(times[part])
        ordered = ordered[np.diff(ordered, prepend=ordered[0] - 1) > 0]
        gaps = np.diff(ordered)
        starts = np.flatnonzero(np.diff(gaps, prepend=0))
        steady = starts[np.diff(starts, append=len(gaps)) >= STEADY_GAPS]
        if len(odd := steady[gaps[steady] != spacing.seconds]):
            other, when = Duration(seconds=int(gaps[odd[0]])), local.text(int(ordered[odd[0]]))
            message = f"rows are mostly {spacing} apart, but {other} from {when}; send each step as a file of its own"
            raise Invalid.field("time", message)
    return spacing


def look_like_ends(times: Ints, local: Clock) -> bool:
    """Whether they run from one step after midnight up to a midnight."""
    if len(times) < 12:
        return False
    first, second, last = local.wall(times[[0, 1, -1]]).tolist()
    return bool(last % DAY == 0 and 0 < first % DAY == second - first)


def move_to_starts(ends: Ints, spacing: Duration, local: Clock) -> None:
    """In place. An end may be written as the last second, minute or day inside: 00:59:59, 23:59 or 31 January."""
    slacks = [Duration(seconds=1), Duration(seconds=MINUTE), *([Duration(days=1)] if spacing.months else [])]
    fitting = (
        each for each in slacks if each.length < spacing.length and _are_round(ends[:1000], each, spacing, local)
    )
    slack = next(fitting, Duration())
    for part in slices(len(ends)):
        ends[part] = local.add(local.add(ends[part], slack), spacing, -1)


def _are_round(ends: Ints, slack: Duration, spacing: Duration, local: Clock) -> bool:
    wall = local.wall(local.add(ends, slack))
    edges = month_starts(months_of(wall)) if spacing.months else wall - wall % min(spacing.length, HOUR)
    return bool((wall == edges).all())
