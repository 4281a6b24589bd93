"""Rerunning a method with one cause changed at a time. It is asked only for forecasts, so any method will do."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, merged
from meltemi_models.basics.errors import NotEnoughHistoryError
from meltemi_models.basics.periods import DAY, LATEST, WEEK, Duration, Period
from meltemi_models.basics.variables import unlabelled
from meltemi_models.data.history import History
from meltemi_models.data.series import Series
from meltemi_models.data.weather_runs import Batch, Runs
from meltemi_models.explaining.explanation import WEATHER, Parts, layers_of
from meltemi_models.forecasts.forecast import POTENTIAL, Forecast, Method
from meltemi_models.issuing import issue, looks_back_to, rerun
from meltemi_models.kinds.defaults import baseline_of

SEASON_SEEN_FROM = 60 * DAY


@dataclass(frozen=True)
class Basis:
    """What a forecast rests on. Without a method, the baseline made it."""

    method: Method | None
    known: History

    @cached_property
    def history(self) -> History:
        """What the method sees of it."""
        experience = self.method and self.method.experience
        known = self.known.weighed_by(experience.weighting if experience else None)
        with suppress(NotEnoughHistoryError):
            return known.as_needed_by(partial(looks_back_to, self.method))
        return known

    def uses(self, name: str) -> bool:
        site = self.history.site
        return site.is_input(name) and (self.method or baseline_of(site)).uses(name)

    def forecast(self, period: Period, history: History | None = None) -> Forecast:
        history = history or self.history
        if self.method is None or not history.has_target:
            return issue(None, history, period).forecast
        return rerun(self.method, history, period)

    def potential(self, period: Period, history: History | None = None) -> Floats:
        return np.asarray(layers_of(self.forecast(period, history))[-1])


def between_issues(new: Basis, old: History, period: Period, old_potential: Floats | None = None) -> Parts:
    """From the old inputs to the new: first the readings, then each weather variable, all under the new model.

    `old_potential` is what the old model gave, if it was another.
    """
    old = Basis(new.method, old).history
    last = new.potential(period, old)
    parts: Parts = {} if old_potential is None else {"model": last - old_potential}
    site, uses = old.site, new.uses
    groups = _by_variable(
        filter(uses, {*old.readings, *old.runs.names, *new.history.readings, *new.history.runs.names})
    )
    # Fallen rain drives a well as forecast rain does. For a plant, measured weather is one more reading.
    measured = set() if site.traits.learns_from_forecasts else {name for names in groups.values() for name in names}

    readings = _swapped(new.history.readings, old.readings, measured)
    history = replace(new.history, readings=readings, runs=old.runs)
    if old.present != history.present or not _same_readings(old, history):
        moved = new.potential(period, history)
        parts["readings"], last = moved - last, moved
    for variables, names in groups.items():
        readings = _swapped(history.readings, new.history.readings, measured & set(names))
        swapped = replace(history, readings=readings, runs=_swapped_runs(history.runs, new.history.runs, names))
        if is_same := _same_readings(history, swapped):
            swapped = swapped.cleaned_as(history)
        is_same = is_same and _same_runs(old.runs, new.history.runs, names)
        moved = last if is_same else new.potential(period, swapped)
        parts |= _shared(variables, moved - last)
        history, last = swapped, moved
    return parts


def lag_of(period: Period) -> Duration:
    """How far back the reference lies: a day, or one longer step."""
    return period.grid.step if period.grid.step.length > DAY else Duration(days=1)


def earlier_numbers(period: Period, lag: Duration) -> Ints:
    """The interval at the same clock time, so long before each."""
    return period.grid.number(period.grid.clock.add(period.starts, lag, -1))


def with_earlier(period: Period, lag: Duration) -> Period:
    return period.between(int(earlier_numbers(period, lag).min()), period.stop)


def from_day_before(basis: Basis, period: Period, lag: Duration, since: int = LATEST) -> tuple[Forecast, Parts]:
    """The readings and then the forecast, from a lag before the period or `since`; and each interval's causes.

    Each weather variable in turn is held as it was a day earlier. The calendar is what then still differs between
    the two days, when both are forecast from before the first. The rest is what the readings since have told.
    """
    history = basis.history
    whole = period.grid.covering(min(with_earlier(period, lag).start, since), period.end)
    site, rows, earlier = history.site, period.rows_in(whole), earlier_numbers(period, lag) - whole.first
    made = basis.forecast(whole)
    potential, unseen = layers_of(made)[-1], _before(history, whole.start)
    repeated = _repeated_weather(basis, whole.between(min(whole.first, site.grid.number(history.now)), whole.stop), lag)

    parts: Parts = {}
    held: dict[str, Series] = {}
    last = potential[rows]
    for variables, names in _by_variable(repeated).items():
        held |= {name: repeated[name].between(history.present, whole.end) for name in names}
        moved = basis.potential(period, _supposing(history, held))
        parts |= _shared(variables, last - moved)
        last = moved

    has_calendar = site.traits.follows_calendar or lag.length > WEEK
    before = potential[earlier]
    if has_calendar or history.outages or any(map(site.is_limit, history.runs.names)):
        first_days = whole.between(whole.first, whole.first + int(earlier.max()) + 1)
        _, limited, unlimited = layers_of(basis.forecast(first_days, unseen))
        made = _with_past_limits(made, np.pad(unlimited - limited, (0, len(whole) - len(first_days))), history)
        before = layers_of(made)[-1][earlier]
        if has_calendar:
            parts["calendar"] = basis.potential(period, _supposing(unseen, repeated)) - unlimited[earlier]
    if not has_calendar and not site.traits.learns_from_forecasts and site.step >= DAY:
        parts["calendar"] = _seasonal_change(basis, whole, rows, earlier)
    parts["readings"] = last - before - parts.get("calendar", 0)
    return made, parts


def _seasonal_change(basis: Basis, whole: Period, rows: slice, earlier: Ints) -> Floats:
    """Water moves with the usual weather, and with what has lately fallen. From long before, only the first shows."""
    long_before = basis.history.at(min(whole.start, basis.history.now) - SEASON_SEEN_FROM)
    if not long_before.has_target:
        return np.zeros(len(earlier))
    usual = basis.potential(whole, long_before)
    return usual[rows] - usual[earlier]


def _before(history: History, moment: int) -> History:
    """Without the target's readings from a moment on, if that leaves a day of them."""
    if not history.has_target or not history.span.start + max(DAY, history.site.step) <= moment < history.span.end:
        return history
    return history.without(target_from=moment)


def _with_past_limits(made: Forecast, lost: Floats, history: History) -> Forecast:
    """A reading does not say what a limit took from it, so the model's estimate stands in."""
    is_read = made.period.numbers < (history.span.stop if history.has_target else made.period.first)
    potential = np.where(is_read & (lost > 0), made.value + lost, made.extra(POTENTIAL))
    return replace(made, extras={**made.extras, POTENTIAL: potential})


def _repeated_weather(basis: Basis, period: Period, lag: Duration) -> dict[str, Series]:
    """For each input that is known in the period, its values of a lag earlier."""
    history, whole, uses = basis.history, with_earlier(period, lag), basis.uses
    forecast, measured = history.forecast_inputs(whole), history.measured_inputs(whole, uses)
    known = merged(forecast, measured) if history.site.traits.learns_from_forecasts else merged(measured, forecast)
    repeated = {}
    for name in filter(uses, known):
        own, earlier = known[name][period.rows_in(whole)], known[name][earlier_numbers(period, lag) - whole.first]
        if series := Series(period.starts, earlier)[np.isfinite(own + earlier)]:
            repeated[name] = series
    return repeated


def _supposing(history: History, values: Mapping[str, Series]) -> History:
    given = {name: series for name, series in values.items() if len(series)}
    return replace(history, scenario_values=given).cleaned_as(history)


def _by_variable(names: Iterable[str]) -> dict[tuple[str, ...], list[str]]:
    """A variable's stations go together. So do a wind's two components, since either alone would turn the wind."""
    groups: dict[str, list[str]] = {}
    for name in sorted(names):
        groups.setdefault(unlabelled(name).replace("wind_v", "wind_u", 1), []).append(name)
    return {tuple(dict.fromkeys(map(unlabelled, each))): each for each in groups.values()}


def _shared(variables: tuple[str, ...], change: Floats) -> Parts:
    return {WEATHER + name: change / len(variables) for name in variables}


def _swapped(own: Mapping[str, Series], others: Mapping[str, Series], names: Collection[str]) -> dict[str, Series]:
    kept = {name: series for name, series in own.items() if name not in names}
    return kept | {name: series for name, series in others.items() if name in names}


def _swapped_runs(own: Runs, others: Runs, names: Collection[str]) -> Runs:
    return Runs.of_sources([*_batches(own, set(own.names) - set(names)), *_batches(others, names)])


def _batches(runs: Runs, names: Collection[str]) -> list[tuple[str, Batch]]:
    return [
        (source, (issued, times, {name: values for name, values in columns.items() if name in names}))
        for source, (issued, times, columns) in runs.by_source().items()
    ]


def _same_readings(one: History, other: History) -> bool:
    return one.readings.keys() == other.readings.keys() and all(
        np.array_equal(series.times, other.readings[name].times)
        and np.array_equal(series.values, other.readings[name].values, equal_nan=True)
        for name, series in one.readings.items()
    )


def _same_runs(one: Runs, other: Runs, names: Collection[str]) -> bool:
    def cells(runs: Runs) -> dict[tuple[str, str], bytes]:
        columns = ((key, values) for key, values in zip(runs.keys, runs.values.T, strict=True) if key[0] in names)
        return {key: np.array([runs.issued, runs.times, each])[:, np.isfinite(each)].tobytes() for key, each in columns}

    return cells(one) == cells(other)
