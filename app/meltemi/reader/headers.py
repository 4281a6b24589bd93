"""What one header says: a time, or a variable under one of its common names, and its unit."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from meltemi.problems import Invalid
from meltemi.reader.units import is_depth, is_head, unit_of
from meltemi_models.basics.kinds import TARGETS
from meltemi_models.basics.quantities import OTHER
from meltemi_models.basics.variables import variable
from meltemi_models.site import Site

TimePart = Literal["year", "month", "day", "hour", "minute", "period"]
ColumnRole = Literal[TimePart, "time", "date", "end", "issued_at", "zone", "unit", "value", "ignored"]

_TIME_NAMES: dict[ColumnRole, str] = {
    "issued_at": r"issued?(_?(at|time|date))?|(run|reference)_?time",
    "end": r"(interval_|period_)?end(ing)?(_?(time|date))?|to|time_end|hour_?end(ing)?|(datum_)?bis"
    r"|(date_?time|time_?stamp)_end(ing)?|(local_)?time_at_end_of_\w+",
    "date": r"(start_|local_)?date|day|datum|fecha|yyyymmdd",
    "time": r"((local|valid|interval|period|start)_?)?(time|date_?(and_)?time|time_?stamp|start)(_start)?"
    r"|ts|zeit|uhrzeit|zeitstempel|mtu|datum_von|date_?time_beginning",
}
_SHARED_ALIASES = {
    "temperature": r"(air_|ambient_|outdoor_|outside_)?temp(erature)?",
    "temperature_min": r"t_?min|min(imum)?_temp(erature)?|temp_min|temperature_2m_min",
    "temperature_max": r"t_?max|max(imum)?_temp(erature)?|temp_max|temperature_2m_max",
    "humidity": r"rh|rel(ative)?_humidity",
    "pressure": r"(air|surface|barometric)_pressure",
    "radiation": r"ghi|(solar_|global_(horizontal_)?)?irradiance|(solar|global|shortwave)_radiation",
    "cloud_cover": r"clouds?|cloudcover|cloudiness|total_cloud_cover",
    "wind_speed": r"(turbine_)?wind_?speed|ws",
    "wind_direction": r"wind_?dir(ection)?|wd",
    "precipitation": r"rain(fall)?|precip|prcp",
    "evaporation": r"pet|et0|evap|(potential_|reference_|et0_fao_)?evapotranspiration",
    "pumping": r"pumping_rate|abstraction|extraction",
}

_STATED_UNIT = re.compile(r"(.*?)\s*(?:[(\[]([^()\[\]]*)[)\]]|(?:,| in) ([^\s,]+))\s*")
_INNER_UNIT = re.compile(r"[^()\[\]]+[(\[]([^()\[\]]+)[)\]].+")
_UNIT_SUFFIX = re.compile(
    r"(.+?)[ _]([kmg]?wh?|km/?h|m/s|mph|knots|°[cf]|deg_?[cf]|[hk]?pa|mm|%|cfs|(?:m[3³]|l)/[shd]|m[3³])", re.IGNORECASE
)
_UNIT_WORD = re.compile(
    r"(?<![^\W_])(?:[kmg]wh?|wh|km/?h|m/s|(?:m[3³]|l)/[shd]|m[3³]|cfs|[cm]m|ft|°[cf]|m ?bgl)(?![^\W_]|/)", re.IGNORECASE
)
_QUALIFIER = re.compile(
    r"(?<=[(\[,]) ?(max|min|avg|mean|average|std|stdev|sd|gusts?|forecast|\d+ ?m)(?:imum|\.)? ?(?:, ?|(?=[)\]]))",
    re.IGNORECASE,
)
_NO_UNIT = re.compile(r"(?i)\s*[(\[](smp|tot|wvc|-|lgr s/n[^)]*)[)\]]")
_DEPTH = re.compile(
    r"((water_)?level_)?depth_to_(ground_?)?water(_level|_table)?|(ground_?water|water_table|water_level)_depth|dtw"
    r"|(depth|(water_)?level)_(m?bgl|bgs|btoc|below_\w+)|flurabstand|abstich"
)
_MEAN_SUFFIX = re.compile(r"_(avg|mean|average)$")
_OTHER_STATISTIC = re.compile(
    r".+_(std|sd|stdev|stddev|std_dev|min|max|gusts?|status|flag|quality|count"
    r"|minimum|maximum|deviation|probability|hours)"
)


@dataclass(frozen=True)
class Column:
    header: str
    role: ColumnRole
    name: str = ""
    unit: str | None = None
    wanted: bool = False
    """Whether the asset uses it. A cell of a wanted column must be a number; any other column may hold text."""
    is_depth: bool = False
    """Whether it counts downwards from the well's reference level."""
    chosen: bool = False
    """Whether an option named it."""
    trace: float | None = None
    """The code for an amount too small to measure, if the legend gives one."""
    is_total: bool = False
    """Whether it is a meter's running total."""
    at_end: bool = False
    """Of a time: whether the header says that it ends its interval."""


def slug(text: str) -> str:
    return re.sub(r"[^\w.-]+", "_", text.strip().casefold()).strip("_.-")


def split_unit(header: str) -> tuple[str, str | None]:
    """Brackets may also hold part of the name, as in `Temperature (max)` or `Wind speed (100 m, km/h)`."""
    header = header.replace("\uff08", "(").replace("\uff09", ")").replace("\n", " ")
    header = _NO_UNIT.sub("", header)
    # Sunshine is a duration, so its "min" is minutes.
    if "sunshine" not in header.casefold() and (words := _QUALIFIER.findall(header)):
        name, unit = split_unit(re.sub(r"\(\)|\[\]|,(?=[)\]])", "", _QUALIFIER.sub("", header)).strip())
        return " ".join([name, *(word.replace(" ", "") for word in words)]), unit
    match = _STATED_UNIT.fullmatch(header) or _UNIT_SUFFIX.fullmatch(header)
    if match:
        return match[1], next(filter(None, match.groups()[1:]), "").strip().removeprefix("in ") or None
    inner = _INNER_UNIT.fullmatch(header)
    return header, inner[1].strip() if inner else None


def unit_within(header: str) -> str | None:
    """One that stands as a word of its own, as in `kWh import` or `level_cm`."""
    return match[0] if (match := _UNIT_WORD.search(header)) else None


def time_role(header: str) -> ColumnRole | None:
    return None if header[:1].isdigit() else _time_role(header[:200])


@lru_cache(maxsize=4096)
def _time_role(header: str) -> ColumnRole | None:
    name = re.sub(
        r"_(utc|gmt|local|[cew]es?t|[cemp][sdp]t|bst|aest)(_[\d_]+)?$|^(utc|gmt)_",
        "",
        slug(split_unit(header.strip())[0]).replace("-", "_"),
    )
    return next((role for role, pattern in _TIME_NAMES.items() if re.fullmatch(pattern, name)), None)


def place_of(name: str, header: list[str], option: str) -> int:
    for spelling in (lambda text: text, slug, lambda text: slug(split_unit(text)[0])):
        places = [n for n, text in enumerate(header) if text and spelling(text) == spelling(name)]
        if len(places) == 1:
            return places[0]
    raise Invalid.field(
        option, f"no single column is named {name!r}; there are {', '.join(map(repr, filter(None, header[:30])))}"
    )


def column_for(header: str, site: Site) -> Column:
    """What one header becomes, by itself. Files, JSON and line protocol share these rules."""
    text, unit = split_unit(header)
    name = slug(text)
    if role := time_role(header):
        return Column(header, role)
    if slug(header) in site.inputs:
        return Column(header, "value", slug(header), wanted=True)
    if not name or name.startswith("unnamed"):
        return Column(header, "ignored")
    without_unit = text.replace(f"({unit})", " ").replace(f"[{unit}]", " ")
    plain = _MEAN_SUFFIX.sub("", slug(without_unit).replace("-", "_"))
    aliases = _SHARED_ALIASES | ({site.target: site.traits.aliases} if site.target else {})
    if site.traits.is_pumped and _DEPTH.fullmatch(plain) and name not in site.inputs:
        return Column(header, "value", site.target, unit, wanted=True, is_depth=True)
    known = next((ours for ours, pattern in aliases.items() if re.fullmatch(pattern, plain)), None)
    if known and name not in site.inputs:
        downwards = is_head(known, site) and is_depth(unit or "")
        return Column(header, "value", known, unit, wanted=True, is_depth=downwards)
    quantity = variable(name).quantity
    if quantity is not OTHER and name != quantity.name and _OTHER_STATISTIC.fullmatch(name):
        # Stored under its own name, the spread of a wind speed would pass for the speed at another station.
        rest, _, statistic = name.rpartition("_")
        return Column(header, "value", f"{statistic}_{rest}")
    if site.is_input(name) or unit_of(name, site):
        return Column(header, "value", name, unit, wanted=True)
    return Column(header, "value", slug(header)[:100] if name not in TARGETS else name)
