"""Sudden changes of level that are small enough to be real, and how a forecast follows them.

The readings suggest where one may be. To be sure that it is not the weather or a holiday, the model is then asked what
it expected from just before. That is a second forecast, which is why the first test must seldom pass.
"""

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, mean_by, ratio
from meltemi_models.basics.periods import DAY, HOUR, WEEK
from meltemi_models.basics.variables import variable
from meltemi_models.data.departures import Departure
from meltemi_models.data.history import History
from meltemi_models.data.series import Series
from meltemi_models.forecasts.forecast import MEDIAN, Method
from meltemi_models.site import Site

# As shares of the load. A new one must be larger than most unlisted holidays are.
MIN_STEP, MIN_NEW_STEP, MIN_BROAD_STEP = 0.08, 0.16, 0.25
# It is followed once it has outlasted a holiday, for the two weeks that models take to learn it.
FOLLOWED_FROM, MEASURED_OVER = 30 * HOUR, 3 * DAY
# How far out it must be: against the usual jumps of hours and of days, and against half of the model's 80 % band.
OVER_USUAL_HOURS, OVER_USUAL_DAYS, OVER_BAND = 2, 5, 1.6
# Where days differ by more than this for no known cause, no step of a real size stands out.
MAX_USUAL_DAYS = 0.15


def can_step(site: Site) -> bool:
    return site.step <= DAY and variable(site.target).quantity.cleaning.shifts == "level"


def recent_steps(method: Method, history: History, moments: list[int]) -> list[Departure]:
    """In order, and each on top of those before it. One is believed once it is old enough to be followed."""
    steps: list[Departure] = []
    for moment in moments:
        if step := _confirmed(method, history.without(steps), moment):
            steps.append(step)
            if not step.believed:
                break
    return steps


def sudden_changes(history: History, explained: Series | None) -> list[int]:
    """When a load's departure from what is usual jumped, within two weeks, and has stayed since. One each way."""
    if not can_step(history.site):
        return []
    times, excess = _excess(history, explained)
    day, count = DAY // max(history.site.step, HOUR), len(excess)
    if count < 4 * day + 3:
        return []
    totals, places, block = np.append(0, excess.cumsum()), np.arange(count), max(day // 3, 1)

    def mean(first: Ints, stop: Ints) -> Floats:
        first, stop = np.minimum(np.maximum([first, stop], 0), count)
        return ratio(totals[stop] - totals[first], stop - first)

    # Hours place a step, but in a noisy load only whole days show it.
    hours = max(day // 8, 1)
    sharp, broad = (mean(places, places + n) - mean(places - n, places) for n in (hours, day))
    of_hours, of_days = float(np.quantile(np.abs(sharp[day:]), 0.9)), float(np.median(np.abs(broad[day:])))
    fewness = np.sqrt(hours / np.minimum(count - places, hours))
    is_sharp = (np.abs(sharp) > fewness * max(MIN_STEP, OVER_USUAL_HOURS * of_hours)) & (places >= day)
    is_broad = (np.abs(broad) > max(MIN_BROAD_STEP, OVER_USUAL_DAYS * of_days)) & (places >= day)
    is_broad &= places <= count - block
    if of_days > MAX_USUAL_DAYS or not (is_sharp | is_broad).any():
        return []
    jump, before, end = np.where(is_broad, broad, sharp), mean(places - 2 * day, places), np.full(count, count)
    since = [mean(places + first, places + first + block) for first in range(0, 3 * day, block)]
    since += [mean(places, end), mean(np.maximum(places, count - block), end)]
    held = np.fmin.reduce(np.sign(jump) * (since - before))
    has_held = held > np.maximum(np.clip(np.abs(jump) / 2, MIN_STEP, MIN_BROAD_STEP), 2 * of_days)
    sizes = np.nan_to_num(sharp + broad * is_broad) * ((is_sharp | is_broad) & has_held)
    return sorted(int(times[way.argmax()]) for way in (sizes, -sizes) if way.max() > 0)


def _excess(history: History, explained: Series | None) -> tuple[Ints, Floats]:
    """The hours of the last two weeks, and the logarithm of each one's load over what is usual for it."""
    span, length = history.span, max(history.site.step, HOUR)
    week, day = WEEK // length, DAY // length
    blocks = span.wall // length - (span.wall[-1] // length - 5 * week + 1)

    def by_week(values: Floats) -> Floats:
        return mean_by(blocks[blocks >= 0], values[blocks >= 0], 5 * week).reshape(5, week)

    table = by_week(history.target)
    if explained:
        expected = by_week(explained.held_at(span.starts))
        missed = _median_of_known((table - expected)[1:4].reshape(-1, day))
        usual = expected[3:].ravel() + np.tile(np.nan_to_num(missed), 14)
    else:
        usual = np.concatenate([_median_of_known(table[first : first + 3]) for first in (0, 1)])
    # Hours in which the plant is idle cannot show a change of its size.
    shares = ratio(table[3:].ravel(), np.where(np.abs(usual) > 0.2 * np.abs(np.nan_to_num(usual)).mean(), usual, 0))
    rows = np.flatnonzero(np.isfinite(shares))
    return span.starts[blocks.searchsorted(3 * week + rows)], np.log(shares[rows].clip(0.3, 3.5))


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
    if not believed and abs(scale - 1) < MIN_NEW_STEP:
        return None
    # A feeder that was moved adds or takes a like amount at all hours, and a plant that has grown a like share.
    offset = float(np.mean(actual - expected))
    if np.std(actual - expected) < 0.9 * np.std(actual - scale * expected):
        return Departure(start, offset=offset, believed=believed)
    return Departure(start, scale=scale, believed=believed)
