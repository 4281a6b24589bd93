"""What was known at one moment: the only thing that a method sees."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, Mask, coalesce, in_runs, merged, runs_of
from meltemi_models.basics.errors import NotEnoughHistoryError
from meltemi_models.basics.periods import DAY, EARLIEST, HOUR, LATEST, YEAR, Duration, Period
from meltemi_models.basics.variables import variable
from meltemi_models.data.cleaning import Cleaned, Flag, clean
from meltemi_models.data.cleaning_rules import out_of_range
from meltemi_models.data.departures import Departure
from meltemi_models.data.gridding import onto, supposed_on
from meltemi_models.data.outages import Outage, Plan, plans_in
from meltemi_models.data.series import (
    GAPS_JUDGED,
    NO_SERIES,
    Series,
    as_rates,
    combine,
    ends_of,
    from_rates,
    quantity_of,
)
from meltemi_models.data.source_records import record_seconds, weighting_of
from meltemi_models.data.sources import Offer, Offers, Weighting, overlap, with_all_winds
from meltemi_models.data.sun import with_nights
from meltemi_models.data.weather_runs import Runs, gates_of
from meltemi_models.site import Site

# A standstill that lasts longer may be a dead meter, and is kept from the forecast.
LONGEST_STOP = DAY

WeatherBasis = Literal["forecast", "measured", "none"]


@dataclass(frozen=True)
class History:
    """Make one with `History.known_at`. It can be cut back and never forward, and it cleans after the cut."""

    site: Site
    now: int
    readings: Mapping[str, Series]
    runs: Runs = field(default_factory=Runs)
    outages: Sequence[Outage] = ()
    scales: Mapping[str, float] = field(default_factory=dict)
    """Factors of a scenario, which methods apply to whatever they assume of the future."""
    scenario_values: Mapping[str, Series] = field(default_factory=dict)
    """Values of a scenario, which replace the forecast inputs in their intervals."""
    undone: tuple[Departure, ...] = ()
    """Changes of level that are taken out of the target, for a model that learnt the level before them."""
    delays: Mapping[str, str | None] = field(default_factory=dict)
    """The `reading_delay` of variables that come from a station."""
    live: bool = False
    """Whether these are just the readings that have arrived, so that no `reading_delay` needs to be assumed."""
    learnt_weighting: Weighting | None = None
    """Of the weather sources, as a model learnt it. Without it they are weighed by the record that is here."""

    @staticmethod
    def known_at(
        now: int,
        site: Site,
        readings: Mapping[str, Series],
        runs: Runs | None = None,
        outages: Sequence[Outage] = (),
        *,
        delays: Mapping[str, str | None] | None = None,
        live: bool = False,
    ) -> "History":
        return History(site, now, readings, runs or Runs(), outages, delays=delays or {}, live=live).at(now)

    def _arrived_by(self, name: str, moment: int) -> int:
        """The latest that an interval can have ended for its reading to be known at a moment."""
        delay = self.delays.get(name, self.site.reading_delay)
        return self.site.clock.after(moment, Duration.parse(delay), -1) if delay and not self.live else moment

    @cached_property
    def present(self) -> int:
        """The start of the interval that is under way."""
        return self.site.grid.start(self.site.grid.number(self.now))

    def at(self, moment: int) -> "History":
        if moment > self.now:
            raise ValueError("a history cannot be moved forward")
        known = {name: self._ended_by(name, self._arrived_by(name, moment)) for name in self.readings}
        return replace(
            self,
            now=moment,
            readings={name: series for name, series in known.items() if len(series)},
            runs=self.runs[self.runs.issued <= moment],
            outages=[outage for outage in self.outages if outage.announced_at <= moment],
        )

    def _ended_by(self, name: str, moment: int) -> Series:
        series = self.readings[name].between(EARLIEST, moment)
        ends = ends_of(series.times[-2 * GAPS_JUDGED :], quantity_of(name, self.site), self.site.grid)[-GAPS_JUDGED:]
        ended = np.flatnonzero(ends <= moment)
        return series[: len(series) - len(ends) + (ended[-1] + 1 if len(ended) else 0)]

    def since(self, moment: int) -> "History":
        """Without the data before a moment, but for the value that a held rate had then."""

        def recent(name: str, series: Series) -> Series:
            held = variable(name).quantity.extent == "held"
            return series[max(int(series.times.searchsorted(moment)) - held, 0) :]

        readings = {name: recent(name, series) for name, series in self.readings.items()}
        runs = self.runs[int(self.runs.times.searchsorted(moment)) :]
        cut = replace(self, readings={name: series for name, series in readings.items() if len(series)}, runs=runs)
        # If nothing is cut, what has been cleaned need not be cleaned again.
        return self if cut.row_count == self.row_count else cut

    @property
    def row_count(self) -> int:
        return len(self.runs.times) + sum(map(len, self.readings.values()))

    def as_needed_by(self, looks_back_to: Callable[[Site, int], int]) -> "History":
        """Cut to what a method looks back on, so that its answer does not depend on how much more was loaded."""
        times = self.readings.get(self.site.target, NO_SERIES).times
        recent = self.since(looks_back_to(self.site, int(times[-1]))) if len(times) else self
        return recent if recent.has_target else self.since(looks_back_to(self.site, self.span.end))

    def resampled(self, resolution: str) -> "History":
        """The same data on another grid."""
        return self if resolution == self.site.resolution else replace(self, site=self.site.at_resolution(resolution))

    def with_measured_weather(self) -> "History":
        """Measured inputs stand in for forecasts, as if they had always been known. Scores on this flatter a model."""
        runs = Runs()
        for name, series in self.readings.items():
            if self.site.is_input(name):
                runs = runs.plus(np.full(len(series), EARLIEST), series.times, {name: series.values})
        return replace(self, runs=runs)

    # The target

    @cached_property
    def _cleaned(self) -> dict[str, Cleaned]:
        return {}

    def cleaned(self, name: str) -> Cleaned:
        if name not in self._cleaned:
            self._cleaned[name] = clean(name, self)
        return self._cleaned[name]

    def without(self, changes: Sequence[Departure] = (), *, target_from: int = LATEST) -> "History":
        """Without some changes of the target's level, or its last readings. What cleaning has found stands."""
        name = self.site.target
        rows = slice(int(self.readings[name].times.searchsorted(target_from)))
        other = replace(
            self, readings={**self.readings, name: self.readings[name][rows]}, undone=(*self.undone, *changes)
        )
        cleaned = self.cleaned(name)
        other._seen.update(self._seen)
        other._cleaned.update(self._cleaned)
        other._cleaned[name] = Cleaned(
            cleaned.times[rows], cleaned.restated[rows], cleaned.flags[rows], cleaned.departures
        )
        return other

    def cleaned_as(self, other: "History") -> "History":
        """For one that differs from the other only in what it expects of the future, which cleaning never sees."""
        self._cleaned.update(other._cleaned)
        return self

    def flags(self, name: str) -> Ints:
        return self.cleaned(name).flags

    def invalid_share(self, period: Period) -> float | None:
        """Of the target's readings in a period."""
        name = self.site.target
        rows = slice(*self.readings.get(name, NO_SERIES).times.searchsorted([period.start, period.end]))
        return float(np.mean(self.flags(name)[rows] > Flag.OUTAGE)) if rows.stop > rows.start else None

    def measured(self, name: str, period: Period, *, typical: bool = False) -> Floats:
        """The clean values of a variable, as they were. Intervals that have not ended are gaps."""
        if name not in self.readings:
            return np.full(len(period), np.nan)
        series = as_rates(name, self.readings[name], self.site)
        return self._on_grid(name, series.without(self.flags(name) > (Flag.NONE if typical else Flag.OUTAGE)), period)

    @cached_property
    def _ends(self) -> dict[str, Ints]:
        return {}

    def row_ends(self, name: str) -> Ints:
        """When the interval of each of a variable's readings ends."""
        if name not in self._ends:
            self._ends[name] = ends_of(self.readings[name].times, quantity_of(name, self.site), self.site.grid)
        return self._ends[name]

    def _on_grid(self, name: str, series: Series, period: Period) -> Floats:
        site, is_target, ends = self.site, name == self.site.target, self.row_ends(name)
        if is_target and site.follows_sun:
            series, ends = with_nights(series, ends, site, period)
        values = combine(series, ends, variable(name).quantity, period, smooth=not is_target)
        values[period.edges[1:] > self._arrived_by(name, self.now)] = np.nan
        return from_rates(values, period, site) if is_target else values

    def _restated(self, period: Period, kept: Mask) -> Floats:
        cleaned = self.cleaned(self.site.target)
        values = cleaned.restated
        for change in self.undone:
            values = np.where(cleaned.times >= change.start, change.undone(values), values)
        return self._on_grid(self.site.target, Series(cleaned.times, values).without(~kept), period)

    def target_with_stops(self, period: Period) -> Floats:
        """With the short standstills that nobody announced, since a plant that stands now will stand in an hour too."""
        times, flags = self.readings[self.site.target].times, self.flags(self.site.target)
        firsts, stops = runs_of(flags == Flag.STANDSTILL)
        short = times[stops - 1] - times[firsts] < LONGEST_STOP
        kept = (flags == Flag.NONE) | in_runs(firsts[short], stops[short], len(flags))
        return coalesce(self._restated(period, kept), self.target_in(period))

    @property
    def readings_end(self) -> int | None:
        """When the last reading of the target ended, usable or not."""
        return int(self.row_ends(self.site.target)[-1]) if self.readings.get(self.site.target) else None

    @cached_property
    def _target(self) -> tuple[Period, Floats] | None:
        if (end := self.readings_end) is not None:
            whole = self.site.grid.covering(int(self.readings[self.site.target].times[0]), end)
            for worst in (Flag.NONE, Flag.OUTAGE):
                values = self._restated(whole, self.flags(self.site.target) <= worst)
                if len(known := np.flatnonzero(np.isfinite(values))):
                    first, stop = int(known[0]), int(known[-1]) + 1
                    return whole.between(whole.first + first, whole.first + stop), values[first:stop]
        return None

    @property
    def has_target(self) -> bool:
        return self._target is not None

    def _usable(self) -> tuple[Period, Floats]:
        if self._target is None:
            raise NotEnoughHistoryError(
                f"there are no usable readings of {self.site.target} before {self.site.clock.text(self.now)}: "
                f"send rows with `time` and `{self.site.target}`"
            )
        return self._target

    @property
    def span(self) -> Period:
        """From the first usable value of the target to the last."""
        return self._usable()[0]

    @property
    def target(self) -> Floats:
        """The restated values to learn from, over `span`: none invalid nor, if there are any others, atypical."""
        return self._usable()[1]

    def target_in(self, period: Period) -> Floats:
        rows = period.numbers - self.span.first
        return np.where((rows >= 0) & (rows < len(self.span)), self.target.take(rows, mode="clip"), np.nan)

    # The inputs

    def measured_inputs(self, period: Period, wanted: Callable[[str], object] = bool) -> dict[str, Floats]:
        names = [name for name in self.readings if self.site.is_input(name) and wanted(name)]
        return _with_values({name: self.measured(name, period) for name in names})

    def known_inputs(self, period: Period, wanted: Callable[[str], object] = bool) -> dict[str, Floats]:
        """Measured, else forecast, else a gap."""
        inputs = merged(self.measured_inputs(period, wanted), self.forecast_inputs(period))
        return {name: values for name, values in inputs.items() if wanted(name)}

    def forecast_inputs(self, period: Period, *, days_early: int = 0) -> dict[str, Floats]:
        """The newest forecast of each input; for a time that has passed, the one that its day's gate saw.

        With `days_early`, what an earlier gate saw. Without, a time that no gate saw takes the newest run.
        """
        inputs = self._from_runs(period, days_early)
        if self.scenario_values:
            given = {name: supposed_on(period, name, rows) for name, rows in self.scenario_values.items()}
            inputs = merged({name: each for name, each in given.items() if self.site.is_input(name)}, inputs)
        for name in self.scales.keys() & inputs.keys():
            inputs[name] = inputs[name] * np.where(period.starts >= self.present, self.scales[name], 1)
        return _with_values(inputs)

    def plans(self, name: str) -> list[Plan]:
        """Of a limit of the plant, the oldest first. A scenario's is the newest."""
        if not self.site.is_limit(name):
            return []
        runs = self.runs
        if name in runs.names:
            runs = runs[~out_of_range(name, Series(runs.times, runs.columns[name]), self.site)]
        supposed = self.scenario_values.get(name)
        return [*plans_in(runs, name, self.site.grid), *([Plan.of(supposed, self.site.grid)] if supposed else [])]

    def _from_runs(self, period: Period, days_early: int) -> dict[str, Floats]:
        if self._mixes_sources:
            return self.weighting.mixed(self._offers(period, days_early))
        times, values = self._seen_around(period, days_early)[:2]
        columns = {name: values[:, n] for n, name in enumerate(self.runs.names) if self.site.is_input(name)}
        return onto(period, times, columns) if len(times) else {}

    def _seen_around(self, period: Period, days_early: int) -> tuple[Ints, Floats, Ints]:
        # A plan's rows can be a month or more apart, and each holds until the next.
        has_plan = any(variable(name).quantity.extent == "held" for name in filter(self.site.is_input, self.runs.names))
        margin = YEAR if has_plan else max(DAY, self.site.step)
        if days_early not in self._seen:
            self._seen[days_early] = self._seen_by_gates(days_early)
        times, values, issued = self._seen[days_early]
        rows = slice(*times.searchsorted([period.start - margin, period.end + margin]))
        return times[rows], values[rows], issued[rows]

    @cached_property
    def _seen(self) -> dict[int, tuple[Ints, Floats, Ints]]:
        return {}

    def _seen_by_gates(self, days_early: int) -> tuple[Ints, Floats, Ints]:
        """Times, values and, if they are needed to mix sources, the times of issue."""
        runs, market, no_issues = self.runs, self.site.market, self.runs.issued[:0]
        if not len(runs.times):
            return runs.times, runs.values, no_issues
        seen = runs.issued <= gates_of(market, market.days.number(runs.times) - days_early)
        seen |= runs.times >= self.present
        times, values = runs.newest(seen, else_any=not days_early)
        return times, values, runs.newest_issues(seen) if self._mixes_sources else no_issues

    # Several weather sources

    @cached_property
    def _mixes_sources(self) -> bool:
        """One that is left of several is still put on the scale of their mix."""
        learnt = self.learnt_weighting
        return bool(learnt and learnt.mixes) or (bool(self.runs.sources) and overlap(self.runs.keys))

    def _offers(self, period: Period, days_early: int = 0) -> Offers:
        times, values, issued = self._seen_around(period, days_early)
        offers: Offers = {}
        for n, (name, source) in enumerate(self.runs.keys):
            if self.site.is_input(name) and len(rows := np.flatnonzero(np.isfinite(values[:, n]))):
                nearest = rows[(times[rows].searchsorted(period.middles, side="right") - 1).clip(0)]
                on_grid = onto(period, times[rows], {name: values[rows, n]})[name]
                offers.setdefault(name, {})[source] = Offer(on_grid, issued[nearest, n])
        return with_all_winds(offers)

    @cached_property
    def weighting(self) -> Weighting:
        if self.learnt_weighting is not None:
            return self.learnt_weighting
        if not self._mixes_sources or not len(self.runs.times):
            return Weighting(tuple(sorted({source for _, source in self.runs.keys})))
        first, end = int(self.runs.times[0]), min(int(self.runs.times[-1]) + 1, self.now)
        start = end - record_seconds(self.site.step)
        site = self.site.at_resolution("PT1H") if self.site.step < HOUR else self.site
        recent = replace(self.since(start), site=site, scales={}, scenario_values={})
        period = site.grid.covering(max(start, first), end)
        offers = recent._offers(period) if len(period) else {}
        # Cleaning would ask for the very forecast that is being weighed.
        plain = replace(recent, runs=Runs())
        target = plain.target_in(period) if plain.has_target else np.full(len(period), np.nan)
        return weighting_of(offers, plain.measured_inputs(period, offers.__contains__), target, period)

    def weighed_by(self, weighting: Weighting | None) -> "History":
        matters = weighting is not None and (weighting.mixes or self._mixes_sources)
        return replace(self, learnt_weighting=weighting) if matters else self

    def added_error(self, period: Period) -> Floats:
        """How many times its usual size the error of the target is, for want of a weather source."""
        if not self._mixes_sources or not self.weighting.usual_error > 0:
            return np.ones(len(period))
        errors = self.weighting.squared_errors(self._offers(period), len(period))
        return np.asarray(np.sqrt(np.fmax(errors / self.weighting.usual_error, 1)))


def _with_values(columns: dict[str, Floats]) -> dict[str, Floats]:
    return {name: values for name, values in sorted(columns.items()) if np.isfinite(values).any()}
