"""What sets a forecast apart from the day before."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, merged
from meltemi_models.basics.periods import DAY, LATEST, WEEK, Duration, Period
from meltemi_models.data.history import History
from meltemi_models.data.series import Series
from meltemi_models.explaining.causes import Basis, by_variable, shared
from meltemi_models.explaining.explanation import Parts, layers_of
from meltemi_models.forecasts.forecast import POTENTIAL, Forecast

SEASON_SEEN_FROM = 60 * DAY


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
    for variables, names in by_variable(repeated).items():
        held |= {name: repeated[name].between(history.present, whole.end) for name in names}
        moved = basis.potential(period, _supposing(history, held))
        parts |= shared(variables, last - moved)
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
    history, whole, uses = basis.history, with_earlier(period, lag), basis.anticipates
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
