"""Which column is which: times, variables under their common names, and the units that headers state."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from meltemi.problems import Invalid
from meltemi_models.basics.kinds import TARGETS
from meltemi_models.basics.quantities import OTHER
from meltemi_models.basics.variables import variable
from meltemi_models.site import Site

Role = Literal["time", "date", "end", "issued_at", "value", "ignored"]

_TIME_NAMES: dict[Role, str] = {
    "issued_at": r"issued?(_?(at|time|date))?|(run|reference)_?time",
    "end": r"(interval_|period_)?end(ing)?(_?(time|date))?|to|time_end|hour_?end(ing)?",
    "date": r"(start_|local_)?date|day|datum|fecha",
    "time": r"(local_|valid_|interval_|period_|start_)?(time|date_?(and_)?time|time_?stamp|start)(_start)?"
    r"|ts|zeit|uhrzeit|zeitstempel",
}
_SHARED_ALIASES = {
    "temperature": r"(air_|ambient_|outdoor_|outside_)?temp(erature)?",
    "temperature_min": r"t_?min|min(imum)?_temp(erature)?|temp_min",
    "temperature_max": r"t_?max|max(imum)?_temp(erature)?|temp_max",
    "humidity": r"rh|rel(ative)?_humidity",
    "pressure": r"(air|surface|barometric)_pressure",
    "radiation": r"ghi|irradiance|(solar|global|shortwave)_radiation",
    "cloud_cover": r"clouds?|cloudcover|cloudiness",
    "wind_speed": r"(turbine_)?wind_?speed|ws",
    "wind_direction": r"wind_?dir(ection)?|wd",
    "precipitation": r"rain(fall)?|precip|prcp",
    "evaporation": r"pet|et0|evap|(potential_)?evapotranspiration",
    "pumping": r"pumping_rate|abstraction|extraction",
}

_STATED_UNIT = re.compile(r"(.*?)\s*(?:[(\[]([^()\[\]]*)[)\]]|(?:,| in) ([^\s,]+))\s*")
_UNIT_SUFFIX = re.compile(r"(.+?)[ _]([kmg]?wh?|km/?h|m/s|mph|knots|°[cf]|deg_?[cf]|[hk]?pa|mm|%)", re.IGNORECASE)
_QUALIFIER = re.compile(
    r"(?<=[(\[,]) ?(max|min|avg|mean|average|std|stdev|sd|gusts?|forecast|\d+ ?m)(?:imum|\.)? ?(?:, ?|(?=[)\]]))",
    re.IGNORECASE,
)
_ZONE = re.compile(
    r"(?i:(?<![a-z])(?:utc|gmt)(?![a-z])(?: ?[-+] ?[\d:.]+)?)"
    r"|(?<=[(\[ ])(?:[A-Z][a-z]+/[A-Z][\w/]+(?=[)\]])|[A-Z]{1,2}[SDE]T\b)"
)
_HOUR = re.compile(r"(hour|hr|stunde|heure|hora)(_utc|_gmt)?")
_MEAN_SUFFIX = re.compile(r"_(avg|mean|average)$")
_OTHER_STATISTIC = re.compile(r".+_(std|sd|stdev|stddev|std_dev|min|max|gusts?|status|flag|quality|count)")


@dataclass(frozen=True)
class Column:
    header: str
    role: Role
    name: str = ""
    unit: str | None = None
    wanted: bool = False
    """Whether the asset uses it. A cell of a wanted column must be a number; any other column may hold text."""


def slug(text: str) -> str:
    return re.sub(r"[^\w.-]+", "_", text.strip().casefold()).strip("_.-")


def _split_unit(header: str) -> tuple[str, str | None]:
    """Brackets may also hold part of the name, as in `Temperature (max)` or `Wind speed (100 m, km/h)`."""
    header = header.replace("\uff08", "(").replace("\uff09", ")").replace("\n", " ")
    # Sunshine is a duration, so its "min" is minutes.
    if "sunshine" not in header.casefold() and (words := _QUALIFIER.findall(header)):
        name, unit = _split_unit(re.sub(r"\(\)|\[\]|,(?=[)\]])", "", _QUALIFIER.sub("", header)).strip())
        return " ".join([name, *(word.replace(" ", "") for word in words)]), unit
    match = _STATED_UNIT.fullmatch(header) or _UNIT_SUFFIX.fullmatch(header)
    return (match[1], next(filter(None, match.groups()[1:]), "").strip() or None) if match else (header, None)


def zone_in(header: str) -> str | None:
    """The clock that a time column's header states, by its IANA name if it has one.

    >>> [zone_in(text) for text in ("time_utc", "Time (GMT+02:00)", "Date [CET]", "START")]
    ['UTC', 'Etc/GMT-2', 'CET', None]
    """
    if not (match := _ZONE.search(header)):
        return None
    if not (whole := re.fullmatch(r"(?:utc|gmt)(?:([-+]\d\d?)(?::?00)?)?", match[0].replace(" ", "").casefold())):
        return match[0]
    # IANA's fixed zones count westwards.
    return f"Etc/GMT{-hours:+}" if (hours := int(whole[1] or 0)) else "UTC"


def is_hour(header: str) -> bool:
    return bool(_HOUR.fullmatch(slug(_split_unit(header)[0])))


def time_role(header: str) -> Role | None:
    return _time_role(header[:200])


@lru_cache(maxsize=4096)
def _time_role(header: str) -> Role | None:
    name = re.sub(
        r"_(utc|gmt|local|[cew]es?t|[cemp][sd]t|bst)(_[\d_]+)?$|^(utc|gmt)_",
        "",
        slug(_split_unit(header.strip())[0]).replace("-", "_"),
    )
    return next((role for role, pattern in _TIME_NAMES.items() if re.fullmatch(pattern, name)), None)


def columns_of(header: list[str], site: Site, renames: list[str], filters: list[str]) -> list[Column]:
    """What each column becomes. Options name a column by its header, with or without its unit, in any letter case."""
    if too_long := next((text for text in header if len(text) > 200), None):
        raise Invalid.field(f"{too_long[:40]}…", "a column's name can have at most 200 characters")
    columns = [column_for(text.strip(), site) for text in header]
    for pair in filters:
        place = place_of(pair.partition(":")[0], header, "where")
        columns[place] = Column(header[place], "ignored")
    chosen = set()
    for pair in renames:
        theirs, _, ours = pair.rpartition(":")
        place = place_of(theirs, header, "column")
        renamed = column_for(ours, site)
        columns[place] = replace(
            renamed, header=header[place], unit=renamed.unit or _split_unit(header[place])[1], wanted=True
        )
        chosen.add(place)
    return _with_one_time(_without_clashes(columns, chosen), chosen)


def place_of(name: str, header: list[str], option: str) -> int:
    for spelling in (lambda text: text, slug, lambda text: slug(_split_unit(text)[0])):
        places = [n for n, text in enumerate(header) if text and spelling(text) == spelling(name)]
        if len(places) == 1:
            return places[0]
    raise Invalid.field(
        option, f"no single column is named {name!r}; there are {', '.join(map(repr, filter(None, header[:30])))}"
    )


def column_for(header: str, site: Site) -> Column:
    """What one header becomes, by itself. Files, JSON and line protocol share these rules."""
    text, unit = _split_unit(header)
    name = slug(text)
    if role := time_role(header):
        return Column(header, role)
    if slug(header) in site.inputs:
        return Column(header, "value", slug(header), wanted=True)
    if not name or name.startswith("unnamed"):
        return Column(header, "ignored")
    plain = _MEAN_SUFFIX.sub("", name.replace("-", "_"))
    aliases = _SHARED_ALIASES | ({site.target: site.traits.aliases} if site.target else {})
    known = next((ours for ours, pattern in aliases.items() if re.fullmatch(pattern, plain)), None)
    if known and name not in site.inputs:
        return Column(header, "value", known, unit, wanted=True)
    quantity = variable(name).quantity
    if quantity is not OTHER and name != quantity.name and _OTHER_STATISTIC.fullmatch(name):
        # Stored under its own name, the spread of a wind speed would pass for the speed at another station.
        rest, _, statistic = name.rpartition("_")
        return Column(header, "value", f"{statistic}_{rest}")
    if site.is_input(name) or name == "invalid_seconds":
        return Column(header, "value", name, unit, wanted=True)
    return Column(header, "value", slug(header)[:100] if name not in TARGETS else name)


def _without_clashes(columns: list[Column], chosen: set[int]) -> list[Column]:
    """Of columns that would share a name, a renamed one wins, then one that has that very name."""
    result = list(columns)
    for name, count in Counter(column.name for column in columns if column.role == "value").items():
        if count > 1:
            rivals = [n for n, column in enumerate(columns) if column.name == name]
            exact = [n for n in rivals if slug(_split_unit(columns[n].header)[0]) == name]
            winners = [n for n in rivals if n in chosen] or exact
            if len(winners) != 1:
                listed = " and ".join(repr(columns[n].header) for n in rivals[:3])
                raise Invalid.field(name, f"the columns {listed} could each be this; choose with column=THEIRS:{name}")
            for n in set(rivals) - set(winners):
                own = slug(columns[n].header)
                result[n] = Column(columns[n].header, "ignored" if own == name else "value", own)
    return result


def _with_one_time(columns: list[Column], chosen: set[int]) -> list[Column]:
    """One time column remains, with a date column if the two may belong together."""

    def pick(role: Role, *, utc: bool = True) -> int | None:
        places = [n for n, column in enumerate(columns) if column.role == role]
        return min(
            places,
            key=lambda n: (
                n not in chosen,
                (zone_in(columns[n].header) == "UTC") != utc,
                slug(columns[n].header) != role,
            ),
            default=None,
        )

    date, issued, end = pick("date"), pick("issued_at"), pick("end")
    # A time of day belongs with the date on its own clock.
    time = pick("time", utc=date is None or zone_in(columns[date].header) == "UTC")
    issues = [column.header for column in columns if column.role == "issued_at"]
    if len(issues) > 1 and issued not in chosen:
        message = f"{issues[0]!r} and {issues[1]!r} could each be this; it needs one column with date and time"
        raise Invalid.field("issued_at", f"{message}, chosen with column=THEIRS:issued_at")
    if time is None and date is not None:
        time = next((n for n, column in enumerate(columns) if n not in chosen and is_hour(column.header)), None)
        if time is None and end is not None and re.search("time|hour", columns[end].header.casefold()):
            time = end
    if time is None:
        time, date = date if date is not None else end, None
    if time is None and columns and not columns[0].wanted:
        time = 0
    if time is None:
        raise Invalid.field("time", "there is no such column; the option column=THEIRS:time names one")
    kept: dict[int | None, Role] = {
        date: "date",
        issued: "issued_at",
        time: "end" if columns[time].role == "end" else "time",
    }
    return [
        replace(column, role=kept[n], name="")
        if n in kept
        else column
        if column.role == "value"
        else Column(column.header, "ignored")
        for n, column in enumerate(columns)
    ]
