"""Sudden departures that last: a dead meter, a wrong factor or a new datum, or else a real change of the plant.

No series can tell which. So one by over a factor of three is set aside until it has lasted ten days, and is then
believed. What recurs is real from the start, and a plant that has only just started may well grow.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import median

import numpy as np
from scipy import ndimage

from meltemi_models.basics.arrays import Floats, Ints, mean_by
from meltemi_models.basics.periods import DAY, HOUR, LATEST, WEEK, weekdays
from meltemi_models.data.series import Series, usual_gap

MAX_REAL_STEP, LASTING_SECONDS, MIN_LASTING_ROWS = 3, 10 * DAY, 3
# In a record's first weeks a rise is believed sooner. They and those ten days must fit in what a forecast looks back
# on, or an old plant would pass for a new one.
START_UP_SECONDS, LASTING_AT_START_UP = 24 * DAY, 30 * HOUR
# As factors: what is measured to be under the first was a real step after all, and the second is nearly tenfold.
MIN_DEPARTURE, DOUBTFUL = 2.6, 7.5
# Days are judged against the median of these many before them.
USUAL_DAYS = 14
# In the logarithm, a departure is this many times the usual change from one day to the next.
OVER_SCATTER = 5
# Under this share of the usual level, one is as good as another.
NOTHING = 0.005
# A jump is this many times the largest other change, or else the series may just be one that jumps.
JUMP_OVER_OTHERS, FACTOR_OVER_OTHERS = 2.5, 1.5
MIN_ROWS_JUDGED = 20
# A spell recurs if it comes so often within so many days either way. A longer one than the last need only come twice.
RECURRING_COUNT, RECURRING_DAYS, LONG_SPELL_DAYS = 3, 42, 10
# Readings of the other sign that are smaller than this share of the usual may be the noise of a dead meter.
GENERATION_FACTOR = 0.05


@dataclass(frozen=True)
class Departure:
    """From `start` until `end`, the readings are `scale` times what they would have been, plus `offset`."""

    start: int
    end: int = LATEST
    scale: float = 1
    offset: float = 0
    believed: bool = True
    doubtful: bool = False
    """Whether it is of a size that a wrong unit has more often than a real change."""

    @property
    def is_ongoing(self) -> bool:
        return self.end == LATEST

    @property
    def is_new_level(self) -> bool:
        """Whether the record is restated for it."""
        return self.believed and self.is_ongoing

    def applied(self, values: Floats) -> Floats:
        return values * self.scale + self.offset

    def undone(self, values: Floats) -> Floats:
        return (values - self.offset) / self.scale


def _has_lasted(times: Ints, seconds: int = LASTING_SECONDS) -> bool:
    return len(times) >= MIN_LASTING_ROWS and times[-1] - times[0] + usual_gap(times[-20:]) >= seconds


@dataclass
class _Spell:
    """Consecutive days far from the level `usual`."""

    usual: float
    days: list[int] = field(default_factory=list)
    levels: list[float] = field(default_factory=list)
    ended: bool = False

    @property
    def factor(self) -> float:
        return median(self.levels) / self.usual

    @property
    def size(self) -> float:
        """In the logarithm. A rise says more the longer it lasts."""
        return float(abs(np.log(self.factor + 1e-9)) * (len(self.levels) ** 0.5 if self.factor > 1 else 1))


def level_departures(series: Series, is_explained: Callable[[int], bool]) -> list[Departure]:
    """In the mean size of whole days, counted back from the last reading; or of rows, where those are further apart."""
    if len(series) < MIN_ROWS_JUDGED:
        return []
    length = max(usual_gap(series.times[-200:]), DAY)
    sizes = (
        np.abs(series.values) if length > DAY or len(series) < 200 else ndimage.median_filter(np.abs(series.values), 3)
    )
    day = np.arange(len(series)) if length > DAY else (series.times - series.times[-1] - 1) // DAY
    firsts = np.flatnonzero(np.diff(day, prepend=day[0] - 1))
    levels = np.add.reduceat(sizes, firsts) / np.diff(firsts, append=len(series))
    if levels.max() <= MAX_REAL_STEP * levels.min():
        return []
    spells = _spells(levels.tolist(), lasting=max(LASTING_SECONDS // length, MIN_LASTING_ROWS))
    edges = np.append(firsts, len(series))
    # A plant that runs at random has days of any size, and one with generation behind it has weeks near zero.
    scatter = np.median(np.abs(np.diff(np.log(levels + NOTHING * levels.mean()))))
    clear = (spell for spell in spells if spell.size > OVER_SCATTER * scatter)
    found = (_located(spell, series, edges) for spell in clear if not _recurs(spell, spells, series.times[firsts]))
    return [each for each in found if each and not is_explained(each.start)]


def _spells(levels: list[float], lasting: int) -> list[_Spell]:
    """One that lasts becomes the usual level, until the one before it returns."""

    def side(level: float, usual: float, limit: float = MAX_REAL_STEP) -> int:
        return (level > limit * usual) - (level < usual / limit)

    # Nothing is no level to hold on to: a plant that starts is believed at once.
    running = next(n for n, level in enumerate(levels) if level > 0)
    usual = deque([median(levels[running : running + USUAL_DAYS])] * 3, USUAL_DAYS)
    spells: list[_Spell] = []
    adopted: list[_Spell] = []
    spell = None
    for day, level in enumerate(levels[running:], running):
        reference = spell.usual if spell else median(usual)
        if adopted and side(level, reference) and (not side(level, adopted[-1].usual) or not reference):
            adopted[-1].ended, spell = True, None
            usual = deque([adopted.pop().usual] * 3, USUAL_DAYS)
            continue
        for each in adopted:
            each.days.append(day)
        # Once it has begun it takes less to go on, so that a weekend does not end it.
        goes_on = spell and side(level, reference, 2) == side(spell.levels[0], reference)
        if spell and not goes_on:
            spell.ended, spell = True, None
        if spell is None and reference and side(level, reference):
            spells.append(spell := _Spell(reference))
        if spell is None:
            usual.append(level)
            continue
        spell.days.append(day)
        spell.levels.append(level)
        if len(spell.days) > lasting:
            adopted.append(spell)
            usual, spell = deque(spell.levels, USUAL_DAYS), None
    return spells


def _recurs(spell: _Spell, spells: list[_Spell], starts: Ints) -> bool:
    """Often within some weeks, as weekends do; or, for a long one, twice at all, as a season does."""

    def is_alike(other: _Spell) -> bool:
        ours, theirs = (max(each.factor, NOTHING) for each in (spell, other))
        return 1 / MAX_REAL_STEP < ours / theirs < MAX_REAL_STEP

    alike = [other for other in spells if abs(other.days[0] - spell.days[0]) <= RECURRING_DAYS and is_alike(other)]
    long = [other for other in spells if len(other.days) > LONG_SPELL_DAYS and is_alike(other)]
    first_weekends = len(starts) < 22 and len(spell.days) <= 3 and weekdays(starts[spell.days] // DAY).max() >= 4
    is_weekend = first_weekends and NOTHING < spell.factor < 1
    return len(alike) >= RECURRING_COUNT or (len(spell.days) > LONG_SPELL_DAYS and len(long) >= 2) or bool(is_weekend)


def _located(spell: _Spell, series: Series, edges: Ints) -> Departure | None:
    """Its rows are the stretch that is nearer to the new level than to the usual one for the time of day."""
    first, stop = edges[max(spell.days[0] - 1, 0)], edges[min(spell.days[-1] + 2, len(edges) - 1)]
    before, rows = series[:first].between(series.times[first] - WEEK, LATEST), series[first:stop]
    # No factor turns a load into an export. Generation behind the meter does, and that is real.
    if len(before) and np.median(before.values) * np.median(rows.values) < 0 and GENERATION_FACTOR < spell.factor < 1:
        return None
    hours = mean_by(before.times % DAY // HOUR, np.abs(before.values), 24)
    expected = np.nan_to_num(hours, nan=spell.usual)[rows.times % DAY // HOUR]
    factor = max(spell.factor, NOTHING)
    floor = 0.05 * spell.usual * min(factor, 1)
    nearness = np.log((np.abs(rows.values) + floor) / (expected + floor)) / np.log(factor)
    # Hours in which the plant is idle anyway count neither way.
    votes = np.cumsum([0, *(np.clip(nearness - 0.5, -0.2, 0.2) * np.minimum(expected / spell.usual, 1))])
    end = len(rows) - int((votes - np.minimum.accumulate(votes))[::-1].argmax())
    start = end - int(votes[end::-1].argmin())
    if end - start < MIN_LASTING_ROWS and (spell.ended or end == start):
        return None
    settled = slice(start, start + rows[start:end].times.searchsorted(rows.times[start] + WEEK))
    scale = float(np.abs(rows.values[settled]).sum() / (expected[settled].sum() or spell.usual))
    is_noise = scale < NOTHING and abs(rows.values[settled].sum()) <= 0.5 * np.abs(rows.values[settled]).sum()
    over = first + end < len(series) and (spell.ended or votes[end] - votes[-1] > 0.3)
    is_starting_up = not over and 1 < scale < DOUBTFUL and rows.times[start] - series.times[0] < START_UP_SECONDS
    needed = LASTING_AT_START_UP if is_starting_up else LASTING_SECONDS
    believed = _has_lasted(rows.times[start : end if over else None], needed)
    if 1 / MIN_DEPARTURE < scale < MIN_DEPARTURE:
        return None
    ended, doubtful = int(series.times[first + end]) if over else LATEST, not 1 / DOUBTFUL < scale < DOUBTFUL
    return Departure(int(rows.times[start]), ended, scale * (not is_noise), 0, believed, doubtful)


def jump_departures(series: Series, *, by_factor: bool) -> list[Departure]:
    """One change far beyond any other, after which the series moves as before. A like one back ends it.

    A new datum is believed at once, since it changes no movement, unless it is as far off as a wrong unit would be.
    """
    series = series[series.values > 0] if by_factor else series
    if len(series) < MIN_ROWS_JUDGED:
        return []
    levels, gaps = np.log(series.values) if by_factor else series.values, np.diff(series.times)
    changes = np.diff(levels)
    # Over a pause, more can happen.
    sizes = np.abs(changes) / np.maximum(gaps / usual_gap(series.times), 1) ** 0.7
    found: list[Departure] = []
    opened: list[int] = []
    jumps = _jumps(sizes, FACTOR_OVER_OTHERS if by_factor else JUMP_OVER_OTHERS)
    spread = float(np.ptp(np.quantile(np.cumsum(np.delete(changes, jumps)), [0.05, 0.95])))
    for row in jumps[sizes[jumps] > (np.log(20) if by_factor else spread / 4)].tolist():
        if opened and abs(changes[row] + changes[opened[-1]]) < abs(changes[row]) / 3:
            found.append(_jump(series, changes, opened.pop(), row + 1, by_factor=by_factor, spread=spread))
        else:
            opened.append(row)
    return found + [_jump(series, changes, row, None, by_factor=by_factor, spread=spread) for row in opened]


def _jumps(sizes: Floats, over_others: float) -> Ints:
    """The most of the six largest changes that all stand far above the rest."""
    order = np.argsort(-sizes)[:7]
    apart = sizes[order[:-1]] > over_others * sizes[order[1:]]
    return np.sort(order[: np.flatnonzero(apart).max(initial=-1) + 1])


def _jump(series: Series, changes: Floats, row: int, stop: int | None, *, by_factor: bool, spread: float) -> Departure:
    change, times = float(changes[row]), series.times[row + 1 : stop]
    is_plausible = not by_factor and stop is None and len(times) >= MIN_LASTING_ROWS and abs(change) < 20 * spread
    end = LATEST if stop is None else int(series.times[stop])
    scale, offset = (np.exp(change), 0) if by_factor else (1, change)
    return Departure(int(times[0]), end, float(scale), offset, is_plausible or _has_lasted(times), not is_plausible)
