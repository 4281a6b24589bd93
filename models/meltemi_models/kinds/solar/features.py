"""What the learners see of each interval: the sun, the forecast sky, and how the plant has been doing."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from meltemi_models.basics.arrays import Floats, Ints, ratio
from meltemi_models.basics.periods import DAY, HOUR, Period
from meltemi_models.data.history import History
from meltemi_models.data.sun import Sun
from meltemi_models.features.filters import ewma
from meltemi_models.kinds.solar.baseline import share_in
from meltemi_models.kinds.solar.panel import Panel, Sky

# Added to a clear sky's output and radiation before dividing by them, so that dawn does not give wild ratios.
DAWN_SHARE, DAWN_RADIATION = 0.03, 20
# Half-lives in days. Snow comes and goes in one, and soiling or growth takes weeks.
DAY_MEMORY, WEEK_MEMORY = 1, 7
PEAK_DAYS, LEVEL_RANGE = 14, (0.2, 2)


@dataclass(frozen=True)
class Outlook:
    """A panel over a period, under the weather that was forecast for it."""

    history: History
    period: Period
    panel: Panel

    @cached_property
    def inputs(self) -> Mapping[str, Floats]:
        return self.history.forecast_inputs(self.period)

    @cached_property
    def sky(self) -> Sky:
        return Sky.of(Sun.over(self.history.site, self.period), self.inputs)

    @cached_property
    def share(self) -> Floats:
        return share_in(self.history, self.period)

    @cached_property
    def expected(self) -> Floats:
        return self._output(self.sky)

    @cached_property
    def clear(self) -> Floats:
        return self._output(self.sky.cleared())

    def _output(self, sky: Sky) -> Floats:
        output, up = np.zeros(len(self.period)), sky.sun.is_up
        output[up] = np.minimum(self.panel.unclipped(sky[up].light()), self.panel.ceiling)
        return output

    def _rows(self, seconds: float) -> int:
        return round(seconds / self.history.site.step)

    def around(self, values: Floats, hours: float) -> Floats:
        """The mean of the known values in a window that is centred on each row."""
        size, known = 2 * self._rows(hours * HOUR / 2) + 1, np.isfinite(values)
        totals, counts = (ndimage.uniform_filter1d(each, size) for each in (np.where(known, values, 0), known * 1.0))
        return ratio(totals, np.where(counts > 1e-9, counts, 0))

    def performance(self, half_life_days: float) -> Floats:
        """Output over the panel's, up to each row."""
        known = np.isfinite(self.share + self.expected)
        pairs = np.where(known[:, None], np.column_stack([self.share, self.expected]), np.nan)
        made, due = ewma(pairs, max(self._rows(half_life_days * DAY), half_life_days / 2)).T
        return np.asarray(np.nan_to_num((made + 0.002) / (due + 0.002), nan=1))

    def peak(self) -> Floats:
        """Output over a clear sky's in the best hours of the whole days before each row. It needs no forecast."""
        day = self.period.wall // DAY
        day, count = day - day[0], int(day[-1] - day[0]) + 1
        highest = np.zeros(count)
        np.maximum.at(highest, day, self.clear)
        rows = np.flatnonzero((self.clear > 0.5 * highest[day]) & (self.clear > 0.02) & np.isfinite(self.share))
        index, firsts = self.share[rows] / self.clear[rows], day[rows].searchsorted(np.arange(count))
        peaks = np.ones(count)
        for today in np.unique(day)[1:]:
            lately = np.sort(index[firsts[max(today - PEAK_DAYS, 0)] : firsts[today]])
            peaks[today:] = lately[len(lately) * 9 // 10] if len(lately) else peaks[today - 1]
        return np.asarray(peaks[day])


def features_of(outlook: Outlook, rows: Ints, seen: Ints, others: Mapping[str, bool]) -> tuple[Floats, Floats]:
    """The inputs of some rows, given the last row that each has `seen`; and the output that each is a share of.

    `others` names further variables, each with whether it follows the sun.
    """
    sun, radiation, hour = outlook.sky.sun, outlook.sky.radiation, max(HOUR // outlook.history.site.step, 1)
    week, peak = (np.clip(each[seen], *LEVEL_RANGE) for each in (outlook.performance(WEEK_MEMORY), outlook.peak()))
    level = np.sqrt(week * peak)
    clear = outlook.clear[rows]
    scale = np.minimum(clear * level, outlook.panel.ceiling) + DAWN_SHARE
    clearness = radiation / (sun.clear + DAWN_RADIATION)
    high_sun = np.where(sun.zenith.min(axis=1) < 80, clearness, np.nan)
    changes = np.abs(high_sun - np.roll(high_sun, hour))
    columns = {
        "index": outlook.expected[rows] / (clear + DAWN_SHARE),
        "expected": outlook.expected[rows],
        "clear": clear,
        "east": np.sin(np.radians(sun.azimuth[rows])).mean(axis=1),
        "clear share": 1 - DAWN_SHARE / scale,
        "clearness": clearness[rows],
        "clearness before": clearness.take(rows - hour, mode="clip"),
        "clearness after": clearness.take(rows + hour, mode="clip"),
        "unsteadiness": np.nan_to_num(outlook.around(changes, 4))[rows],
        "last day": outlook.performance(DAY_MEMORY)[seen] / level,
    }
    for name, follows_sun in others.items():
        values = outlook.inputs.get(name, np.full(len(outlook.period), np.nan))
        values = values / (sun.clear + DAWN_RADIATION) if follows_sun else np.sign(values) * np.sqrt(np.abs(values))
        columns[name] = outlook.around(values, 2)[rows]
    return np.column_stack(list(columns.values())), scale
