"""Times, durations and the API's messages as people write them."""

import re
from datetime import date, datetime

from meltemi.charts import in_words
from meltemi_models.basics.periods import DAY, HOUR, MINUTE, YEAR, Clock

_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:]{8}[-+][\d:]{5}")
_DURATION = re.compile(r"(?<![\w-])P(\d+[YMWD]|T\d+[HMS])(T?\d+[MDHS])*(?![\w-])")


def span(seconds: float) -> str:
    """
    >>> span(30), span(5400), span(3 * DAY)
    ('0 min', '90 min', '3 days')
    """
    units = ((YEAR, "years"), (DAY, "days"), (HOUR, "h"))
    length, name = next((unit for unit in units if seconds >= 2 * unit[0]), (MINUTE, "min"))
    return f"{max(seconds, 0) // length:.0f} {name}"


def counted(number: int, noun: str) -> str:
    """
    >>> counted(1, "asset"), counted(1200, "asset")
    ('1 asset', '1,200 assets')
    """
    return f"{number:,} {noun}{'s' * (number != 1)}"


def percent(share: object) -> str:
    return f"{100 * share:.0f} %" if isinstance(share, int | float) else "-"


def chance(share: float) -> str:
    """Draws cannot show that anything is certain.

    >>> chance(0), chance(0.234), chance(0.999)
    ('under 1 %', '23 %', 'over 99 %')
    """
    return "under 1 %" if share < 0.01 else "over 99 %" if share > 0.99 else percent(share)


def day_name(day: date | str) -> str:
    """
    >>> day_name("2026-10-05")
    'Monday 5 October'
    """
    day = date.fromisoformat(day) if isinstance(day, str) else day
    return f"{day:%A} {day.day} {day:%B}"


def hour(text: str, local: Clock | None) -> str:
    """With its offset, if the clock shows that time twice.

    >>> from meltemi_models.basics.periods import clock
    >>> [hour(f"2026-10-25T{time}", clock("Europe/Athens")) for time in ("02:30+03:00", "03:30+03:00", "03:30+02:00")]
    ['02:30', '03:30 (UTC+03:00)', '03:30 (UTC+02:00)']
    """
    moment = datetime.fromisoformat(text)
    passes = {moment.replace(tzinfo=local.zone, fold=fold).utcoffset() for fold in (0, 1)} if local else ()
    return f"{moment:%H:%M} ({moment.tzname()})" if len(passes) > 1 else f"{moment:%H:%M}"


def when(text: str, local: Clock | None) -> str:
    day = date.fromisoformat(text[:10])
    return f"{day.day} {day:%b %Y}, {hour(text, local)}"


def readable(message: str, local: Clock | None, *, capital: bool = True) -> str:
    """
    >>> readable("set reading_delay to PT3H, or run `meltemi worker` by 2026-07-15T10:00:00+03:00", None)
    'Set the reading delay to 3 hours, or run “meltemi worker” by 15 Jul 2026, 10:00'
    """
    message = _TIME.sub(lambda found: _time_or_text(found[0], local), message)
    message = _DURATION.sub(lambda found: in_words(found[0]), message)
    message = re.sub(r"`([^`]+)`", r"“\1”", message.replace("reading_delay to", "the reading delay to"))
    return message[:1].upper() + message[1:] if capital else message


def sentence(message: str, local: Clock | None) -> str:
    return readable(message, local).removesuffix(".") + "."


def _time_or_text(text: str, local: Clock | None) -> str:
    """A message may quote what a user mistyped."""
    try:
        return when(text, local)
    except ValueError:
        return text
