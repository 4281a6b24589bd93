"""Dates and times as people write them."""

import calendar
import re
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from meltemi.problems import Invalid
from meltemi.reader.numbers import all_cast, matches
from meltemi.reader.table import texts_of
from meltemi.reader.zones import offset_of
from meltemi_models.basics.arrays import Floats, Ints, Mask
from meltemi_models.basics.periods import DAY, HOUR, MINUTE, YEAR, Clock, day_number

UNREADABLE = np.iinfo(np.int64).min
# The kinds of stamp: an instant, a time on the local clock, or a bare date.
UTC, LOCAL, BARE_DATE = range(3)
EXCEL_EPOCH = day_number(date(1899, 12, 30)) * DAY
EXCEL_DAYS = range(20_000, 80_000)

# English, German, Dutch, French, Spanish, Portuguese and Italian.
_MONTH_NAMES = (
    r"j[aä]n(uary?|uari|v|vier|eiro)?|ene(ro)?|gen(naio)?", r"f[eé][bv](r|ruary?|ruari|rier|rero|ereiro|braio)?",
    r"m[aä]r(ch|z|s|zo|ço)?|mrz|mrt|maart", r"a[pbv]r(ile?)?", r"ma[yi]o?|mei|mag(gio)?",
    r"jun(e|io?|ho)?|juin|giu(gno)?", r"jul(y|io?|ho)?|juil(let)?|lug(lio)?", r"aug(ust|ustus)?|ago(sto)?|ao[uû]t?",
    r"sep(t|tember|ti?embre)?|set(embro|tembre)?", r"o[ck]t(ober|[ou]bre)?|out(ubro)?|ott(obre)?",
    r"nov(ember|i?embr[eo])?", r"d[eé][cz](ember|embr[eo])?|dic(i?embre)?",
)  # fmt: skip
_WEEKDAYS = {name.casefold() for names in (calendar.day_name, calendar.day_abbr) for name in names}
_PARTS = r"(?i)^(?P<date>.*?)(?:(?:^|t|[ ,_]+)(?P<clock>\d{1,2}(?::\d\d|h\d\d| ?[ap]m).*))?$"
_CLOCK = re.compile(
    r"(\d{1,2})(?:[:h](\d\d)(?::(\d\d)(?:[.,]\d+)?)?)? ?(?:([ap])\.?m\.?)?"
    r" ?(z|utc|gmt)? ?(?:([-+])(\d\d?):?(\d\d)?)?(?: utc)?"
)
_NAMED_CLOCK = re.compile(r"(.*?) ?\(?\b([a-z]{2,3}[tz])\)?")
# The start of a range: before a dash between spaces, or before the second of two dates or times.
_RANGE = "^(.*?\\d[-/.:]\\d.*?)(?: (?:-|\u2013|to|bis) \\d.*|/\\d{4}-\\d\\d-.*)$"


@dataclass(frozen=True)
class Stamps:
    """Seconds in UTC or on the local clock, as `kinds` says, read with the day before the month and after it."""

    day_first: Ints
    month_first: Ints
    kinds: Ints

    def without(self, rows: Mask) -> "Stamps":
        day_first, month_first = (np.where(rows, UNREADABLE, each) for each in (self.day_first, self.month_first))
        return Stamps(day_first, month_first, self.kinds)

    def at_offsets(self, offsets: Ints, rows: Mask) -> "Stamps":
        """With these rows as instants."""
        orders = (
            np.where(rows & (each != UNREADABLE), each - offsets, each) for each in (self.day_first, self.month_first)
        )
        return Stamps(next(orders), next(orders), np.where(rows, UTC, self.kinds))


@dataclass(frozen=True)
class Context:
    """What a stamp's own text does not say."""

    local: Clock
    """It has the first say on what an abbreviation such as CST stands for."""
    now: int
    yearly: bool = False


def read_stamps(cells: pa.Array, dates: pa.Array | None, context: Context) -> Stamps:
    """`dates` is a separate column of dates, used for the cells that hold only a time of day."""
    yearly = context.yearly
    if dates is not None:
        cells = _joined(dates, cells)
    if pa.types.is_floating(cells.type):
        return _from_numbers(np.asarray(cells, dtype=float), context)
    for zone in () if cells.null_count else ("UTC", None):
        if (iso := all_cast(cells, pa.timestamp("us", zone))) is not None:
            seconds = np.asarray(iso.view(pa.int64())) // 10**6
            if zone:
                return Stamps(seconds, seconds, np.full(len(cells), UTC))
            has_clock = np.asarray(pc.binary_length(cells)) > len("2026-07-15")
            return Stamps(seconds, seconds, np.where(has_clock, LOCAL, BARE_DATE))
    cells = pc.utf8_trim(cells.fill_null(""), " \t\r\n\xa0'")
    if matches(cells, " (-|\u2013|to|bis) .*\\d[-/.:]\\d|/\\d{4}-").any():
        cells = pc.replace_substring_regex(cells, _RANGE, r"\1")
    cells = pc.replace_substring_regex(cells, r"^(\d{8})(?:[T :](\d\d)|(\d\d):)(\d\d)(\d\d)?", r"\1T\2\3:\4:\5")
    parts = pc.extract_regex(pc.replace_substring_regex(cells, "[\\s\xa0\u202f]+", " "), _PARTS)
    (days, day_codes), (clocks, clock_codes) = (_distinct(parts.field(n)) for n in (0, 1))
    if not yearly:
        _check_year_comes_last(days)
    readings = np.array([_read_date(text, yearly) for text in days], np.int64).reshape(-1, 2)[day_codes]
    seconds, kinds = (
        np.array([_read_named_clock(text, context.local) for text in clocks], np.int64).reshape(-1, 2)[clock_codes].T
    )
    day_first, month_first = (
        np.where((day == UNREADABLE) | (seconds == UNREADABLE), UNREADABLE, day + seconds) for day in readings.T
    )
    numeric = matches(cells, r"^\d+([.,]\d+)?(e\+?\d+)?$") & (day_first == UNREADABLE)
    if numeric.any():
        counted = _from_numbers(
            np.asarray(pc.replace_substring(cells.filter(numeric), ",", ".").cast(pa.float64())), context
        )
        day_first[numeric] = month_first[numeric] = counted.day_first
        kinds[numeric] = counted.kinds
    return Stamps(day_first, month_first, kinds)


def _joined(dates: pa.Array, cells: pa.Array) -> pa.Array:
    if all(pa.types.is_floating(each.type) for each in (dates, cells)):
        serials, fractions = np.asarray(dates, dtype=float), np.asarray(cells, dtype=float)
        if ((fractions > 0) & (fractions < 1)).any() and not ((fractions > 1) | (serials >= EXCEL_DAYS.stop)).any():
            return pc.add(dates, cells)  # Excel's days and fractions of a day
    dates, cells = texts_of(dates), texts_of(cells)
    days = pc.replace_substring_regex(dates, r"(?i)[T ](0?0:00(:00(\.0+)?)?|12:00(:00)? ?am)$", "")
    if matches(cells, r"^\d{3,4}$").any():
        padded = pc.if_else(matches(cells, r"^\d{1,4}$"), pc.utf8_lpad(cells, 4, "0"), cells)
        cells = pc.replace_substring_regex(padded, r"^(\d\d)(\d\d)$", r"\1:\2")
    cells = pc.replace_substring_regex(cells, r"^(\d\d?)(\.0)?$", r"\1:00")
    cells = pc.replace_substring_regex(cells, "^(\\d\\d?:\\d\\d) ?[-\u2013] ?\\d\\d?:\\d\\d$", r"\1")
    cells = pc.replace_substring_regex(cells, "^(\\d\\d)\\s?[-\u2013]\\s?\\d\\d$", r"\1:00")
    clock_only = matches(cells, r"(?i)^\d{1,2}(:\d\d|h\d\d| ?[ap]m)")
    return pc.if_else(clock_only, pc.binary_join_element_wise(days, cells, " "), cells)


def _distinct(texts: pa.Array) -> tuple[list[str], Ints]:
    """A column holds few distinct dates and times of day, so each is parsed once."""
    encoded = pc.utf8_slice_codeunits(texts.fill_null(""), 0, 60).dictionary_encode()
    return [text.casefold() for text in encoded.dictionary.to_pylist()], np.asarray(encoded.indices)


def _check_year_comes_last(days: list[str]) -> None:
    """In 26-07-13, 26-07-14 and so on, it is the day that runs in the last place."""
    short = [day for day in days if re.fullmatch(r"\d\d[-/.]\d\d[-/.]\d\d", day)]
    if 2 * sum(one[:5] == other[:5] for one, other in pairwise(short)) >= len(short) > 1:
        raise Invalid.field("time", f"in dates such as {short[0]!r} the year seems to come first: write it in full")


@lru_cache(maxsize=4096)
def month_named(word: str) -> int | None:
    return next((n for n, pattern in enumerate(_MONTH_NAMES, 1) if re.fullmatch(pattern, word)), None)


def _read_date(text: str, yearly: bool) -> tuple[int, int]:
    text = re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text)
    words = [word for word in re.split(r"[-/., ]+", text) if word and word not in _WEEKDAYS]
    months = list(filter(None, map(month_named, words)))
    numbers = [word for word in words if not month_named(word)]
    if not all(word.isascii() and word.isdigit() for word in numbers):
        return UNREADABLE, UNREADABLE
    match months, numbers:
        case [], [compact] if len(compact) == len("20260715"):
            options = [(compact[:4], compact[4:6], compact[6:])]
        case [], [serial] if len(serial) == 5 and int(serial) in EXCEL_DAYS:
            return (int(serial) * DAY + EXCEL_EPOCH,) * 2
        case [], [year] if yearly and len(year) == 4:
            options = [(year, "1", "1")]
        case [], [year, month, *day] if len(year) == 4 and len(day) <= 1:
            options = [(year, month, *(day or ["1"]))]  # type: ignore[list-item]
        case [], [month, year] if len(year) == 4:
            options = [(year, month, "1")]
        case [], [first, second, year]:
            options = [(year, second, first), (year, first, second)]
        case [named], [year] if len(year) == 4:
            options = [(year, str(named), "1")]
        case [named], [first, second]:
            options = [(first, str(named), second) if len(first) == 4 else (second, str(named), first)]
        case _:
            return UNREADABLE, UNREADABLE
    return _day_start(*options[0]), _day_start(*options[-1])


def _day_start(year: str, month: str, day: str) -> int:
    # Two digits are read as POSIX does: 69 is 1969, and 68 is 2068.
    century = (1900 if int(year) >= 69 else 2000) if len(year) == 2 else 0
    try:
        return day_number(date(century + int(year), int(month), int(day))) * DAY
    except (ValueError, OverflowError):
        return UNREADABLE


def _read_named_clock(text: str, local: Clock) -> tuple[int, int]:
    """`DST` marks one pass of the repeated hour, but publishers differ on which. The order of the rows tells."""
    if text[-1:].isdigit() or not (named := _NAMED_CLOCK.fullmatch(text)) or named[2] == "gmt":
        return _read_clock(text)
    seconds, kind = _read_clock(named[1])
    if named[2] == "dst" or kind == UTC or seconds == UNREADABLE:
        return seconds, kind
    offset = offset_of(named[2], local)
    return (UNREADABLE, LOCAL) if offset is None else (seconds - offset, UTC)


@lru_cache(maxsize=2**14)
def _read_clock(text: str) -> tuple[int, int]:
    """Seconds from the start of the date, less any offset, and their kind."""
    if not text:
        return 0, BARE_DATE
    if not (match := _CLOCK.fullmatch(re.sub(r"(:\d\d):(?!\d)", r"\1", text))):
        return UNREADABLE, LOCAL
    hours, minutes, seconds, offset_hours, offset_minutes = (int(match[n] or 0) for n in (1, 2, 3, 7, 8))
    if match[4]:
        hours = hours % 12 + 12 * (match[4] == "p") if hours <= 12 else 99
    total = hours * HOUR + minutes * MINUTE + seconds
    if total > DAY or max(minutes, seconds, offset_minutes) > 59 or offset_hours > 15:
        return UNREADABLE, LOCAL
    offset = (offset_hours * HOUR + offset_minutes * MINUTE) * (-1 if match[6] == "-" else 1)
    return total - offset, UTC if match[5] or match[6] else LOCAL


def _from_numbers(numbers: Floats, context: Context) -> Stamps:
    """Excel's days since 1900 (from 1954 on), Unix time in any unit (from 1973 on), or digits such as 202607151000."""
    seconds, kinds = np.full(len(numbers), UNREADABLE), np.full(len(numbers), UTC)
    for per_second in (1, 1e3, 1e6, 1e9):
        unix = (numbers >= 1e8 * per_second) & (numbers < 1e11 * per_second)
        seconds[unix] = np.floor(np.round(numbers[unix] / per_second, 3))
    excel = (numbers >= EXCEL_DAYS.start) & (numbers < EXCEL_DAYS.stop)
    seconds[excel] = np.rint(numbers[excel] * DAY).astype(np.int64) + EXCEL_EPOCH
    kinds[excel] = np.where(numbers[excel] % 1 == 0, BARE_DATE, LOCAL)
    for length in (4, 8, 10, 12, 14) if context.yearly else (6, 8, 10, 12, 14):
        rows = np.flatnonzero((numbers >= 1850 * 10.0 ** (length - 4)) & (numbers < 2100 * 10.0 ** (length - 4)))
        if not len(rows):
            continue
        read = np.array([_read_digits(f"{number:.0f}", context.yearly) for number in numbers[rows]], np.int64)
        # Ten digits are Unix time too, from 2028 on. Few of those look like an hour of a date, and none lies far ahead.
        mostly_no_dates = (read[:, 0] == UNREADABLE).mean() > 0.5
        is_unix = length == 10 and (mostly_no_dates or numbers[rows].min() < context.now + YEAR)
        if not is_unix:
            seconds[rows], kinds[rows] = read.T
    return Stamps(seconds, seconds, kinds)


def _read_digits(digits: str, yearly: bool) -> tuple[int, int]:
    day = _read_date(f"{digits}01" if len(digits) == len("202607") else digits[:8], yearly)[0]
    pairs = re.findall("..", digits[8:])
    time, kind = _read_clock(":".join([*pairs, "00"] if len(pairs) == 1 else pairs))
    return UNREADABLE if UNREADABLE in (day, time) else day + time, kind
