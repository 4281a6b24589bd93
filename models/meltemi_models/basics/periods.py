"""Time: clocks, durations, grids of intervals and delivery days.

An instant is whole seconds since 1970 in UTC. A wall time is the same count, read off a local clock.
"""

import re
from bisect import bisect_left
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cache, cached_property, lru_cache
from importlib.resources import files
from typing import Self, overload
from zoneinfo import ZoneInfo

import numpy as np

from meltemi_models.basics.arrays import Floats, Ints

MINUTE, HOUR, DAY, WEEK = 60, 3600, 86_400, 604_800
MONTH, YEAR = 2_629_746, 31_556_952  # on average
EARLIEST, LATEST = -3_786_825_600, 4_102_444_800  # the years 1850 and 2100
EPOCH = date(1970, 1, 1).toordinal()

_DURATION = re.compile(
    r"P(?=.)(?:#Y)?(?:#M)?(?:#W)?(?:#D)?(?:T(?=.)(?:#H)?(?:#M)?(?:#S)?)?".replace("#", "([0-9]{1,9})")
)


@dataclass(frozen=True)
class Duration:
    """Months and days are steps on a calendar; seconds are elapsed time."""

    months: int = 0
    days: int = 0
    seconds: int = 0

    @classmethod
    def parse(cls, text: str) -> Self:
        """
        >>> Duration.parse("P1DT12H")
        Duration(months=0, days=1, seconds=43200)
        """
        if not (match := _DURATION.fullmatch(text.upper())):
            raise ValueError(f"{text[:40]!r} is not an ISO 8601 duration, such as PT15M, PT1H, P1D or P1M")
        years, months, weeks, days, hours, minutes, seconds = (int(part or 0) for part in match.groups())
        duration = cls(12 * years + months, 7 * weeks + days, hours * HOUR + minutes * MINUTE + seconds)
        if duration.length > 50 * YEAR:
            raise ValueError(f"{text!r} is longer than 50 years")
        return duration

    @property
    def length(self) -> int:
        """The usual length in seconds."""
        return self.months * MONTH + self.days * DAY + self.seconds

    def __str__(self) -> str:
        def join(*parts: tuple[int, str]) -> str:
            return "".join(f"{count}{unit}" for count, unit in parts if count)

        dates = join((self.months // 12, "Y"), (self.months % 12, "M"), (self.days, "D"))
        times = join((self.seconds // HOUR, "H"), (self.seconds % HOUR // MINUTE, "M"), (self.seconds % MINUTE, "S"))
        return f"P{dates}T{times}" if times else f"P{dates or '0D'}"


def months_of(wall: Ints) -> Ints:
    """Months since January 1970."""
    return wall.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)


def month_starts(months: Ints) -> Ints:
    return months.astype("datetime64[M]").astype("datetime64[s]").astype(np.int64)


def weekdays(days: Ints) -> Ints:
    """Monday is 0."""
    return (days + 3) % 7


def year_angle(wall: Ints) -> Floats:
    """The place in the year, from 0 to 2π."""
    return 2 * np.pi * (wall % YEAR) / YEAR


def day_number(day: date) -> int:
    return day.toordinal() - EPOCH


def date_of(day: int) -> date:
    return date.fromordinal(day + EPOCH)


class Clock:
    """A time zone as a table of its offsets, so that whole arrays convert at once."""

    def __init__(self, name: str) -> None:
        # From the pinned package, since the system's zone files may be older and differ between machines.
        with files("tzdata.zoneinfo").joinpath(name).open("rb") as rules:
            self.name, self.zone = name, ZoneInfo.from_file(rules, name)
        probes = range(EARLIEST, LATEST + 40 * YEAR, WEEK)
        offsets = [self._offset(probe) for probe in probes]
        changes = [self._change_after(probes[n]) for n in np.flatnonzero(np.diff(offsets))]
        self._changes = np.array(changes, dtype=np.int64)
        self._offsets = np.array([offsets[0], *map(self._offset, changes)])

    def _offset(self, instant: int) -> int:
        offset = datetime.fromtimestamp(instant, self.zone).utcoffset()
        return int(offset.total_seconds()) if offset else 0

    def _change_after(self, probe: int) -> int:
        before = self._offset(probe)
        return probe + bisect_left(range(WEEK + 1), True, key=lambda second: self._offset(probe + second) != before)

    def __reduce__(self) -> tuple[object, tuple[str]]:
        return clock, (self.name,)

    def offsets(self, instants: Ints) -> Ints:
        return self._offsets[self._changes.searchsorted(instants, side="right")]

    def wall(self, instants: Ints) -> Ints:
        return instants + self.offsets(instants)

    def passes(self, wall: Ints) -> tuple[Ints, Ints]:
        """The first and last instant that show each wall time. They also differ for a time that is skipped."""
        before, after = self._offsets[:-1], self._offsets[1:]
        first = self._offsets[(self._changes + before).searchsorted(wall, side="right")]
        last = self._offsets[(self._changes + after).searchsorted(wall, side="right")]
        return wall - first, wall - last

    def first_instant(self, wall: Ints) -> Ints:
        """When the clock first shows each wall time, or jumps past it."""
        first = self.passes(wall)[0]
        skipped = self.wall(first) != wall
        first[skipped] = self._changes[self._changes.searchsorted(first[skipped], side="right")]
        return first

    def add(self, instants: Ints, duration: Duration, times: int = 1) -> Ints:
        if duration.months or duration.days:
            wall = self.wall(instants)
            if duration.months:
                month = months_of(wall)
                start, end = (month_starts(month + times * duration.months + n) for n in (0, 1))
                wall = np.minimum(start + wall - month_starts(month), end - DAY + wall % DAY)
            instants = self.first_instant(wall + times * duration.days * DAY)
        return instants + times * duration.seconds

    def after(self, instant: int, duration: Duration, times: int = 1) -> int:
        return int(self.add(np.array([instant]), duration, times)[0])

    def text(self, instant: int) -> str:
        """
        >>> clock("Europe/Athens").text(1_784_098_800)
        '2026-07-15T10:00:00+03:00'
        """
        return datetime.fromtimestamp(instant, self.zone).isoformat()

    def texts(self, instants: Ints) -> list[str]:
        if not len(instants):
            return []
        _, examples, kinds = np.unique(self.offsets(instants), return_index=True, return_inverse=True)
        suffixes = np.array([self.text(int(instant))[19:] for instant in instants[examples]], dtype=str)
        # Writing a time is slow, so each date and each time of day is written once.
        wall = self.wall(instants)
        days, day = np.unique(wall // DAY, return_inverse=True)
        endings, ending = np.unique(kinds * DAY + wall % DAY, return_inverse=True)
        dates = days.astype("datetime64[D]").astype("U10")
        hours = np.strings.replace((endings % DAY).astype("datetime64[s]").astype("U19"), "1970-01-01", "")
        tails = np.strings.add(hours, suffixes[endings // DAY])
        texts: list[str] = (dates.astype(object)[day] + tails.astype(object)[ending]).tolist()
        return texts

    def parse(self, text: str) -> int:
        """An ISO 8601 time. Without an offset it is on this clock, and a bare date is that day's first instant."""
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            raise ValueError(f"{text[:40]!r} is not an ISO 8601 time, such as 2026-07-15T10:00:00+03:00") from None
        if not 1850 <= moment.year < 2100:
            raise ValueError(f"{text!r} is outside the years 1850 to 2099")
        if moment.tzinfo:
            return int(moment.timestamp() // 1)
        wall = np.array([day_number(moment) * DAY + moment.hour * HOUR + moment.minute * MINUTE + moment.second])
        first, last = self.passes(wall)
        if first != last and len(text) > len("2026-07-15"):
            fault = "occurs twice" if self.wall(first) == wall else "does not exist"
            raise ValueError(f"{text!r} {fault} in {self.name}; add its UTC offset")
        return int(self.first_instant(wall)[0])


@cache
def _zone_names() -> list[str]:
    return files("tzdata").joinpath("zones").read_text().split()


@cache
def clock(name: str) -> Clock:
    if name not in _zone_names():
        alike = (
            zone for zone in _zone_names() if f"/{zone}".casefold().endswith(f"/{name.replace(' ', '_')}".casefold())
        )
        hint = min(alike, key=len, default="Europe/Athens or UTC")
        raise ValueError(f"{name[:60]!r} is not an IANA time zone, such as {hint}")
    return Clock(name)


@lru_cache(maxsize=256)
def step_of(resolution: str) -> Duration:
    """A duration that can be the step of a grid: it tiles an hour, a day or a year, or is a week."""
    step = Duration.parse(resolution)
    match step:
        case Duration(0, 0, seconds) if seconds == DAY:
            return Duration(days=1)
        case Duration(0, 0, seconds) if seconds and seconds % MINUTE == 0 and HOUR % seconds == 0:
            return step
        case Duration(0, 0, seconds) if seconds and seconds % HOUR == 0 and DAY % seconds == 0:
            return step
        case Duration(0, 1 | 7, 0) | Duration(1 | 2 | 3 | 4 | 6 | 12, 0, 0):
            return step
    raise ValueError(
        f"{resolution!r} is not a usable step: choose minutes that divide an hour, hours that divide a day, "
        "P1D, P1W, or months that divide a year"
    )


@dataclass(frozen=True)
class Grid:
    """All the intervals of one step on one clock, numbered in order.

    Steps up to an hour are all equally long. Longer ones follow the wall clock, so a day has 23, 24 or 25 hours.
    """

    clock: Clock
    step: Duration
    offset: int = 0
    """How much later than usual its intervals start: in months for a step of months, and otherwise in seconds."""

    @cached_property
    def _phase(self) -> int:
        """Keeps hours on the local hour in zones such as India's, and starts weeks on Monday."""
        if self.step.length <= HOUR:
            return int(self.clock.offsets(np.array([LATEST]))[0]) % self.step.length
        return (3 * DAY if self.step.days == 7 else 0) - self.offset

    @overload
    def number(self, instants: int) -> int: ...
    @overload
    def number(self, instants: Ints) -> Ints: ...
    def number(self, instants: int | Ints) -> int | Ints:
        """The interval that holds each instant."""
        if not isinstance(instants, np.ndarray):
            return int(self.number(np.array([instants]))[0])
        if self.step.months:
            return (months_of(self.clock.wall(instants)) - self.offset) // self.step.months
        counted = instants if self.step.length <= HOUR else self.clock.wall(instants)
        return (counted + self._phase) // self.step.length

    @overload
    def start(self, numbers: int) -> int: ...
    @overload
    def start(self, numbers: Ints) -> Ints: ...
    def start(self, numbers: int | Ints) -> int | Ints:
        if not isinstance(numbers, np.ndarray):
            return int(self.start(np.array([numbers]))[0])
        if self.step.months:
            return self.clock.first_instant(month_starts(numbers * self.step.months + self.offset))
        counted = numbers * self.step.length - self._phase
        return counted if self.step.length <= HOUR else self.clock.first_instant(counted)

    def starting_at(self, instant: int) -> "Grid":
        """Moved by whole months, days or hours, so that an interval starts with the one that holds the instant."""
        wall = self.clock.wall(np.array([self.start(self.number(instant)), instant]))
        unit = DAY if self.step.days else HOUR
        usual, wanted = months_of(wall) if self.step.months else wall // unit * unit
        return replace(self, offset=self.offset + int(wanted - usual)) if self.step.length > HOUR else self

    def covering(self, start: int, end: int) -> "Period":
        """The intervals that overlap `[start, end)`."""
        return Period(self, self.number(start), self.number(end - 1) + 1)


@dataclass(frozen=True)
class Period:
    """Consecutive intervals of a grid, from number `first` up to but not including `stop`."""

    grid: Grid
    first: int
    stop: int

    def __len__(self) -> int:
        return max(self.stop - self.first, 0)

    @property
    def numbers(self) -> Ints:
        return np.arange(self.first, self.stop)

    @cached_property
    def edges(self) -> Ints:
        return self.grid.start(np.arange(self.first, self.first + len(self) + 1))

    @property
    def starts(self) -> Ints:
        return self.edges[:-1]

    @property
    def middles(self) -> Ints:
        return (self.edges[:-1] + self.edges[1:]) // 2

    @cached_property
    def wall(self) -> Ints:
        return self.grid.clock.wall(self.starts)

    @cached_property
    def start(self) -> int:
        return self.grid.start(self.first)

    @cached_property
    def end(self) -> int:
        return self.grid.start(self.stop)

    def between(self, first: int, stop: int) -> "Period":
        return Period(self.grid, first, stop)

    def rows_in(self, whole: "Period") -> slice:
        return slice(self.first - whole.first, self.stop - whole.first)


@dataclass(frozen=True)
class Market:
    """Delivery days, numbered from 1970, and the gate on the day before each.

    >>> market = Market(clock("Europe/Berlin"), gate=12 * HOUR)
    >>> start, end = market.bounds(day_number(date(2026, 10, 25)))
    >>> (end - start) // HOUR
    25
    """

    clock: Clock
    gate: int

    @cached_property
    def days(self) -> Grid:
        return Grid(self.clock, Duration(days=1))

    def bounds(self, day: int) -> tuple[int, int]:
        start, end = self.days.start(np.array([day, day + 1])).tolist()
        return start, end

    def gates(self, days: Ints) -> Ints:
        return self.clock.first_instant((days - 1) * DAY + self.gate)

    def gate_of(self, day: int) -> int:
        return int(self.gates(np.array([day]))[0])

    def next_gate(self, now: int) -> int:
        tomorrow = self.days.number(now) + 1
        return self.gate_of(tomorrow + (self.gate_of(tomorrow) <= now))
