"""Which readings are suspect. Flags are derived each time, so a better rule mends the past too."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints, Mask, coalesce
from meltemi_models.basics.periods import DAY
from meltemi_models.basics.variables import variable
from meltemi_models.data import cleaning_rules as rules
from meltemi_models.data import solar_rules
from meltemi_models.data.departures import NOTHING, Departure, jump_departures, level_departures
from meltemi_models.data.habits import unless_habitual
from meltemi_models.data.outages import planned
from meltemi_models.data.series import NO_SERIES, Series, as_rates, spacing
from meltemi_models.data.sun import Sun, is_of_the_sky, quantity_in, radiation_in
from meltemi_models.data.winds import hub_speed
from meltemi_models.site import Site

if TYPE_CHECKING:
    from meltemi_models.data.history import History

MAX_INVALID_SHARE = 0.1
# With less of the plant than this, its output says too little of what the whole could deliver.
MIN_AVAILABLE = 0.2


class Flag(IntEnum):
    """Up to `OUTAGE` a reading is real but atypical: scored, and not trained on. Past it, it is invalid."""

    NONE = 0
    STANDSTILL = 1
    CURTAILED = 2
    INTERLUDE = 3
    OUTAGE = 4
    STUCK = 5
    DEAD = 6
    SPIKE = 7
    LEVEL_SHIFT = 8
    INVALID_SECONDS = 9
    OUT_OF_RANGE = 10
    NO_DATA = 11

    @property
    def severity(self) -> str:
        return "invalid" if self > Flag.OUTAGE else "atypical"


@dataclass
class Cleaned:
    """A flag for each row of one variable, and its values as a model should learn them.

    Those are what the whole plant could have delivered, on the level or datum that it has now.
    """

    times: Ints
    restated: Floats
    flags: Ints
    departures: list[Departure] = field(default_factory=list)

    @property
    def passed(self) -> Series:
        return Series(self.times, self.restated)[self.flags == 0]

    def judge(self, flag: Flag, rule: Callable[[Series], Mask]) -> None:
        """A rule judges only what the rules before it have passed."""
        if len(rows := np.flatnonzero(self.flags == 0)):
            self.flags[rows[rule(self.passed)]] = flag

    def settle(self, departures: list[Departure]) -> None:
        for each in departures:
            first, stop = self.times.searchsorted([each.start, each.end])
            if each.is_new_level:
                self.restated[:first] = each.applied(self.restated[:first])
            else:
                fault = Flag.DEAD if each.scale < NOTHING / 10 else Flag.LEVEL_SHIFT
                flags = self.flags[first:stop]
                flags[flags == 0] = Flag.INTERLUDE if each.believed else fault
        self.departures += departures


def clean(name: str, history: "History") -> Cleaned:
    site, readings, ways = history.site, history.readings, variable(name).quantity.cleaning
    series = as_rates(name, readings[name], site)
    cleaned = Cleaned(series.times, series.values.astype(float), np.zeros(len(series), np.int8))
    cleaned.flags[rules.no_data(readings[name].values)] = Flag.NO_DATA
    cleaned.judge(Flag.OUT_OF_RANGE, lambda rows: rules.out_of_range(name, rows, site))
    if name != "invalid_seconds" and (lost := readings.get("invalid_seconds")):
        cleaned.judge(
            Flag.INVALID_SECONDS,
            lambda rows: rules.stamped(lost, rows.times) > MAX_INVALID_SHARE * spacing(rows.times, site.step),
        )
    if name == site.target:
        _judge_limits(cleaned, history)
    if name == site.target and site.follows_sun:
        _judge_by_the_sun(cleaned, history)
        return cleaned
    # A load can truly stop, so a long one is believed before any rule takes it for a dead meter.
    if ways.shifts == "level":
        cleaned.settle(level_departures(cleaned.passed, lambda moment: _input_changes_at(history, moment)))
    if ways.dead_at_zero:
        cleaned.judge(Flag.DEAD, lambda rows: rules.dead(rows, noisy=ways.shifts == "level"))
    if seconds := ways.stuck_seconds:
        cleaned.judge(Flag.STUCK, lambda rows: rules.stuck(rows, seconds) & ~rules.at_rest(rows, ways, site))
    # After the stuck rule, so that a wild value which then stuck stands alone.
    if ways.smooth:
        cleaned.judge(Flag.SPIKE, lambda rows: unless_habitual(rows, rules.bursts(rows), site.clock))
        cleaned.judge(Flag.SPIKE, lambda rows: unless_habitual(rows, rules.spikes(rows), site.clock))
    if ways.shifts == "level" and not site.inputs:
        cleaned.judge(
            Flag.LEVEL_SHIFT, lambda rows: unless_habitual(rows, rules.excursions(rows, site.clock), site.clock)
        )
    if ways.shifts in ("datum", "factor"):
        cleaned.settle(jump_departures(cleaned.passed, by_factor=ways.shifts == "factor"))
    if site.follows_wind and name == site.target:
        _judge_standstill(cleaned, history)
    return cleaned


def invalid_by_itself(name: str, series: Series, site: Site) -> Mask:
    """What can be told of a batch without the readings around it."""
    return rules.out_of_range(name, as_rates(name, series, site), site) | rules.no_data(series.values)


def _judge_limits(cleaned: Cleaned, history: "History") -> None:
    site, times, outages = history.site, cleaned.times, history.outages
    if outages:
        cleaned.judge(
            Flag.OUTAGE, lambda rows: rules.during(outages, rows.times, rows.times + spacing(rows.times, site.step))
        )
    if (available := _limit_over_rows(history, "available", times)) is not None:
        cleaned.flags[(cleaned.flags == 0) & (available < MIN_AVAILABLE)] = Flag.CURTAILED
        cleaned.restated /= np.where(available >= MIN_AVAILABLE, available, 1)
    if (setpoint := _limit_over_rows(history, "setpoint", times)) is not None:
        # All rows under a setpoint go, since those that it did not hold are the calm ones.
        # One that always stands is part of the plant.
        share = np.fmin(setpoint / site.capacity_at(times), 1)
        standing = np.quantile(share, 0.95) if times[-1] - times[0] > 30 * DAY else 1
        cleaned.flags[(cleaned.flags == 0) & (share < 0.98 * standing)] = Flag.CURTAILED


def _limit_over_rows(history: "History", name: str, times: Ints) -> Floats | None:
    """In the middle of each row: as SCADA reported it or, before any report, as it was planned."""
    if not history.site.is_limit(name) or name not in (*history.readings, *history.runs.names):
        return None
    middles = np.maximum.accumulate(times + np.minimum(spacing(times, history.site.step), history.site.step) // 2)
    reported = history.cleaned(name).passed if name in history.readings else NO_SERIES
    return coalesce(reported.held_at(middles), planned(history.plans(name), middles))


def _judge_standstill(cleaned: Cleaned, history: "History") -> None:
    site = history.site

    def share(rows: Series) -> Floats:
        return rows.values / site.capacity_at(rows.times)

    def forecast_speed(times: Ints) -> Floats:
        period = site.grid.covering(int(times[0]), int(times[-1]) + 1)
        return hub_speed(history.forecast_inputs(period), len(period))[site.grid.number(times) - period.first]

    if anemometer := min((name for name in history.readings if is_anemometer(site, name)), default=None):
        speed = history.readings[anemometer].without(history.flags(anemometer) > 0)
        cleaned.judge(Flag.STANDSTILL, lambda rows: rules.standstill(share(rows), rules.stamped(speed, rows.times)))
    cleaned.judge(
        Flag.STANDSTILL, lambda rows: rules.idle_in_wind(rows.times, share(rows), forecast_speed, site.cut_out_speed)
    )


def _judge_by_the_sun(cleaned: Cleaned, history: "History") -> None:
    site, times = history.site, cleaned.times
    if not len(times):
        return
    lengths = spacing(times, site.step)
    sun = Sun.between(site, times, times + lengths)
    # As it was sent, since a meter sticks at what it shows.
    share = as_rates(site.target, history.readings[site.target], site).values / site.capacity_at(times)

    def judge(flag: Flag, rule: Callable[[Ints], Mask]) -> None:
        rows = np.flatnonzero(cleaned.flags == 0)
        cleaned.judge(flag, lambda _: rule(rows))

    def stood(rows: Ints) -> Mask:
        # Most records have no such hours, and need not be held against the weather.
        if not solar_rules.may_have_stood(lengths[rows], share[rows], sun[rows]):
            return np.zeros(len(rows), bool)
        period = site.grid.covering(int(times[0]), int(times[-1]) + 1)
        intervals = site.grid.number(times[rows]) - period.first
        inputs = {name: values[intervals] for name, values in history.known_inputs(period, is_of_the_sky).items()}
        radiation, temperature = radiation_in(inputs, sun[rows]), quantity_in(inputs, "temperature", len(rows))
        return solar_rules.idle_by_day(lengths[rows], share[rows], sun[rows], radiation, temperature)

    judge(Flag.CURTAILED, lambda rows: solar_rules.held_down(times[rows], share[rows], sun[rows]))
    judge(Flag.STUCK, lambda rows: solar_rules.stuck(times[rows], share[rows], sun[rows]))
    judge(Flag.OUT_OF_RANGE, lambda rows: solar_rules.in_the_dark(share[rows], sun[rows]))
    judge(Flag.STANDSTILL, stood)


def is_anemometer(site: Site, name: str) -> bool:
    return site.follows_wind and variable(name).quantity.name == "wind_speed" and not variable(name).label


def _input_changes_at(history: "History", moment: int) -> bool:
    """Whether a declared input, such as planned output, leaves its recent range then, which explains a departure."""
    if not history.site.inputs:
        return False
    reach = max(DAY, history.site.step)
    period = history.site.grid.covering(moment - 8 * reach, moment + reach)
    for name, values in history.known_inputs(period).items():
        known = np.isfinite(values) & (name in history.site.inputs)
        before, after = values[known & (period.starts < moment - reach)], values[known & (period.starts >= moment)]
        if len(before) and len(after) and not before.min() <= np.median(after) <= before.max():
            return True
    return False
