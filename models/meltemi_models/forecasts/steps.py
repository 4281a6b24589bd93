"""Sudden changes of level that are small enough to be real, and how a forecast follows them.

The readings alone suggest where one may be. Only the model can tell it from weather or a holiday, so it is asked what
it expected from just before. That is a second forecast, which is why the first test must seldom pass.
"""

from collections.abc import Iterator

import numpy as np

from meltemi_models.basics.arrays import Floats, mean_by, ratio
from meltemi_models.basics.periods import DAY, HOUR, WEEK
from meltemi_models.basics.variables import variable
from meltemi_models.data.departures import Departure
from meltemi_models.data.history import History
from meltemi_models.forecasts.forecast import MEDIAN, Method

MIN_STEP, MIN_BROAD_STEP = 0.08, 0.25
# It is followed once it has held for a day and a night, for the two weeks that models take to learn it.
FOLLOWED_FROM, MEASURED_OVER = 20 * HOUR, 3 * DAY
# How far out it must be: against the usual jumps of hours and of days, and against half of the model's 80 % band.
OVER_USUAL_JUMPS, OVER_USUAL_DAYS, OVER_BAND = 1.4, 3, 1.6


def recent_steps(method: Method, history: History) -> list[Departure]:
    """In order, and each on top of those before it. One is believed once it is old enough to be followed."""
    steps: list[Departure] = []
    for moment in sudden_changes(history):
        if step := _confirmed(method, history.without(steps), moment):
            steps.append(step)
            if not step.believed:
                break
    return steps


def sudden_changes(history: History) -> Iterator[int]:
    """When the departure of a load from its last three weeks jumped, and has stayed since."""
    if history.site.step > DAY or variable(history.site.target).quantity.cleaning.shifts != "level":
        return
    span, length = history.span, max(history.site.step, HOUR)
    week, day = WEEK // length, DAY // length
    blocks = span.wall // length - (span.wall[-1] // length - 5 * week + 1)
    table = mean_by(blocks[blocks >= 0], history.target[blocks >= 0], 5 * week).reshape(5, week)
    usual = np.concatenate([_median_of_known(table[first : first + 3]) for first in (0, 1)])
    # Hours in which the plant is idle cannot show a change of its size.
    mean = np.abs(np.nan_to_num(usual)).mean()
    excess = ratio(table[3:].ravel() - usual, np.where(np.abs(usual) > 0.2 * mean, usual, 0))
    rows = np.flatnonzero(np.isfinite(excess))
    if len(rows) < 4 * day + 3:
        return
    totals, places = np.append(0, excess[rows].clip(-1, 2).cumsum()), np.arange(len(rows))

    def between(first: np.ndarray | int, stop: np.ndarray | int) -> Floats:
        first, stop = np.maximum(first, 0), np.minimum(stop, len(rows))
        return ratio(totals[stop] - totals[first], stop - first)

    def jumps_over(count: int) -> Floats:
        return between(places, places + count) - between(places - count, places)

    # Hours place a step, but in a noisy load only whole days show it.
    sharp, broad = jumps_over(max(day // 8, 1)), np.where(places < len(rows) - day // 3, jumps_over(day), 0)
    is_sharp = np.abs(sharp) > max(MIN_STEP, OVER_USUAL_JUMPS * float(np.nanquantile(np.abs(sharp), 0.9)))
    is_broad = np.abs(broad) > max(MIN_BROAD_STEP, OVER_USUAL_DAYS * float(np.nanmedian(np.abs(broad))))
    jump, before = np.where(is_broad, broad, sharp), between(places - 2 * day, places)
    since, lately = between(places, len(rows)), between(np.maximum(places, len(rows) - max(day // 3, 1)), len(rows))
    held = np.minimum(*(np.sign(jump) * (level - before) for level in (since, lately)))
    has_held = held > np.maximum(np.minimum(0.55 * np.abs(jump), MIN_BROAD_STEP), MIN_STEP)
    sizes = np.nan_to_num(np.abs(sharp + broad * is_broad)) * ((is_sharp | is_broad) & has_held)
    chosen: list[int] = []
    while sizes.any() and len(chosen) < 2:
        chosen.append(best := int(sizes.argmax()))
        sizes[np.sign(jump) == np.sign(jump[best])] = 0
    yield from sorted(int(span.starts[blocks.searchsorted(3 * week + rows[best])]) for best in chosen)


def _median_of_known(table: Floats) -> Floats:
    ranked, counts = np.sort(table, axis=0), np.isfinite(table).sum(axis=0)
    columns = np.arange(table.shape[1])
    return np.asarray((ranked[(counts - 1) // 2, columns] + ranked[counts // 2, columns]) / 2)


def _confirmed(method: Method, history: History, moment: int) -> Departure | None:
    site = history.site
    origin = site.grid.start(site.grid.number(moment - 2 * HOUR))
    before = history.without(target_from=origin)
    if not before.has_target:
        return None
    period = site.grid.covering(max(origin, before.span.end), min(moment + MEASURED_OVER, history.span.end))
    quantiles, actual = method.predict(before, period).quantiles, history.target_in(period)
    known = np.isfinite(actual) & (np.abs(quantiles[:, MEDIAN]) > 0.2 * np.abs(quantiles[:, MEDIAN]).mean())
    if not known.any():
        return None
    times, actual, quantiles = period.starts[known], actual[known], quantiles[known]
    expected, half_band = quantiles[:, MEDIAN], np.abs(quantiles[:, -2] - quantiles[:, 1]) / 2 + 1e-12
    misses = (actual - expected) / half_band * np.sign(expected)
    misses *= np.sign(np.median(misses[times >= moment]) if times[-1] >= moment else 0)
    first = int(np.argmin(np.cumsum([0, *(misses - np.median(misses[-len(misses) // 2 :]) / 2)])[:-1]))
    actual, expected, misses = actual[first:], expected[first:], misses[first:]
    start, scale = int(times[first]), float(actual @ expected / (expected @ expected))
    if np.median(misses) < OVER_BAND or np.mean(misses > 0.5) < 0.85 or abs(scale - 1) < MIN_STEP or scale <= 0:
        return None
    believed = history.span.end - start >= max(FOLLOWED_FROM, 2 * site.step)
    # A feeder that was moved adds or takes a like amount at all hours, and a plant that has grown a like share.
    offset = float(np.mean(actual - expected))
    if np.std(actual - expected) < 0.9 * np.std(actual - scale * expected):
        return Departure(start, offset=offset, believed=believed)
    return Departure(start, scale=scale, believed=believed)
