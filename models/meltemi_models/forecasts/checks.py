"""What `ok` promises: that the inputs were whole, plausible, and like those that the model has learnt from."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from meltemi_models.basics.arrays import Ints, Mask, runs_of
from meltemi_models.basics.periods import DAY, HOUR, Duration, Period
from meltemi_models.basics.reasons import Reason
from meltemi_models.basics.variables import unlabelled, variable
from meltemi_models.data.cleaning import Cleaned, Flag
from meltemi_models.data.cleaning_rules import IDLE_SHARE
from meltemi_models.data.departures import NOTHING, Departure
from meltemi_models.data.history import History
from meltemi_models.data.mistakes import wrong_units
from meltemi_models.data.series import GAPS_JUDGED, usual_gap
from meltemi_models.data.sun import daylight_seconds
from meltemi_models.data.winds import hub_speed
from meltemi_models.forecasts.experience import Experience, daily_levels, daily_means
from meltemi_models.forecasts.forecast import Method
from meltemi_models.site import Site

# Output is at odds with the wind if it is off by this factor, and by this share of capacity over the last days.
MISFIT_FACTOR, MISFIT_SHARES = 1.8, {5 * DAY: 0.15, 3 * DAY: 0.25, DAY: 0.4}
# The last day is unfamiliar if it lies beyond all those of the training by this factor. Floods break records by more.
UNFAMILIAR_LEVEL: dict[str | None, float] = {"level": 1.4, "factor": 4}


@dataclass(frozen=True)
class Doubt:
    """It degrades the forecast, and widens the bands of some intervals."""

    reason: Reason
    rows: Mask | bool = True


def doubts(method: Method, history: History, period: Period, *, followed: bool) -> Iterator[Doubt]:
    """`followed` says that a change of level is being followed, which then explains an unfamiliar one."""
    yield from _of_readings(history)
    experience = method.experience
    yield from mistakes(method, history)
    if experience and len(period):
        supposed = {*history.scenario_values, *history.scales}
        for name, rows, value in experience.unfamiliar(history, period):
            # A supposed plan is no broken feed, and the model widens its own bands as it takes effect.
            is_supposed_plan = name in supposed and variable(name).quantity.extent == "held"
            yield Doubt(_unfamiliar(name, value, experience), False if is_supposed_plan else rows)
        yield from _misfit(experience, history)
        if not followed and (factor := UNFAMILIAR_LEVEL.get(variable(history.site.target).quantity.cleaning.shifts)):
            yield from _unfamiliar_level(experience, history, factor)


def mistakes(method: Method, history: History) -> Iterator[Doubt]:
    experience = method.experience
    found = (*(experience.mistakes if experience else ()), *wrong_units(history))
    for mistake in {each.subject: each for each in found}.values():
        if (
            mistake.variable == history.site.target
            or history.site.is_limit(mistake.variable)
            or method.uses(mistake.variable)
        ):
            subject = f"{'forecast' if mistake.in_forecasts else 'series'} of {unlabelled(mistake.variable)}"
            message = f"The {subject} looks wrong. {mistake.message}"
            yield Doubt(Reason("likely_mistake", message, "Mend the feed, send the data again, and retrain."))


def _unfamiliar(name: str, value: float, experience: Experience) -> Reason:
    low, high = experience.inputs[name].seen
    message = f"The input {unlabelled(name)} is unlike what the model learnt from"
    # A station's values are not for everyone who may read the forecast.
    figures = f": {value:.3g}, where the record runs from {low:.3g} to {high:.3g}"
    if low <= value <= high:
        figures = f": it has never stayed near {value:.3g} for so long, or come to it so suddenly"
    figures *= name == unlabelled(name)
    return Reason(
        "unfamiliar_input",
        f"{message}{figures}.",
        "Check its unit and its feed. If it is right, trust the bands more than the value.",
    )


def _unfamiliar_level(experience: Experience, history: History, factor: float) -> Iterator[Doubt]:
    (least, greatest), level = experience.levels, daily_levels(history)[-1]
    if not least / factor <= level <= greatest * factor:
        message = (
            f"The last day's mean is {level:.3g}, where the model learnt from days of {least:.3g} to {greatest:.3g}."
        )
        yield Doubt(Reason("poor_fit", message, "If the plant has not changed, check the meter."))
    elif experience.sign * daily_means(history, history.target)[-1] < -least / factor:
        message = "The last day's readings have the opposite sign to all that the model learnt from."
        yield Doubt(Reason("poor_fit", message, "Check whether the meter has been wired the other way round."))


def _misfit(experience: Experience, history: History) -> Iterator[Doubt]:
    """A wind plant's last days against its curve."""
    site, span = history.site, history.span
    if experience.wind is None:
        return
    period = span.between(span.stop - max(max(MISFIT_SHARES) // site.step, 3), span.stop)
    expected = experience.wind.expected(hub_speed(history.forecast_inputs(period), len(period)))
    shares = np.array([history.target_in(period) / site.capacity_at(period.starts), expected])
    for seconds, limit in MISFIT_SHARES.items():
        lately = shares[:, -max(seconds // site.step, 3) :]
        known = np.isfinite(lately).all(axis=0)
        means = lately[:, known].mean(axis=1) if known.mean() >= 0.5 else np.zeros(2)
        if means.max() > MISFIT_FACTOR * means.min() and np.ptp(means) > limit:
            message = f"Recent output was {means[0]:.0%} of capacity, where that wind usually gives {means[1]:.0%}."
            advice = "Check capacity, the meter and the unit of wind_speed, or send `available`."
            yield Doubt(Reason("poor_fit", message, advice))
            return


def _of_readings(history: History) -> Iterator[Doubt]:
    """Of the causes that can keep the last readings from a model, only the first is told."""
    site, cleaned = history.site, history.cleaned(history.site.target)
    spacing = usual_gap(cleaned.times[-GAPS_JUDGED - 1 :])
    stale = staleness(site, history.now, _last_valid_end(history), spacing)
    cause = _held_level(site, cleaned) or _standstill(site, cleaned, spacing) or _set_aside(site, cleaned, stale)
    yield from filter(None, (cause, _over_capacity(site, cleaned, spacing), _scarce(history)))


def _held_level(site: Site, cleaned: Cleaned) -> Doubt | None:
    held = next((each for each in cleaned.departures if each.is_ongoing and not each.believed), None)
    if held is None:
        return None
    message = f"Since {site.clock.text(held.start)} the readings are {described(held, site)}. "
    message += "The old level is assumed, until that has lasted ten days."
    return Doubt(Reason("level_held", message, "Check the meter and its unit. If the plant is shut, record an outage."))


def _standstill(site: Site, cleaned: Cleaned, spacing: int) -> Doubt | None:
    stood = _standing_since_last_output(cleaned)
    if len(stood) * spacing <= 3 * HOUR:
        return None
    message = f"The plant has stood in good {site.traits.driver} since {site.clock.text(int(stood[0]))}, "
    message += "or its meter is dead. It is taken to run again."
    return Doubt(Reason("standstill", message, "Check the meter, or record an outage with its available share."))


def _set_aside(site: Site, cleaned: Cleaned, stale: Reason | None) -> Doubt | None:
    """The last readings are invalid, or else missing."""
    flag = Flag(cleaned.flags[-1])
    if flag in (Flag.DEAD, Flag.SPIKE, Flag.LEVEL_SHIFT) or (stale and flag > Flag.OUTAGE):
        since = site.clock.text(int(cleaned.times[runs_of(cleaned.flags == flag)[0][-1]]))
        message = f"The readings since {since} were set aside ({flag.name.lower()}), "
        message += "and the level before them is assumed."
        return Doubt(Reason("suspect_readings", message, "Check the meter."), rows=False)
    return Doubt(stale, rows=False) if stale else None


def _over_capacity(site: Site, cleaned: Cleaned, spacing: int) -> Doubt | None:
    """One or two such readings are a logger's slip."""
    rows = (cleaned.flags == Flag.OUT_OF_RANGE) & (cleaned.times > cleaned.times[-1] - 14 * DAY)
    times = cleaned.times[rows]
    over = times[cleaned.restated[rows] > site.capacity_at(times)]
    if (np.diff(over) <= 2 * spacing).sum() < 2:
        return None
    message = f"{len(over)} readings of the last two weeks are far above the capacity, and were set aside."
    advice = "If the plant has grown, add a step to its capacity. Else check the unit."
    return Doubt(Reason("over_capacity", message, advice))


def _scarce(history: History) -> Doubt | None:
    """After a long gap, a few hours of load say little of the rest of the day."""
    site = history.site
    if not site.traits.follows_calendar or site.step >= DAY:
        return None
    if np.isfinite(history.target[-21 * DAY // site.step :]).sum() * site.step >= DAY:
        return None
    message = "There is under a day of usable readings in the three weeks up to the last."
    return Doubt(Reason("scarce_readings", message, "Send the readings of those weeks."), rows=False)


def _standing_since_last_output(cleaned: Cleaned) -> Ints:
    """The times of the standstill. A calm or a night does not end one, since it cannot show that the plant runs."""
    stands, sizes = cleaned.flags == Flag.STANDSTILL, np.abs(cleaned.restated)
    if not stands.any():
        return cleaned.times[:0]
    runs = ~stands & (sizes > IDLE_SHARE * sizes[cleaned.flags == Flag.NONE].max(initial=0))
    first = np.flatnonzero(runs).max(initial=0)
    return np.asarray(cleaned.times[first:][stands[first:]])


def _last_valid_end(history: History) -> int:
    """Readings from an outage are not learnt from, but they show that the feed is alive."""
    site, cleaned = history.site, history.cleaned(history.site.target)
    last = int(np.flatnonzero(cleaned.flags <= Flag.OUTAGE)[-1])
    if cleaned.flags[last] == Flag.NONE and cleaned.times[last] < history.span.end + site.step:
        return history.span.end
    return int(history.row_ends(site.target)[last])


def described(change: Departure, site: Site) -> str:
    """To follow "the readings are". A factor near a power of ten is most likely that."""
    if change.offset:
        return f"{abs(change.offset):.3g} {site.unit} {'higher' if change.offset > 0 else 'lower'} than before"
    if change.scale < NOTHING / 10:
        return "about zero"
    nearest = 10.0 ** round(np.log10(change.scale))
    factor = nearest if nearest != 1 and 0.75 < change.scale / nearest < 1.33 else float(f"{change.scale:.3g}")
    return f"about {factor:g} times what they were"


def staleness(site: Site, now: int, ended: int, spacing: int) -> Reason | None:
    """What to say if the last reading, of a series with this usual spacing, is older than it should be."""
    usual, age = max(spacing, site.step), now - ended
    if age - site.delay <= max(2 * usual, 3 * HOUR):
        return None
    # Many inverters send nothing while they sleep.
    if site.follows_sun and usual < DAY and daylight_seconds(site, ended, now - site.delay) <= max(2 * usual, 3 * HOUR):
        return None
    rounded = Duration(days=-(-age // DAY)) if age > DAY else Duration(seconds=-(-age // HOUR) * HOUR)
    advice = f" If readings always come this late, set reading_delay to {rounded}." * (age < max(7 * DAY, 4 * usual))
    return Reason(
        "stale_readings", f"The last usable reading ended at {site.clock.text(ended)}.", f"Check the feed.{advice}"
    )
