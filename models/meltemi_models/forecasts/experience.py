"""What a fitted model has seen, against which each forecast's inputs and readings are checked."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from meltemi_models.basics.arrays import Floats, Mask, known_length, mean_by, merged
from meltemi_models.basics.periods import DAY, YEAR, Period
from meltemi_models.basics.variables import variable
from meltemi_models.data.history import History
from meltemi_models.data.mistakes import Mistake
from meltemi_models.data.sources import Weighting
from meltemi_models.data.winds import hub_speed, winds_of
from meltemi_models.site import Site

# Far outside is beyond the record by this share of how far that lies from the mean, or by a standard deviation.
MARGIN = 0.5
# A mean over some time is judged only by a record that is this many times as long.
MIN_REPEATS = 8
MIN_STORM_INTERVALS, STORM_SPEED = 6, 17
# A level that the record shows only in its last days has not been learnt.
UNSETTLED_DAYS = 14


def windows_of(site: Site) -> tuple[int, ...]:
    """In intervals. A wrong unit shows in a mean over days before it does in any one value."""
    return (
        tuple(days * DAY // site.step for days in (1, 3, 7)) if site.step < DAY else (7, 90) if site.step == DAY else ()
    )


def _windows_for(name: str, site: Site) -> tuple[int, ...]:
    """The air's density changes wind power little, so a hot week there is no cause for doubt."""
    is_minor = site.follows_wind and not name.startswith("wind_")
    return windows_of(site)[: 1 if is_minor else None]


def _means(values: Floats, windows: list[int], first: int = 0) -> Floats:
    """[window, row], from the row `first` on: over the window that ends with each row, where most of it is known."""
    known, lengths = np.isfinite(values), np.array(windows)[:, None]
    totals, counts = np.append(0, np.where(known, values, 0).cumsum()), np.append(0, known.cumsum())
    stops = np.arange(first, len(values)) + 1
    starts = np.maximum(stops - lengths, 0)
    filled = counts[stops] - counts[starts]
    return np.asarray((totals[stops] - totals[starts]) / np.where(filled > 0.8 * lengths, filled, np.nan))


@dataclass(frozen=True)
class Range:
    """Of one input: what is not far outside, for its values and for their means over each window."""

    seen: tuple[float, float]
    limits: Mapping[int, tuple[float, float]]
    largest_change: float

    @staticmethod
    def of(values: Floats, windows: tuple[int, ...]) -> "Range":
        known, limits = values[np.isfinite(values)], {}
        # A record of a few weeks has seen little of the weather.
        shortness = np.sqrt(1 + 30 * windows[0] / len(known)) if windows else 1
        mean, deviation = known.mean(), shortness * known.std() + 1e-6 * np.abs(known).max() + 1e-9
        for window in (1, *(each for each in windows if len(known) >= MIN_REPEATS * each)):
            means = known if window == 1 else _means(values, [window])[0]
            least, greatest = np.fmin.reduce(means), np.fmax.reduce(means)
            low, high = (
                least - max(MARGIN * (mean - least), deviation),
                greatest + max(MARGIN * (greatest - mean), deviation),
            )
            # What is never negative cannot fall far below its record, but it can fall to a small share of it.
            limits[window] = (
                float(max(low, least / 3) if known.min() >= 0 and window in windows[-1:] else low),
                float(high),
            )
        change = np.fmax.reduce(np.abs(np.diff(values)), initial=0)
        return Range((float(known.min()), float(known.max())), limits, float(change))

    def beyond(self, values: Floats, present: int) -> tuple[Mask, float]:
        """The rows that are in doubt, from the present or the last known one on; and the value that is furthest out.

        A mean or a jump that is far outside tells of the feed, and so of every row that it covers or that follows.
        """
        rows = np.arange(len(values))
        present = max(min(present, known_length(values) - 1), 0)
        means, limits = _means(values, list(self.limits), present), np.array(list(self.limits.values()))
        excess = np.fmax(np.maximum(limits[:, :1] - means, means - limits[:, 1:]), 0)
        if excess.any():
            of_feed = np.flatnonzero(excess[1:].any(axis=0) | (excess[0, 0] > 0))
            first = present + of_feed[0] - max(self.limits) if len(of_feed) else len(values)
            doubted = np.append(np.zeros(present, bool), excess[0] > 0) | (rows >= first)
            return doubted, float(means.flat[excess.argmax()])
        jumps = np.fmax(np.abs(np.diff(values)), 0)
        if len(self.limits) > 3 and jumps.max() > 1.5 * self.largest_change:
            return rows >= jumps.argmax() - max(self.limits), float(values[jumps.argmax() + 1])
        return np.zeros(len(values), bool), np.nan


def checked_inputs(history: History, period: Period, uses: Callable[[str], bool]) -> dict[str, Floats]:
    """As forecast, else as measured. Wind is judged by its speed."""
    inputs = history.forecast_inputs(period)
    if not inputs or not history.site.traits.learns_from_forecasts:
        inputs = merged(inputs, history.measured_inputs(period, uses))
    inputs = {name: values for name, values in inputs.items() if uses(name)}
    checked = {name: values for name, values in inputs.items() if not name.startswith("wind_")}
    for (label, height), wind in winds_of(inputs).items():
        stated = any(variable(name).height == height for name in inputs)
        checked["_".join(filter(None, ["wind_speed", f"{height}m" * stated, label]))] = wind.speed
    return checked


@dataclass(frozen=True)
class WindRecord:
    """The mean share of capacity in each metre a second of forecast wind, and the speed at which the plant stops."""

    curve: Floats
    cut_out: float

    @staticmethod
    def of(history: History, period: Period) -> "WindRecord":
        site, speed = history.site, hub_speed(history.forecast_inputs(period), len(period))
        share = history.target_in(period) / site.capacity_at(period.starts)
        known = np.isfinite(speed + share)
        bins = np.minimum(speed[known], 39).astype(int)
        curve = np.where(np.bincount(bins, minlength=40) >= 5, mean_by(bins, share[known], 40), np.nan)
        return WindRecord(curve, _cut_out(speed[known], share[known], site.cut_out_speed))

    def expected(self, speed: Floats) -> Floats:
        speeds = np.flatnonzero(np.isfinite(self.curve))
        return np.interp(speed, speeds + 0.5, self.curve[speeds]) if len(speeds) else np.full(len(speed), np.nan)


def _cut_out(speed: Floats, share: Floats, setting: float) -> float:
    """The setting, unless the plant's own storms show it stopping sooner or running on."""
    order = np.argsort(-speed)[: np.count_nonzero(speed > STORM_SPEED)]
    speeds, running = speed[order], share[order] > 0.3
    stopped_above = np.cumsum(np.where(running, -2, 1))
    if stopped_above.max(initial=0) >= MIN_STORM_INTERVALS:
        stop = speeds[stopped_above.argmax()]
        return float(stop if running[stopped_above.argmax() :].any() else min(stop, setting))
    return (
        max(setting, float(speeds[running][MIN_STORM_INTERVALS - 1]) + 3)
        if running.sum() >= MIN_STORM_INTERVALS
        else setting
    )


@dataclass(frozen=True)
class Experience:
    until: int
    lowest: float
    highest: float
    levels: tuple[float, float]
    """The least and the greatest mean size of the target over a day, or over a longer step."""
    sign: float
    """Of those days' means, or 0 if it differs between them."""
    inputs: Mapping[str, Range]
    wind: WindRecord | None
    mistakes: tuple[Mistake, ...] = ()
    """What looked wrong in the data that it learnt from."""
    widening: float = 1
    """By how much validation showed its bands to be too narrow."""
    weighting: Weighting | None = None
    """Of the weather sources that it learnt from."""

    @staticmethod
    def of(history: History, uses: Callable[[str], bool]) -> "Experience":
        site, span, target = history.site, history.span, history.target
        longest = (4 * YEAR if site.step < DAY else 25 * YEAR) // site.step
        period = span.between(max(span.first, span.stop - longest), span.stop)
        # Yearly drivers are meant to grow beyond their record, and a panel is at home in a season that it has not seen.
        inputs = checked_inputs(history, period, uses) if site.step < YEAR and not site.follows_sun else {}
        levels, means = daily_levels(history), daily_means(history, target)
        if site.step <= DAY and len(levels) > 4 * UNSETTLED_DAYS:
            levels, means = levels[:-UNSETTLED_DAYS], means[:-UNSETTLED_DAYS]
        return Experience(
            until=span.end,
            lowest=float(np.nanmin(target)),
            highest=float(np.nanmax(target)),
            levels=(float(levels.min()), float(levels.max())),
            sign=float(np.trunc(np.sign(means).mean())),
            inputs={name: Range.of(values, _windows_for(name, site)) for name, values in inputs.items()},
            wind=WindRecord.of(history, period) if site.follows_wind else None,
            weighting=history.weighting,
        )

    def _has_seen(self, name: str) -> bool:
        return name in self.inputs or name.startswith("wind_")

    def unfamiliar(self, history: History, period: Period) -> Iterator[tuple[str, Mask, float]]:
        """Each input that is far outside: its name, the intervals of the period that are in doubt, and its value."""
        present = history.site.grid.number(history.now)
        whole = period.between(min(present - max(windows_of(history.site), default=1), period.first), period.stop)
        for name, values in checked_inputs(history, whole, self._has_seen).items() if self.inputs else ():
            if name in self.inputs:
                doubted, value = self.inputs[name].beyond(values, present - whole.first)
                if (doubted := doubted[period.rows_in(whole)]).any():
                    yield name, doubted, value


def daily_levels(history: History) -> Floats:
    return daily_means(history, np.abs(history.target))


def daily_means(history: History, values: Floats) -> Floats:
    """Of the days that have any reading, counted back from the last."""
    days = (history.span.end - 1 - history.span.starts) // DAY
    levels = mean_by(days, values, int(days[0]) + 1)[::-1]
    return levels[np.isfinite(levels)]
