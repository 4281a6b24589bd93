"""Clocks as files name them: IANA zones, offsets and abbreviations."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache

from meltemi_models.basics.periods import HOUR, MINUTE, Clock, clock

_OFFSET = re.compile(r"(?:utc?|gmt|z)? ?(?:([-+]?) ?(\d\d?)(?::?([0-5]\d))?)?")
_ABBREVIATION = r"(?:[A-Z]{1,2}[SDEP]T|MES?Z)"
_MENTION = re.compile(
    rf"(?<![A-Za-z])(?:{_ABBREVIATION}|GMT) ?/ ?{_ABBREVIATION}\b"
    r"|(?i:(?<![a-z])(?:utc|gmt)(?![a-z])(?: ?[-+] ?\d[\d:.]*)?)"
    r"|\b(?:Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific|Etc|US|Canada)/[A-Z][\w/+-]+"
    rf"|(?<=[(\[ ])(?:{_ABBREVIATION}|UT)\b"
    r"|(?i:(?<=_)(?:[cew]es?t|[cemp][sdp]t|bst|ae[sd]t)$)"
)
# In hours. Those that several regions use, such as CST and IST, are known only through the asset's own zone.
_ABBREVIATIONS = {
    "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3, "EST": -5, "EDT": -4,
    "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10, "AWST": 8,
    "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "JST": 9,
}  # fmt: skip
_WITH_SUMMER_TIME = {
    "Europe/London": ("GMT/BST",),
    "Europe/Lisbon": ("WET/WEST",),
    "Europe/Brussels": ("CET/CEST", "MEZ/MESZ"),
    "Europe/Athens": ("EET/EEST",),
    "America/New_York": ("EST/EDT", "EPT", "ET"),
    "America/Chicago": ("CST/CDT", "CPT", "CT"),
    "America/Denver": ("MST/MDT", "MPT", "MT"),
    "America/Los_Angeles": ("PST/PDT", "PPT", "PT"),
}


@dataclass(frozen=True)
class Zone:
    """IANA's fixed zones are whole hours, so `behind` holds the seconds by which this one lags its clock."""

    clock: Clock
    behind: int = 0


def zone_in(text: str) -> str | None:
    """The words in which a header or a remark names a clock.

    >>> [zone_in(text) for text in ("time_utc", "Time (GMT+02:00)", "MTU (CET/CEST)", "START")]
    ['utc', 'GMT+02:00', 'CET/CEST', None]
    """
    return match[0] if (match := _MENTION.search(text)) else None


def is_utc(header: str) -> bool:
    return offset_of(zone_in(header) or "") == 0


def offset_of(text: str, local: Clock | None = None) -> int | None:
    """Seconds east of UTC. An abbreviation counts only with a `local` clock, which has the first say on it."""
    text = text.strip("()[] ").replace("\u2212", "-")
    if text and (match := _OFFSET.fullmatch(text.casefold())):
        seconds = (int(match[2] or 0) * HOUR + int(match[3] or 0) * MINUTE) * (-1 if match[1] == "-" else 1)
        return seconds if -12 * HOUR <= seconds <= 14 * HOUR else None
    if local is None:
        return None
    known = {name: int(hours * HOUR) for name, hours in _ABBREVIATIONS.items()} | abbreviations_of(local)
    return known.get(text.upper())


@cache
def abbreviations_of(local: Clock) -> dict[str, int]:
    seasons = [datetime(2024, month, 1, tzinfo=local.zone) for month in (1, 7)]
    return {each.tzname() or "": int((each.utcoffset() or timedelta()).total_seconds()) for each in seasons}


def zone_named(text: str) -> Zone | None:
    """None for a lone abbreviation such as EST, which is used both with summer time and without."""
    if (offset := offset_of(text)) is not None:
        hours = -(-offset // HOUR)
        # IANA's fixed zones count westwards.
        return Zone(clock(f"Etc/GMT{-hours:+}" if hours else "UTC"), hours * HOUR - offset)
    for name, spellings in _WITH_SUMMER_TIME.items():
        if text.upper().replace(" ", "") in spellings:
            return Zone(clock(name))
    with suppress(ValueError):
        return Zone(clock(text)) if "/" in text else None
    return None


def zone_of_option(text: str) -> Zone:
    """Any IANA name will do here, EST too. It raises ValueError."""
    try:
        return zone_named(text) or Zone(clock(text))
    except ValueError as error:
        raise ValueError(f"{error}, or an offset, such as UTC-5") from None


def offset_text(seconds: int) -> str:
    return f"UTC{'-' if seconds < 0 else '+'}{abs(seconds) // HOUR:02}:{abs(seconds) % HOUR // MINUTE:02}"
