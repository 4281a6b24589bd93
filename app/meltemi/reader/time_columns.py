"""Which columns give a row's time: one of stamps, or a date with a time of day, or the parts of both."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace

from meltemi.reader.headers import Column, ColumnRole, slug, split_unit
from meltemi.reader.notes import ZONE_NAMES
from meltemi.reader.options import ReadOptions
from meltemi.reader.questions import asking, choices, which_column
from meltemi.reader.table import YEAR_NAMES, is_date
from meltemi.reader.zones import is_utc
from meltemi_models.site import Site

_PART_NAMES: dict[ColumnRole, str] = {
    "year": YEAR_NAMES.pattern,
    "month": r"month|mon?|mm?|monat|maand|mois|m[eê]se?",
    "day": r"day|dy|dd?|tag|dag|jour|d[ií]a|giorno|doy|day_of_year",
    "hour": r"(delivery_?|local_)?(hours?|hr|hh|he|stunde|heures?|h?ora|uur)(_(number|no|utc|gmt|beginning|of_day))?",
    "minute": r"minutes?|min|mi|mn",
    "period": r"(settlement|trading|delivery)?_?(periodo?|interval)(_?(no|number|id))?|sp|isp|ptu|(half|quarter)_?hour",
    "zone": rf"(\w+_)?(?:{ZONE_NAMES})",
}
_ENDS = re.compile(r"(?<![a-z])(end|ending|ende|bis|fin|he)(?![a-z])|(hour|interval|period)end", re.IGNORECASE)
_CLOCK = re.compile(r"\d\d?(:\d\d|h\d\d| ?[ap]m|\s?[-\u2013]\s?\d\d$)", re.IGNORECASE)
_TIME_OF_DAY = re.compile(r"[T ](?!0?0:00(:00(\.0+)?)?(Z|[-+][\d:]+)?$|12:00(:00)? ?[aA][mM])\d\d?:\d\d")
_ZONE = re.compile(r"(UTC|GMT).*|[-+]\d\d:?\d\d|(?!WEST)[A-Z]{1,2}[SDE]T|Europe/.+|America/.+")
_COUNT = re.compile(r"\d\d?(\.0)?\*?$")


def with_times(columns: list[Column], sample: list[list[str]], site: Site, options: ReadOptions) -> list[Column]:
    """The columns that give the time get their roles. Other columns of times are left out."""
    search = _Search(columns, sample)
    roles = search.time_of_rows()
    if not roles:
        dated = [columns[n].header for n in search.holding(is_date)]
        message = "there is no such column; the option column=THEIRS:time names one"
        raise which_column("time", message, dated or [each.header for each in columns if each.header], options, site)
    others: dict[ColumnRole, int | None] = {"issued_at": search.issue(), "zone": search.zone()}
    kept = {place: role for role, place in (others | roles).items() if place is not None}
    result = [column if column.role == "value" else Column(column.header, "ignored") for column in columns]
    for n, role in kept.items():
        result[n] = replace(columns[n], role=role, name="", wanted=False, at_end=_marks_ends(columns[n]))
    return result


def _marks_ends(column: Column) -> bool:
    return column.role == "end" or bool(_ENDS.search(column.header))


class _Search:
    """Finds the places of columns by their headers and their first cells."""

    def __init__(self, columns: list[Column], sample: list[list[str]]) -> None:
        self.columns, self.sample = columns, sample

    def mostly(self, place: int, test: Callable[[str], object]) -> bool:
        """A fault in the first rows must not change how the file is read."""
        cells = self.sample[place][:20]
        return 2 * sum(map(bool, map(test, cells))) >= len(cells) > 0

    def holding(self, test: Callable[[str], object]) -> list[int]:
        free = (
            n for n, each in enumerate(self.columns) if not each.wanted and (each.role == "value" or not each.chosen)
        )
        return [n for n in free if self.columns[n].role != "issued_at" and self.mostly(n, test)]

    def best(self, places: Iterable[int], name: str, *, utc: bool = True) -> int | None:
        def rank(n: int) -> tuple[bool, ...]:
            column = self.columns[n]
            return not column.chosen, is_utc(column.header) != utc, slug(column.header) != name

        return min(places, key=rank, default=None)

    def named(self, role: ColumnRole, *, utc: bool = True) -> int | None:
        return self.best((n for n, column in enumerate(self.columns) if column.role == role), role, utc=utc)

    def part(self, role: ColumnRole) -> int | None:
        def fits(column: Column) -> bool:
            name = column.name if column.chosen else slug(split_unit(column.header)[0])
            return bool(re.fullmatch(_PART_NAMES[role], name))

        return self.best((n for n, column in enumerate(self.columns) if fits(column)), role)

    def zone(self) -> int | None:
        """A column named `zone` may as well name an area."""
        for n, column in enumerate(self.columns):
            if column.name in ("zone", "offset") and self.sample[n] and all(map(_ZONE.fullmatch, self.sample[n])):
                return n
        return self.part("zone")

    def issue(self) -> int | None:
        headers = [column.header for column in self.columns if column.role == "issued_at"]
        place = self.named("issued_at")
        if place is not None and len(headers) > 1 and not self.columns[place].chosen:
            cause = f"{headers[0]!r} and {headers[1]!r} could each be this; it needs one column with date and time"
            offered = choices("column", {f"{header}:issued_at": header for header in headers})
            question = "Which column says when the run was issued, with date and time?"
            raise asking("issued_at", f"{cause}, chosen with column=THEIRS:issued_at", question, offered)
        return place

    def time_of_rows(self) -> dict[ColumnRole, int]:
        date, end = self.named("date"), self.named("end")
        # A time of day belongs with the date on its own clock.
        time = self.named("time", utc=date is None or is_utc(self.columns[date].header))
        if time is None and end is not None and (date is None or re.search("(?i)time|hour", self.columns[end].header)):
            time = end
        if (
            time is not None
            and date is not None
            and self.sample[time]
            and not re.search(r"\d", "".join(self.sample[time]))
        ):
            time = None  # daily rows, with a stand-in such as --:--
        if time is not None and self.mostly(time, is_date):
            # Bare dates under the name of a time may still have their hours beside them.
            return self.from_date(time, None) if self.repeats(time) else {"time": time}
        year = self.part("year")
        if year is not None and (date is None or self.mostly(date, _COUNT.match)) and not self.holding(is_date):
            return self.from_parts(year, date, time)
        if date is None and (time is None or self.mostly(time, _CLOCK.match) or self.mostly(time, _COUNT.match)):
            date = self.unnamed_date(has_partner=time is not None or bool(self.counters()))
        if date is not None:
            return self.from_date(date, time)
        return {} if time is None else {"time": time}

    def repeats(self, place: int) -> bool:
        return len(set(self.sample[place])) < len(self.sample[place])

    def unnamed_date(self, *, has_partner: bool) -> int | None:
        """The first column; or any that holds dates, if another holds the time of day."""
        dated = self.holding(is_date)
        bare = [n for n in dated if not any(map(_TIME_OF_DAY.search, self.sample[n]))]
        if has_partner and bare:
            return min(bare, key=lambda n: not re.search("(?i)dat[eau]|day", self.columns[n].header))
        if not self.columns or self.columns[0].wanted or self.columns[0].chosen or (dated and 0 not in dated):
            return None
        return 0

    def counters(self) -> dict[ColumnRole, int]:
        roles: tuple[ColumnRole, ...] = ("hour", "period")
        found = {role: self.part(role) for role in roles}
        return {role: place for role, place in found.items() if place is not None}

    def from_parts(self, year: int, date: int | None, time: int | None) -> dict[ColumnRole, int]:
        """Nothing if a part is missing between others. Without a month, days must be those of the year."""
        month, day, within = self.part("month"), self.part("day"), self.time_of_day(time)
        day = date if day is None else day
        if day is None and within:
            return {}
        if month is None and day is not None:
            is_of_year = re.search("(?i)doy|year", self.columns[day].header)
            if not is_of_year and not any(re.match(r"3[2-9]|[4-9]\d|\d{3}", cell) for cell in self.sample[day]):
                return {}
        found: dict[ColumnRole, int | None] = {"year": year, "month": month, "day": day}
        return {role: place for role, place in found.items() if place is not None} | within

    def from_date(self, date: int, time: int | None) -> dict[ColumnRole, int]:
        if any(map(_TIME_OF_DAY.search, self.sample[date])) and (time is None or not self.mostly(time, _CLOCK.match)):
            return {"time": date}  # full times, and any hour beside them was derived from them
        within = self.time_of_day(time)
        # Beside one row a day, `hours` and `period` are more likely a duration or a month.
        is_daily = len(self.sample[date]) > 1 and not self.repeats(date)
        vague = any(self.columns[n].name in ("hours", "period", "interval") for n in within.values())
        if date in within.values() or (is_daily and vague and "time" not in within):
            return {"time": date}
        if not within and self.repeats(date) and (clocks := self.holding(_CLOCK.match)):
            within = {"time": clocks[0]}
        return {"date": date, **within} if within else {"time": date}

    def time_of_day(self, time: int | None) -> dict[ColumnRole, int]:
        found = self.counters()
        if time is not None and re.fullmatch(_PART_NAMES["period"], slug(self.columns[time].header)):
            found = {"period": time}
        elif time is not None:
            found = {**found, "hour": time} if self.columns[time].role == "end" else {"hour": time}
        clocks = [n for n in found.values() if self.sample[n] and not self.mostly(n, _COUNT.match)]
        if found.get("hour") in clocks or any(self.mostly(n, _CLOCK.match) for n in clocks):
            return {"time": clocks[0]}
        if "period" in found and not self.mostly(found["period"], re.compile(r"\D{0,8}\d{1,3}(\.0)?$").match):
            del found["period"]
        if (
            found.keys() == {"hour"}
            and (minute := self.part("minute")) is not None
            and self.mostly(minute, _COUNT.match)
        ):
            found["minute"] = minute
        return found
