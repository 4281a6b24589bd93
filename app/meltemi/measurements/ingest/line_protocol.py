"""Reading InfluxDB line protocol, as Telegraf and Node-RED send it. Good lines are kept even when others are bad."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

from line_protocol_parser import LineFormatError, parse_line

from meltemi.measurements.readings.left_out import Cause, Tally
from meltemi.reader.batch import READINGS_AHEAD
from meltemi_models.basics.periods import EARLIEST

Precision = Literal["ns", "us", "ms", "s"]
PrecisionV1 = Literal["n", "ns", "u", "us", "ms", "s", "m", "h"]
NANOSECONDS = {"n": 1, "ns": 1, "u": 10**3, "us": 10**3, "ms": 10**6, "s": 10**9, "m": 60 * 10**9, "h": 3600 * 10**9}
# An OPC UA status code with either of its top two bits set is uncertain or bad.
MIN_BAD_CODE = 0x4000_0000

_UNESCAPED_QUOTE = re.compile(r'(?<!\\)(?:\\\\)*"')
_ESCAPE_OR_STRING = re.compile(r'\\.|(?<==)"(?:\\.|[^"\\])*"')
_NUMBER = re.compile(r"\s*[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?\s*")
_MARK = re.compile(r"(?:(.+)[_. ])?(?:quality|status_?code)", re.IGNORECASE)
_BAD_WORD = re.compile(r"bad|uncertain|invalid|questionable", re.IGNORECASE)
_CODE = re.compile(r"0x[0-9a-f]{1,8}|^\d{1,10}$", re.IGNORECASE)

LineFault = tuple[int, str]
"""The line and the cause of a refusal."""


@dataclass
class Feed:
    """The lines of one asset and tag set."""

    first_line: int
    fields: dict[str, dict[int, float]] = field(default_factory=lambda: defaultdict(dict))
    """By field, the value at each time."""
    left_out: dict[tuple[str, Cause], Tally] = field(default_factory=lambda: defaultdict(Tally))
    garbled: dict[str, tuple[int, str]] = field(default_factory=dict)
    """By field, the first line and text that has digits and is no number, such as `7,5 kW`."""

    def add(self, number: int, time: int, values: Mapping[str, Any], marks: Mapping[str, object]) -> None:
        """`marks` has the line's bad quality marks, by the field that each judges, or by "" for the whole line."""
        for name, value in values.items():
            if isinstance(value, str):
                if _judged_by(name) is not None:
                    continue
                if not _NUMBER.fullmatch(value) or not math.isfinite(float(value)):
                    self.left_out[name, "text"].add(time, value)
                    if re.search(r"\d", value):
                        self.garbled.setdefault(name, (number, value))
                    continue
                value = float(value)
            if marks and (mark := marks.get(name.casefold(), marks.get(""))) is not None and _judged_by(name) is None:
                self.left_out[name, "bad_quality"].add(time, mark)
                continue
            points = self.fields[name]
            if (earlier := points.get(time, value)) != value:
                self.left_out[name, "same_second"].add(time, earlier)
            points[time] = value


@dataclass
class Lines:
    feeds: dict[tuple[str, tuple[tuple[str, str], ...]], Feed] = field(default_factory=dict)
    faults: list[LineFault] = field(default_factory=list)


def read_lines(text: str, *, bucket: str | None, asset_tag: str, precision: PrecisionV1, now: int) -> Lines:
    lines, nanoseconds, latest = Lines(), NANOSECONDS[precision], now + READINGS_AHEAD
    # A feed's lines repeat their tags and field names.
    sorted_tags, marks_among = cache(_sorted_tags), cache(_marks_among)
    for number, point in _points(text):
        if point is None:
            lines.faults.append((number, "is not line protocol"))
            continue
        tags, values = point["tags"], point["fields"]
        asset_id = tags.pop(asset_tag, bucket)
        time = now if point["time"] is None else point["time"] * nanoseconds // 10**9
        if not asset_id:
            lines.faults.append((number, f"has no tag {asset_tag}, and no bucket or db names its asset"))
        elif not EARLIEST <= time <= latest or (point["time"] and 0 <= time < 10**7):
            cause = f"has a time in 1970 or far in the future: is its precision really {precision}?"
            lines.faults.append((number, cause))
        else:
            identity, marks = sorted_tags(point["measurement"], *tags.items())
            feed = lines.feeds.get((asset_id, identity)) or lines.feeds.setdefault((asset_id, identity), Feed(number))
            for name in marks_among(*values):
                marks = marks | _bad_marks({name: values[name]})
            feed.add(number, time, values, marks)
    return lines


def _sorted_tags(measurement: str, *tags: tuple[str, str]) -> tuple[tuple[tuple[str, str], ...], dict[str, object]]:
    """The feed's identity, and the bad marks among its tags."""
    return (("_measurement", measurement), *identity_in(dict(tags)).items()), _bad_marks(dict(tags))


def _marks_among(*names: str) -> tuple[str, ...]:
    return tuple(name for name in names if _judged_by(name) is not None)


def _bad_marks(given: Mapping[str, object]) -> dict[str, object]:
    return {judged: mark for name, mark in given.items() if (judged := _judged_by(name)) is not None and is_bad(mark)}


def identity_in(tags: Mapping[str, str]) -> dict[str, str]:
    """The tags that tell meters apart: not a quality mark, nor the name of the machine that Telegraf runs on."""
    return {name: value for name, value in tags.items() if name != "host" and _judged_by(name) is None}


def _judged_by(name: str) -> str | None:
    """The field whose quality this one gives, "" for the whole line, or None if it is no mark."""
    match = _MARK.fullmatch(name[:200])
    return (match[1] or "").casefold() if match else None


def is_bad(mark: object) -> bool:
    """A small number says nothing, since 0 is good in OPC UA and bad in OPC DA.

    >>> [is_bad(mark) for mark in ("OK (0x0)", "No connection (0x808A0000)", "Uncertain", 2**31, 192, False)]
    [False, True, True, True, False, True]
    """
    if isinstance(mark, str):
        code = _CODE.search(mark)
        return bool(_BAD_WORD.search(mark) or (code and is_bad(int(code[0], 10 if code[0].isdigit() else 16))))
    # A code may have come through a signed integer.
    return mark is False or (isinstance(mark, int | float) and not 0 <= mark < MIN_BAD_CODE)


def _points(text: str) -> Iterator[tuple[int, dict[str, Any] | None]]:
    rows = text.split("\n")
    number = 0
    while number < len(rows):
        line = rows[number].strip()
        number += 1
        if not line or line[0] == "#":
            continue
        point = _parsed(line)
        if point is None and len(_UNESCAPED_QUOTE.findall(line)) % 2:
            # Telegraf leaves a line break in a string as it is.
            closing = next(
                (n for n in range(number, min(number + 100, len(rows))) if _UNESCAPED_QUOTE.search(rows[n])), None
            )
            if closing is not None and (point := _parsed(" ".join([line, *rows[number : closing + 1]]).strip())):
                yield number, point
                number = closing + 1
                continue
        yield number, point


def _parsed(line: str) -> dict[str, Any] | None:
    try:
        point: dict[str, Any] | None = parse_line(line)
    except (LineFormatError, ValueError, OverflowError):
        return None
    return None if point and _repeats_a_field(line, point) else point


def _repeats_a_field(line: str, point: dict[str, Any]) -> bool:
    """The parser would keep one of its values, and say nothing."""
    if line.count("=") == len(point["tags"]) + len(point["fields"]):
        return False
    sections = _ESCAPE_OR_STRING.sub("_", line).split()
    return len(sections) > 1 and sections[1].count("=") > len(point["fields"])
