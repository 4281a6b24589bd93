"""Tables of other shapes, brought to one row for each time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from meltemi.problems import Fault, Invalid
from meltemi.reader.headers import column_for, place_of, slug, split_unit
from meltemi.reader.numbers import matches
from meltemi.reader.options import ReadOptions
from meltemi.reader.stamps import month_named
from meltemi.reader.table import YEAR_NAMES, Table, TableChunk, check_cells, texts_of
from meltemi_models.basics.arrays import Ints
from meltemi_models.basics.periods import DAY, HOUR, MINUTE
from meltemi_models.site import Site

_CLOCK = re.compile(r"(\d\d?):(\d\d)(?::00)?(?: ?([ap])m)?( ?[-\u2013] ?\d\d?:\d\d)?", re.IGNORECASE)
_NUMBERED = re.compile(
    r"(he?|hr|hour(?: ending)?|hh|p|sp|period|interval|q|d|day|value|v)?[ _]?(\d{1,3})(?:\.0)?", re.IGNORECASE
)
_SUMMARY = re.compile(r"total|sum|mean|average|avg|annual|m[aá]x|m[ií]n|m[eé]di")
MIN_TIMES_ACROSS = 12
# Half-hours and quarter-hours, also with room for the day of 25 hours; ten minutes; and five.
PERIODS_A_DAY = (48, 50, 96, 100, 144, 288)


@dataclass(frozen=True)
class _Across:
    """Columns that each stand for a time. `name` and `labels` make the column that says which."""

    places: list[int]
    name: str
    labels: list[str]


def unfolded(table: Table, site: Site, options: ReadOptions) -> Table:
    """A table with a day, a month or a year to a row gets a row for each of its values. Others stay as they are."""
    across = _times_across(table.header) if len(table.header) > MIN_TIMES_ACROSS else None
    if across is None:
        return table
    # A day's total or mean is not true of each of its times.
    kept = [
        n
        for n, name in enumerate(table.header)
        if n not in across.places and not _SUMMARY.search(slug(name)) and not column_for(name, site).wanted
    ]
    renamed = any(slug(pair.rpartition(":")[0]) == "value" for pair in options.column)
    unit = split_unit(table.header[across.places[0]])[1]
    value = ("value" if renamed or not site.target else site.target) + (f" ({unit})" if unit else "")
    before, after = (
        [n for n in kept if bool(table.header[n] or n < across.places[0]) == side] for side in (True, False)
    )
    header = [*(table.header[n] for n in before), across.name, value, *(table.header[n] for n in after)]

    def chunks() -> Iterator[TableChunk]:
        for chunk in table.chunks:
            cells = [chunk.columns[n] for n in across.places]
            if len({column.type for column in cells}) > 1:
                cells = [_as_text(column) for column in cells]
            stacked = pa.concat_arrays(cells)
            empty = np.asarray(pc.is_in(texts_of(stacked), pa.array(["", "nan"]))).reshape(len(cells), -1).T
            rows, columns = np.nonzero(~empty)
            repeated = chunk.take(rows)
            middle = [pa.array(across.labels).take(columns), stacked.take(columns * len(chunk.rows) + rows)]
            sides = [[repeated.columns[n] for n in side] for side in (before, after)]
            yield TableChunk(repeated.rows, [*sides[0], *middle, *sides[1]])

    return replace(table, header=header, chunks=chunks())


def _as_text(cells: pa.Array) -> pa.Array:
    """The exponent keeps 1.234 from being read as a thousand later on."""
    if not pa.types.is_floating(cells.type):
        return cells
    return pa.array([f"{number:.17e}" for number in np.asarray(cells, dtype=float)], pa.string())


def _times_across(header: list[str]) -> _Across | None:
    names = [split_unit(name)[0].strip() for name in header]
    slugs = [slug(name) for name in names]
    clocks = {n: match for n, name in enumerate(names) if (match := _CLOCK.fullmatch(name))}
    if len(clocks) >= MIN_TIMES_ACROSS:
        return _clocks_across(clocks)
    months = {n: month for n, name in enumerate(slugs) if (month := month_named(name))}
    if len(months) == 12 and any(map(YEAR_NAMES.fullmatch, slugs)):
        if list(months.values()) != sorted(months.values()) or any(re.match("water|wy$", name) for name in slugs):
            raise Invalid.field("time", "the months do not run from January to December: send calendar years")
        return _Across(list(months), "month", list(map(str, months.values())))
    numbered = [(n, match) for n, name in enumerate(names) if (match := _NUMBERED.fullmatch(name))]
    for prefix, group in groupby(numbered, key=lambda each: (each[1][1] or "").casefold()):
        numbers = {n: int(match[2]) for n, match in group}
        if name := _what_is_numbered(list(numbers.values()), prefix, slugs):
            return _Across(list(numbers), name, list(map(str, numbers.values())))
    return None


def _clocks_across(clocks: dict[int, re.Match[str]]) -> _Across:
    """Times that run up to midnight mark ends, whether it is written as 24:00 or as 00:00."""
    seconds = [
        (int(match[1]) % 12 + 12 * (match[3].lower() == "p") if match[3] else int(match[1])) * HOUR
        + int(match[2]) * MINUTE
        for match in clocks.values()
    ]
    at_end = seconds[-1] % DAY == 0 and seconds[0] > 0
    seconds[-1] = DAY if at_end else seconds[-1]
    labels = [f"{each // HOUR:02}:{each % HOUR // MINUTE:02}" for each in seconds]
    return _Across(list(clocks), "end time" if at_end else "time", labels)


def _what_is_numbered(numbers: list[int], prefix: str, slugs: list[str]) -> str | None:
    """Beside a column of full times, numbered columns are meters or turbines."""
    if any(re.search(r"time|zeit|^ts$|^hour$", name) for name in slugs):
        return None
    if numbers == list(range(24)):
        return "hour"
    if numbers != list(range(1, len(numbers) + 1)):
        return None
    if len(numbers) == 31 and "month" in slugs:
        return "day"
    if len(numbers) == 12 and any(map(YEAR_NAMES.fullmatch, slugs)) and not prefix:
        return "month"
    if len(numbers) in (24, 25):
        return "hour ending"
    return "period" if len(numbers) in PERIODS_A_DAY else None


def filtered(table: Table, filters: list[str]) -> Table:
    """Only the rows that match. Several values for one column are alternatives."""
    allowed: dict[int, list[str]] = {}
    for name, _, value in (pair.partition(":") for pair in filters):
        allowed.setdefault(place_of(name, table.header, "where"), []).append(value.strip().lower())

    def chunks() -> Iterator[TableChunk]:
        count = 0
        for chunk in table.chunks:
            matching = [
                pc.is_in(pc.utf8_lower(texts_of(chunk.columns[n])), pa.array(texts)) for n, texts in allowed.items()
            ]
            if len(kept := np.flatnonzero(np.all([np.asarray(each) for each in matching], axis=0))):
                count += len(kept)
                yield chunk.take(kept)
        if not count:
            raise Invalid.field("where", f"no row matches {' and '.join(filters)}")

    return replace(table, chunks=chunks()) if filters else table


def split_by(table: Table, place: int, what: str, default: str | None = None) -> dict[str, Table]:
    """A table for each text in a column, without that column. An empty cell is a fault, unless there is a `default`."""
    parts: dict[str, list[TableChunk]] = {}
    cells = 0
    for chunk in table.chunks:
        check_cells(cells := cells + len(chunk.rows) * len(chunk.columns))
        texts = texts_of(chunk.columns[place])
        names = pc.if_else(pc.equal(texts, ""), default or "", texts).dictionary_encode()
        codes = np.asarray(names.indices)
        order = np.argsort(codes, kind="stable")
        rest = TableChunk(chunk.rows, chunk.columns[:place] + chunk.columns[place + 1 :])
        groups = np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)
        for name, rows in zip(names.dictionary.to_pylist(), groups, strict=False):
            if not name and default is None:
                _refuse_unless_empty(rest.take(rows), table.header[place], f"names no {what}")
            elif not (table.is_file and name == table.header[place] and _repeats_header(chunk, rows, table.header)):
                parts.setdefault(name, []).append(rest.take(rows))
    header = table.header[:place] + table.header[place + 1 :]
    return {name: replace(table, header=header, chunks=chunks) for name, chunks in parts.items()}


def _refuse_unless_empty(chunk: TableChunk, field: str, message: str) -> None:
    filled = np.zeros(len(chunk.rows), bool)
    for column in chunk.columns:
        filled |= matches(texts_of(column), ".")
    if filled.any():
        raise Invalid.listing([Fault(row=int(chunk.rows[filled.argmax()]), field=field, message=message)])


def _repeats_header(chunk: TableChunk, rows: Ints, header: list[str]) -> bool:
    return all(
        set(texts_of(cells.take(rows)).to_pylist()) == {name} for name, cells in zip(header, chunk.columns, strict=True)
    )
